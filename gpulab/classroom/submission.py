"""Finds the CUDA source in what a student hands in."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gpulab.runtime.cells import MISPLACED, read_cell

_MOST_SOURCE_CHARACTERS = 200_000
_MOST_FILE_BYTES = 50_000_000
_SUFFIXES = (".cu", ".ipynb")


class Unreadable(ValueError):
    """What was handed in has no usable source. It earns a zero, and grading goes on."""


class Cell(NamedTuple):
    type: str
    source: str
    grade_id: str  # nbgrader's name for the cell, or "".


@dataclass(frozen=True)
class Submission:
    source: str
    flags: tuple[str, ...] = ()

    @classmethod
    def of_text(cls, text: str) -> Submission:
        """Reads CUDA source, or a `%%cuda` cell.

        The `%%cuda` line gives the flags. It leaves an empty line, so that line numbers stay right.
        """
        if len(text) > _MOST_SOURCE_CHARACTERS:
            raise Unreadable(f"The source is longer than {_MOST_SOURCE_CHARACTERS:,} characters.")
        if "\0" in text:
            raise Unreadable("This is not UTF-8 text. Save the CUDA source as UTF-8.")
        text = text.encode(errors="replace").decode()  # JSON can hold half of a character.
        cell = read_cell(text)
        if cell is None:
            return cls(text)
        if cell.has_code_above:
            raise Unreadable(f"Line {cell.line}: {MISPLACED}")
        if second_magic := read_cell(cell.source):
            raise Unreadable(f"Line {second_magic.line}: {MISPLACED}")
        flags = tuple(word for word in cell.arguments.split() if word.startswith(("-D", "-U")))
        return cls(cell.source, flags)

    @classmethod
    def read(cls, path: Path, function: str) -> Submission:
        if path.is_dir():
            path = _only_file_in(path)
        if path.suffix.lower() == ".ipynb":
            return cls.of_text(answer_among(code_cells(path), function))
        return cls.of_text(_text_of(path))


def read_cells(path: Path) -> list[Cell]:
    """A notebook's cells. It reads nothing else, so the rest of the file may be invalid."""
    text = _text_of(path)
    try:
        return [
            Cell(
                type=cell["cell_type"],
                source=re.sub(r"\r\n?", "\n", "".join(cell["source"])),
                grade_id=cell.get("metadata", {}).get("nbgrader", {}).get("grade_id", ""),
            )
            for cell in json.loads(text)["cells"]
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Unreadable(
            f"{path.name} is not a whole Jupyter notebook ({type(error).__name__}: {error})."
        ) from None


def code_cells(path: Path) -> list[str]:
    return [cell.source for cell in read_cells(path) if cell.type == "code"]


def is_cuda(cell: str) -> bool:
    return read_cell(cell) is not None


def answer_among(cells: Sequence[str], function: str) -> str:
    """The last `%%cuda answer`, as "Run All" would have it, or else the last with the function."""
    named_answer, with_function = None, None
    for cell in cells:
        magic = read_cell(cell)
        if magic is None:
            continue
        if magic.arguments.split()[:1] == ["answer"]:
            named_answer = cell
        if re.search(rf"\b{function}\s*\(", cell):
            with_function = cell
    answer = named_answer or with_function
    if answer is None:
        raise Unreadable(f"The notebook has no %%cuda cell that defines {function}.")
    return answer


def _text_of(path: Path) -> str:
    if path.stat().st_size > _MOST_FILE_BYTES:
        raise Unreadable(f"{path.name} is larger than {_MOST_FILE_BYTES // 10**6} MB.")
    # An accent in another encoding can only spoil a comment.
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _only_file_in(folder: Path) -> Path:
    files = [
        path.relative_to(folder)
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in _SUFFIXES and path.is_file()
    ]
    # Jupyter's checkpoints and the shadows that macOS puts in a zip file are not the student's.
    files = [path for path in files if not any(part.startswith(".") for part in path.parts)]
    if len(files) != 1:
        found = ", ".join(map(str, files)) or "none"
        raise Unreadable(f"Hand in exactly one .cu or .ipynb file. Found: {found}.")
    return folder / files[0]
