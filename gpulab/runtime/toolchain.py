"""Finds the compilers, and says in one sentence what to do when one is missing or unfit."""

from __future__ import annotations

import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from gpulab.errors import CompileError


@dataclass(frozen=True)
class Compiler:
    path: str
    version: str

    @property
    def is_clang(self) -> bool:
        return "clang" in self.version


@dataclass(frozen=True)
class Driver:
    version: str
    cuda: str  # The newest that it runs.


def driver() -> Driver | None:
    """NVIDIA's driver, if one answers."""
    path = shutil.which("nvidia-smi")
    match = path and re.search(r"Driver Version: *(\S+) +CUDA Version: *([\d.]+)", _output(path))
    return Driver(match[1], match[2]) if match else None


def is_newer_than_driver(cuda: str) -> bool:
    """Within one major release of CUDA, machine code runs on any driver."""
    found, major = driver(), cuda.partition(".")[0]
    return bool(found and major.isdigit() and int(major) > int(found.cuda.partition(".")[0]))


def host_compiler() -> Compiler:
    """The compiler that torch will use: $CXX, or else c++."""
    if sys.platform == "win32":
        raise CompileError("gpulab does not run on Windows itself: install it inside WSL 2.")
    name = os.environ.get("CXX", "c++")
    path = shutil.which(name)
    if path is None:
        raise CompileError(
            f"There is no C++ compiler called {name}: install g++ or clang, or set CXX to one."
        )
    return Compiler(path, _output(path, "--version"))


def find_nvcc() -> Compiler | None:
    """Looks in $CUDA_HOME, on PATH, in this environment, and in /usr/local/cuda."""
    folders = [
        *(f"{home}/bin" for name in ("CUDA_HOME", "CUDA_PATH") if (home := os.environ.get(name))),
        os.environ.get("PATH", ""),
        sysconfig.get_path("scripts"),
        f"{sysconfig.get_path('purelib')}/nvidia/cu13/bin",
        "/usr/local/cuda/bin",
    ]
    path = shutil.which("nvcc", path=os.pathsep.join(folders))
    return Compiler(path, _output(path, "--version")) if path else None


def nvcc_for(architecture: int) -> Compiler:
    """An nvcc that can build for this architecture, given as in sm_90."""
    nvcc = find_nvcc()
    if nvcc is None:
        raise CompileError(
            "Building for the GPU needs nvcc, and there is none: install the CUDA toolkit (with "
            "pip, 'cuda-toolkit[nvcc,cccl]') or set CUDA_HOME; CPU tensors still run on the "
            "emulator."
        )
    known = [int(each) for each in re.findall(r"sm_(\d+)", _output(nvcc.path, "--list-gpu-code"))]
    if known and architecture not in known:
        remedy = "an older" if architecture < min(known) else "a newer"
        raise CompileError(
            f"nvcc {release(nvcc)} cannot build for this GPU (sm_{architecture}): install {remedy} "
            "CUDA toolkit; CPU tensors still run on the emulator."
        )
    return nvcc


def release(nvcc: Compiler) -> str:
    match = re.search(r"release [\d.]+, V([\d.]+)", nvcc.version)
    return match[1] if match else "of unknown version"


def cuda_home(nvcc: Compiler) -> Path:
    """Asks nvcc, because what is on PATH may be a wrapper far from the toolkit."""
    return Path(_nvcc_setting(nvcc, "_HERE_") or Path(nvcc.path).parent).parent


def cuda_runtime_flags(nvcc: Compiler) -> list[str]:
    """Linker flags for this toolkit's libcudart. The pip packages have only its versioned name."""
    flags = shlex.split(_nvcc_setting(nvcc, "LIBRARIES"))
    folders = [Path(flag.removeprefix("-L")) for flag in flags] + [cuda_home(nvcc) / "lib"]
    for folder in folders:
        for library in sorted(folder.glob("libcudart.so*")):
            return [str(library), f"-Wl,-rpath,{folder}"]
    return ["-lcudart"]


def put_on_path(program: str) -> None:
    """A Python that was started by its full path does not have its own environment on PATH."""
    scripts = sysconfig.get_path("scripts")
    if not shutil.which(program) and shutil.which(program, path=scripts):
        os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", ""), scripts])


def put_ninja_on_path() -> None:
    put_on_path("ninja")
    if not shutil.which("ninja"):
        raise CompileError("Building needs ninja, and there is none: run `pip install ninja`.")


def _nvcc_setting(nvcc: Compiler, name: str) -> str:
    plan = _output(nvcc.path, "--dryrun", "-c", "nothing.cu")
    match = re.search(rf"^#\$ {name}=(.*)$", plan, re.MULTILINE)
    return match[1].strip() if match else ""


@functools.cache
def _output(*command: str) -> str:
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    ).stdout
