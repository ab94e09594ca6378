"""Finds the CUDA source in what a student hands in."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpulab.runtime.cells import MISPLACED, read_cell

_MOST_SOURCE_BYTES, _MOST_FILE_BYTES = 200_000, 50_000_000
_SUFFIXES = (".cu", ".ipynb")


class Unreadable(ValueError):
    """The student's fault, so it earns a zero with a reason, and stops nothing."""


@dataclass(frozen=True)
class Submission:
    source: str
    flags: tuple[str, ...] = ()

    @classmethod
    def of_text(cls, text: str) -> Submission:
        """A `%%cuda` line gives its flags, and leaves an empty line, so that lines count alike."""
        if len(text) > _MOST_SOURCE_BYTES:
            raise Unreadable(f"The source is longer than {_MOST_SOURCE_BYTES:,} characters.")
        if "\0" in text:
            raise Unreadable("This is not UTF-8 text. Save the CUDA source as UTF-8.")
        text = text.encode(errors="replace").decode()  # JSON can hold half of a character.
        cell = read_cell(text)
        if cell is None:
            return cls(text)
        if misplaced := cell if cell.has_code_above else read_cell(cell.source):
            raise Unreadable(f"Line {misplaced.line}: {MISPLACED}")
        flags = tuple(word for word in cell.arguments.split() if word.startswith(("-D", "-U")))
        return cls(cell.source, flags)

    @classmethod
    def read(cls, path: Path, function: str) -> Submission:
        if path.is_dir():
            path = _only_file_in(path)
        if path.suffix.lower() == ".ipynb":
            return cls.of_text(answer_among(code_cells(path), function))
        return cls.of_text(_text_of(path))


def read_cells(path: Path) -> list[dict[str, str]]:
    """Each cell's type, source and nbgrader id. Whatever else a notebook holds may be invalid."""
    text = _text_of(path)
    try:
        return [
            {
                "type": cell["cell_type"],
                "source": re.sub(r"\r\n?", "\n", "".join(cell["source"])),
                "id": cell.get("metadata", {}).get("nbgrader", {}).get("grade_id", ""),
            }
            for cell in json.loads(text)["cells"]
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Unreadable(
            f"{path.name} is not a whole Jupyter notebook ({type(error).__name__}: {error})."
        ) from None


def code_cells(path: Path) -> list[str]:
    return [cell["source"] for cell in read_cells(path) if cell["type"] == "code"]


def is_cuda(cell: str) -> bool:
    return read_cell(cell) is not None


def answer_among(cells: Sequence[str], function: str) -> str:
    """The last `%%cuda answer`, as "Run All" would have it, or else the last with the function."""
    cuda = [(read.arguments.split()[:1], cell) for cell in cells if (read := read_cell(cell))]
    found = [cell for name, cell in cuda if name == ["answer"]]
    found = found or [cell for _, cell in cuda if re.search(rf"\b{function}\s*\(", cell)]
    if not found:
        raise Unreadable(f"The notebook has no %%cuda cell that defines {function}.")
    return found[-1]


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
