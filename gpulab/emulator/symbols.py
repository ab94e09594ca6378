"""Turns addresses in a loaded kernel library into source lines."""

from __future__ import annotations

import ctypes
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path


class _DlInfo(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_void_p) for name in ("file", "base", "symbol", "address"))


def source_lines(
    library: Path, inside_library: object, return_addresses: Sequence[int]
) -> list[tuple[str, int]]:
    """The file name and line of each call that lies in the library, in the order given."""
    base = _load_address(inside_library)
    # A return address belongs to the instruction after the call.
    offsets = [
        hex(address - 1 - base)
        for address in return_addresses
        if _load_address(ctypes.c_void_p(address)) == base
    ]
    if sys.platform == "darwin":
        command = ["atos", "-o", str(library), "-offset", *offsets]
    else:
        command = ["addr2line", "-i", "-s", "-e", str(library), *offsets]
    if not offsets or not shutil.which(command[0]):
        return []
    output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    return [(file, int(line)) for file, line in re.findall(r"([^\s/(]+):(\d+)", output)]


def _load_address(address: object) -> int:
    info = _DlInfo()
    ctypes.CDLL(None).dladdr(address, ctypes.byref(info))
    return int(info.base or 0)
