"""Turns return addresses in a loaded kernel library into source lines."""

from __future__ import annotations

import ctypes
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

_PLACE = re.compile(r"([^\s/(]+):(\d+)")


class Place(NamedTuple):
    file: str
    line: int


class _DlInfo(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_void_p) for name in ("file", "base", "symbol", "address"))


class Symbols:
    def __init__(self, library: Path, inside_library: object, main_file: str) -> None:
        self._library = library
        self._base = _load_address(inside_library)
        self._main_file = main_file
        self._places: dict[int, list[Place]] = {}

    def load(self, addresses: Iterable[int]) -> None:
        """Looks addresses up together, since each look-up starts a program."""
        new = set(addresses) - self._places.keys()
        ours = [each for each in new if _load_address(ctypes.c_void_p(each)) == self._base]
        self._places |= {each: [] for each in new}
        # A return address belongs to the instruction after the call.
        answers = _ask_symboliser(self._library, [each - 1 - self._base for each in ours])
        for address, answer in zip(ours, answers, strict=False):
            self._places[address] = [Place(file, int(n)) for file, n in _PLACE.findall(answer)]

    def places(self, frames: Sequence[int]) -> list[Place]:
        """Where the calls stand that lie in the library, innermost first."""
        self.load(frames)
        return [place for address in frames for place in self._places[address]]

    def line(self, frames: Sequence[int]) -> int | None:
        """The innermost line in the main source."""
        lines = (line for file, line in self.places(frames) if file == self._main_file and line)
        return next(lines, None)

    def starts_in_main_file(self, frames: Sequence[int]) -> bool:
        return [file for file, _ in self.places(frames)[:1]] == [self._main_file]


def _ask_symboliser(library: Path, offsets: Sequence[int]) -> list[str]:
    """What the system's tool says of each offset."""
    if sys.platform == "darwin":
        command, separator = ["atos", "-o", str(library)], r"(?m)^"
    else:
        command, separator = ["addr2line", "-a", "-i", "-s", "-e", str(library)], r"(?m)^0x.*$"
    if not offsets or not shutil.which(command[0]):
        return []
    question = "".join(f"{offset:#x}\n" for offset in offsets)
    answer = subprocess.run(command, input=question, capture_output=True, text=True, check=False)
    return re.split(separator, answer.stdout)[1:]


def _load_address(address: object) -> int:
    info = _DlInfo()
    ctypes.CDLL(None).dladdr(address, ctypes.byref(info))
    return int(info.base or 0)
