"""The files and flags of a program, read from a command line such as nvcc takes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gpulab.emulator.devices import DEVICES

SUFFIXES = (".cu", ".cpp", ".cc", ".cxx", ".c")
_DEFAULT_ARCHITECTURE = 75

# Flags whose value may be the next word, each with its short name.
_WITH_VALUE = {
    **{flag: flag for flag in ("-I", "-D", "-U", "-L", "-l", "-O", "-x", "-include", "-isystem")},
    **{flag: flag for flag in ("-std", "-arch", "-code", "-gencode", "-rdc", "-maxrregcount")},
    **{flag: flag for flag in ("-Xcompiler", "-Xptxas", "-Xlinker", "-ccbin", "-default-stream")},
    "--include-path": "-I",
    "--define-macro": "-D",
    "--std": "-std",
    "--gpu-architecture": "-arch",
    "--generate-code": "-gencode",
    "--relocatable-device-code": "-rdc",
    "--maxrregcount": "-maxrregcount",
    "--compiler-options": "-Xcompiler",
    "--ptxas-options": "-Xptxas",
    "--default-stream": "-default-stream",
    "--threads": "--threads",
}
_JOINED = ("-I", "-D", "-U", "-L", "-l", "-O")
# These change the speed, the last bits or the messages of a build, and the emulator ignores them.
_WITHOUT_EFFECT = re.compile(
    r"--?(g|G|w|m64|pthread|lineinfo|generate-line-info|device-debug|use_fast_math|Wno-[\w-]+"
    r"|expt-relaxed-constexpr|(expt-)?extended-lambda|(fmad|ftz|prec-div|prec-sqrt)=(true|false))"
)


@dataclass
class Project:
    files: list[str] = field(default_factory=list)
    preprocessor_flags: list[str] = field(default_factory=list)
    nvcc_flags: list[str] = field(default_factory=list)  # Those that the emulator has no use for.
    libraries: list[str] = field(default_factory=list)
    library_folders: list[str] = field(default_factory=list)
    standard: str = "c++17"
    architecture: int | None = None  # As in sm_90, if a flag names one.
    is_all_cuda: bool = False

    @classmethod
    def read(cls, words: Sequence[str]) -> Project:
        """Raises ValueError for a flag that it does not know, or a file that it cannot build."""
        project = cls()
        rest = iter(words)
        for word in rest:
            if not word.startswith("-"):
                project.files.append(_checked_file(word))
            elif _WITHOUT_EFFECT.fullmatch(word):
                project.nvcc_flags.append("-lpthread" if word == "-pthread" else word)
            else:
                project._take(*_flag_and_value(word, rest))
        if not project.files:
            raise ValueError("name the program's files, as in: gpulab run main.cu")
        return project

    def is_cuda(self, file: str) -> bool:
        return self.is_all_cuda or file.endswith(".cu")

    def gpu_to_play(self) -> str | None:
        """The emulated GPU that -arch asks for: the oldest that would run the program."""
        if self.architecture is None or self.architecture <= _DEFAULT_ARCHITECTURE:
            return None
        numbers = {name: device.architecture.number for name, device in DEVICES.items()}
        able = [name for name, number in numbers.items() if number >= self.architecture]
        if not able:
            raise ValueError(f"the emulator plays no GPU that runs sm_{self.architecture}")
        return min(able, key=numbers.__getitem__)

    def _take(self, flag: str, value: str) -> None:
        if flag in ("-I", "-D", "-U"):
            self.preprocessor_flags.append(flag + value)
        elif flag in ("-include", "-isystem"):
            self.preprocessor_flags += [flag, value]
        elif flag == "-l":
            self.libraries.append(value)
        elif flag == "-L":
            self.library_folders.append(str(Path(value).absolute()))
        elif flag == "-std":
            if value not in ("c++11", "c++14", "c++17", "c++20"):
                raise ValueError(f"-std takes c++11, c++14, c++17 or c++20, not {value!r}")
            self.standard = value
        elif flag in ("-arch", "-gencode", "-code"):
            numbers = [int(number) for number in re.findall(r"(?:sm|compute)_(\d+)", value)]
            self.architecture = max([*numbers, self.architecture or 0]) or None
            self.nvcc_flags.append(f"{flag}={value}")
        elif flag == "-default-stream" and value == "per-thread":
            self.preprocessor_flags.append("-DCUDA_API_PER_THREAD_DEFAULT_STREAM")
            self.nvcc_flags.append(f"{flag}={value}")
        else:
            self.is_all_cuda |= (flag, value) == ("-x", "cu")
            self.nvcc_flags += [flag + value] if flag == "-O" else [flag, value]


def _flag_and_value(word: str, rest: Iterator[str]) -> tuple[str, str]:
    name, equals, value = word.partition("=")
    if word in _WITH_VALUE:
        value = next(rest, "")
    elif not (equals and name in _WITH_VALUE):
        if not word.startswith(_JOINED):
            hint = "nothing is kept" if word in ("-o", "-c") else "its own arguments go after --"
            raise ValueError(f"run does not take {word}: the program is built and run, and {hint}")
        name, value = word[:2], word[2:]
    if not value:
        raise ValueError(f"{name} needs a value")
    return _WITH_VALUE[name], value


def _checked_file(name: str) -> str:
    if not name.endswith(SUFFIXES):
        raise ValueError(
            f"{name} is no source file ({', '.join(SUFFIXES)}): the program's arguments go after --"
        )
    if not Path(name).is_file():
        raise ValueError(f"there is no file {name}")
    return name
