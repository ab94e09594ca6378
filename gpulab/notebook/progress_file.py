"""Keeps what a learner has solved, in a file in their course folder."""

from __future__ import annotations

import dataclasses
import itertools
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import filelock

from gpulab.folders import own_course
from gpulab.measure.recordings import Header

FORMAT = 1
FILE_NAME = "progress.json"

LevelName = Literal["right", "good", "fast"]

_LOCK_SECONDS = 10


@dataclass
class Solved:
    format: int
    exercises: list[str] = field(default_factory=list)  # Such as "03.1".
    # The best level so far, by lesson, such as "03".
    challenges: dict[str, LevelName] = field(default_factory=dict)


Change = Callable[[Solved], None]

_unsaved: dict[Path, list[Change]] = {}  # Those that failed wait here for the next one.


class Unreadable(Exception):
    """The file is there, and cannot be used. The text says why."""


class Damaged(Unreadable):
    pass


def location() -> Path | None:
    """None outside a course, where no index would show it."""
    if chosen := os.environ.get("GPULAB_PROGRESS"):
        return Path(chosen)
    folder = own_course()
    if folder is None and Path("index.ipynb").is_file():
        folder = Path.cwd()
    return folder / FILE_NAME if folder else None


def read(path: Path) -> Solved:
    """Raises Unreadable. A missing file means that nothing is solved."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        import msgspec  # Until something is solved, the lessons do without it.

        if msgspec.json.decode(text, type=Header).format <= FORMAT:
            return msgspec.json.decode(text, type=Solved)
    except FileNotFoundError:
        return Solved(FORMAT)
    except OSError as error:
        raise Unreadable(f"{path} cannot be read ({error.strerror}).") from None
    except ValueError as error:
        raise Damaged(f"{path} is damaged ({error}).") from None
    raise Unreadable(f"{path} was written by a later gpulab: upgrade gpulab.")


def update(change: Change) -> str:
    """Applies a change to the file. Returns a sentence for the learner if anything is amiss."""
    try:
        path = location()
        if path is None:
            return ""
        path = Path(os.path.realpath(path))  # A link to the file should stay a link.
        changes = _unsaved.setdefault(path, [])
        changes.append(change)
        # Two notebooks may each have solved something, and both must be kept.
        with filelock.FileLock(path.with_name(f".{path.name}.lock"), timeout=_LOCK_SECONDS):
            remark = _update(path, changes)
    except Unreadable as reason:
        return f"Your progress was not saved. {reason}"
    except OSError as error:
        return f"Your progress was not saved: {error}"
    changes.clear()
    return remark


def _update(path: Path, changes: list[Change]) -> str:
    remark = ""
    try:
        solved = read(path)
    except Damaged as reason:
        names = (path.with_name(f"{path.name}.damaged-{number}") for number in itertools.count(1))
        kept = path.rename(next(name for name in names if not name.exists()))
        remark = f"{reason} It is now {kept.name}, and a new one begins with this verdict."
        solved = Solved(FORMAT)
    for change in changes:
        change(solved)
    # Whole or not at all, so that the index never reads half a file.
    unfinished = path.with_name(f".{path.name}.unfinished")
    unfinished.write_bytes(json.dumps(dataclasses.asdict(solved), indent=2).encode() + b"\n")
    unfinished.replace(path)
    return remark
