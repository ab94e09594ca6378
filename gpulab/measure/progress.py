"""Progress bars, as text. One that is a widget leaves an error behind in a saved notebook."""

from __future__ import annotations

import contextvars
import sys
from collections.abc import Collection, Iterator
from typing import TextIO, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

_has_bar = contextvars.ContextVar("has_bar", default=False)


def message_stream() -> TextIO:
    """A notebook shows stderr as an error, and a command's stdout may be its result."""
    is_notebook = type(sys.stdout).__module__.startswith("ipykernel")
    return sys.stdout if is_notebook else sys.stderr


def with_progress(items: Collection[Item], label: str) -> Iterator[Item]:
    """Shows a bar once the loop has run for two seconds, and clears it at the end."""
    if _has_bar.get():  # A notebook cannot draw one bar under another.
        yield from items
        return
    _has_bar.set(True)
    try:
        yield from tqdm(items, label, delay=2, leave=False, file=message_stream())
    finally:
        _has_bar.set(False)
