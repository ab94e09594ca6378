"""Unloads libraries that nothing uses, so that editing a cell all day does not fill the memory."""

from __future__ import annotations

import ctypes
import weakref
from pathlib import Path

# The garbage collector may run in the middle of a kernel, so it only adds to this list.
_unwanted_handles: list[int] = []


def when_collected(library: ctypes.CDLL) -> None:
    weakref.finalize(library, _unwanted_handles.append, library._handle)


def take_over_from_torch(path: Path) -> None:
    """load_inline opens what it builds, and never closes it."""
    _unwanted_handles.extend([ctypes.CDLL(str(path))._handle] * 2)  # Its hold, and this one.


def close_unwanted() -> None:
    while _unwanted_handles:
        ctypes.CDLL(None).dlclose(ctypes.c_void_p(_unwanted_handles.pop()))
