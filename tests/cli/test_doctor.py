"""`gpulab doctor` on machines that stand-in tools make up."""

import pytest
import torch

from gpulab.cli import main
from gpulab.measure import recordings


def test_a_laptop_is_well(machine, capsys):
    machine()
    assert main(["doctor"]) == 0
    words = capsys.readouterr().out
    assert "found the line of a planted overrun" in words
    assert "Back end: the emulator. PyTorch sees no NVIDIA GPU." in words


@pytest.mark.gpu
def test_a_gpu_is_used(capsys):
    assert main(["doctor"]) == 0
    assert "Back end: the GPU" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("parts", "remedy"),
    [
        ({"driver": "12.4", "torch_cuda": None}, "install one for CUDA"),
        ({"driver": "12.4"}, "update the driver, or install a PyTorch for an older CUDA"),
        ({"driver": "13.0", "sees_gpu": True}, "install the CUDA toolkit"),
        (
            {"driver": "12.4", "sees_gpu": True, "nvccs": [{"release": "13.0"}]},
            "too new for this NVIDIA driver",
        ),
        (
            {"driver": "13.0", "sees_gpu": True, "nvccs": [{"release": "9.0", "knows": "sm_70"}]},
            "install a newer CUDA toolkit",
        ),
    ],
)
def test_a_gpu_that_cannot_be_used_gets_a_remedy_and_the_emulator(machine, capsys, parts, remedy):
    machine(**parts)
    assert main(["doctor"]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert any(line.startswith("✗") and remedy in line for line in lines)
    assert any(line.startswith("✓ emulator") for line in lines)
    assert lines[-1].startswith("Back end: the emulator")


def test_every_problem_is_listed_and_not_only_the_first(machine, tmp_path, monkeypatch, capsys):
    machine()
    (tmp_path / "gpu").mkdir()
    (tmp_path / "gpu" / "cut.json").write_text("{")
    monkeypatch.setattr(recordings, "FOLDER", tmp_path)
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion("2.7.1"))
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setenv("GPULAB_CACHE", str(tmp_path / "gpu" / "cut.json"))
    assert main(["doctor"]) == 1
    words = capsys.readouterr().out
    for remedy in ("--upgrade 'torch", "install g++", "set GPULAB_CACHE", "cut.json is damaged"):
        assert remedy in words
    assert "cannot run" in words.splitlines()[-1]
