"""`gpulab doctor`: which back end this machine gets, what is wrong with it, and what to do."""

from __future__ import annotations

import platform
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch

from gpulab.checking.trace import trace
from gpulab.course import journey_log
from gpulab.course.rungs import rung
from gpulab.errors import CompileError, KernelError
from gpulab.measure import recordings, resources
from gpulab.measure.trials import Run
from gpulab.runtime import cache, gpu, nvcc, toolchain

_OLDEST_TORCH = "2.8"


class Advice(Exception):
    """The course works, but it could work better."""


@dataclass(frozen=True)
class Diagnosis:
    topic: str
    sign: str  # ✓ for well, ! for advice, and ✗ for a problem.
    words: str


def run() -> int:
    """The status is 1 if the course cannot run here, or cannot use a GPU that is here."""
    nvcc.forget_trials()
    found = {}
    for each in diagnoses():
        print(f"{each.sign} {each.topic:<13}{each.words}", flush=True)
        found[each.topic] = each.sign
    if found.get("emulator", "✗") == "✗":
        print("\nThe course cannot run until what is marked ✗ is mended.")
    else:
        reason = gpu.why_unusable()
        print(f"\nBack end: the emulator. {reason}" if reason else "\nBack end: the GPU.")
    return int("✗" in found.values())


def diagnoses() -> Iterator[Diagnosis]:
    basics = {"PyTorch": _pytorch, "compiler": _compiler, "ninja": _ninja, "cache": _cache}
    found = [_diagnose(*each) for each in basics.items()]
    yield from found
    if all(each.sign != "✗" for each in found):
        yield _diagnose("emulator", _emulator)
    yield _diagnose("recordings", _recordings)
    yield _diagnose("GPU", _gpu)
    yield _diagnose("nvcc", _nvcc)
    if not gpu.why_unusable():
        yield _diagnose("GPU kernel", lambda: _run_kernel("cuda"))


def _diagnose(topic: str, look: Callable[[], str]) -> Diagnosis:
    try:
        return Diagnosis(topic, "✓", look())
    except Advice as advice:
        return Diagnosis(topic, "!", str(advice))
    except (RuntimeError, ValueError, OSError) as error:
        return Diagnosis(topic, "✗", str(error))


def _pytorch() -> str:
    if torch.__version__ < _OLDEST_TORCH:
        raise RuntimeError(
            f"{torch.__version__} is too old: run `pip install --upgrade 'torch>={_OLDEST_TORCH}'`."
        )
    return f"{torch.__version__}, with Python {platform.python_version()} on {platform.platform()}"


def _compiler() -> str:
    compiler = toolchain.host_compiler()
    return f"{compiler.path}: {compiler.version.partition(chr(10))[0]}"


def _ninja() -> str:
    toolchain.put_ninja_on_path()
    return str(shutil.which("ninja"))


def _cache() -> str:
    with cache.workshop("doctor") as folder:
        (folder / "probe").write_bytes(bytes(2**20))
    return str(cache.folder())


def _emulator() -> str:
    words = _run_kernel("cpu")
    x = torch.zeros(8)
    if not any(each.line for each in trace(rung("invert").invert, x, x.clone(), 9).findings):
        tool = "Xcode's command line tools" if sys.platform == "darwin" else "binutils"
        raise Advice(f"It runs kernels, but cannot name the line of a fault: install {tool}.")
    return f"{words}, and found the line of a planted overrun"


def _run_kernel(device: str) -> str:
    x = torch.rand(1000, device=device)
    y = torch.zeros_like(x)
    rung("invert").invert(x, y, len(x))
    if not torch.equal(y, 1 - x):
        raise KernelError("A kernel ran and gave wrong values: delete the cache, and try again.")
    return "built and ran a kernel"


def _recordings() -> str:
    folders = recordings.folders_of()
    files = [path for folder in folders for path in folder.glob("*.json")]
    if not files:
        raise Advice("There are none, so without a GPU there are no times: reinstall gpulab.")
    readers = {"resources.json": resources.load, "journeys.json": journey_log.load}
    for path in files:
        if path.name in readers:
            readers[path.name](path.parent)
        else:
            recordings.read(path, Run)
    return ", ".join(map(str, folders))


def _gpu() -> str:
    if not torch.cuda.is_available():
        if toolchain.driver() is None:
            raise Advice(
                "None, so times are recorded ones. (Colab: Runtime > Change runtime type.)"
            )
        raise (Advice if gpu.is_hidden() else CompileError)(str(gpu.why_unusable()))
    words = f"{torch.cuda.get_device_name()} (sm_{gpu.architecture()})"
    if driver := toolchain.driver():
        words += f", driver {driver.version}"
        if driver.cuda:
            words += f" for CUDA up to {driver.cuda}"
    if gpu.architecture() < gpu.OLDEST_WITH_MMA:
        raise Advice(f"{words}. The lessons on tensor cores need sm_75, and will use the emulator.")
    return words


def _nvcc() -> str:
    found = nvcc.choose(gpu.architecture()) if torch.cuda.is_available() else toolchain.find_nvcc()
    if found is None:
        return "none, and only a GPU needs it"
    return f"{found.path}: {toolchain.release(found)}"
