"""Brings what C code prints to where Python's own output goes."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

_STDOUT = 1
_MOST_BYTES = 100_000  # A printf in every thread would otherwise freeze the browser.
_lock = threading.RLock()


@contextlib.contextmanager
def c_output_to_python() -> Iterator[None]:
    """A notebook shows `sys.stdout`, while `printf` writes to the process's own descriptor."""
    flush_c = ctypes.CDLL(None).fflush
    with _lock, tempfile.TemporaryFile() as captured:
        flush_c(None)
        original = os.dup(_STDOUT)
        os.dup2(captured.fileno(), _STDOUT)
        try:
            yield
        finally:
            flush_c(None)
            os.dup2(original, _STDOUT)
            os.close(original)
            excess = captured.seek(0, os.SEEK_END) - _MOST_BYTES
            captured.seek(0)
            sys.stdout.write(captured.read(_MOST_BYTES).decode(errors="replace"))
            if excess > 0:
                sys.stdout.write(f"\n[{excess:,} more bytes of output are not shown]\n")


@contextlib.contextmanager
def c_output_discarded() -> Iterator[None]:
    flush_c = ctypes.CDLL(None).fflush
    with _lock, Path(os.devnull).open("wb") as nowhere:
        flush_c(None)
        originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
        for descriptor in originals:
            os.dup2(nowhere.fileno(), descriptor)
        try:
            yield
        finally:
            flush_c(None)
            for descriptor, original in originals.items():
                os.dup2(original, descriptor)
                os.close(original)
