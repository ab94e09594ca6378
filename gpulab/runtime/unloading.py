"""Unloads libraries that nothing uses, so that editing a cell all day does not fill the memory."""

from __future__ import annotations

import ctypes
import weakref
from pathlib import Path

# The garbage collector may run in the middle of a kernel, so it only adds to this list.
_handles_to_close: list[int] = []


def when_collected(library: ctypes.CDLL) -> None:
    weakref.finalize(library, _handles_to_close.append, library._handle)


def take_over_from_torch(path: Path) -> None:
    """load_inline opens what it builds, and never closes it."""
    handle = ctypes.CDLL(str(path))._handle
    _handles_to_close.extend([handle, handle])  # Once for torch's reference, and once for ours.


def close_unused() -> None:
    while _handles_to_close:
        ctypes.CDLL(None).dlclose(ctypes.c_void_p(_handles_to_close.pop()))
