import os
import shutil
import sysconfig
from pathlib import Path

import hypothesis
import pytest
import torch

import gpulab
from gpulab.runtime import gpu, toolchain

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

# Several workers on a few cores would otherwise each start a thread for every core.
torch.set_num_threads(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (reason := gpu.why_unusable()):
        pytest.skip(reason)
    # CI installs these, so there their absence is a failure.
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    if item.get_closest_marker("nvcc") and not toolchain.find_nvcc():
        give_up("there is no nvcc")
    if item.get_closest_marker("browser") and not shutil.which("chromium"):
        give_up("there is no chromium")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """Runs a test on the emulator, and on the GPU if there is one."""
    return torch.device(request.param)


@pytest.fixture
def no_gpu(monkeypatch):
    """Makes any machine a laptop."""
    monkeypatch.setattr(gpu, "why_unusable", lambda: "PyTorch sees no NVIDIA GPU.")


@pytest.fixture(scope="session")
def program():
    """Compiles a file of tests/emulator/programs."""
    folder = Path(__file__).parent / "emulator" / "programs"
    return lambda name: gpulab.compile((folder / f"{name}.cu").read_text(), name=name)


@pytest.fixture
def activated(monkeypatch):
    """Puts this environment on PATH, as nbgrader's own commands need."""
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
