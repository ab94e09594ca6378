"""Finds the `%%cuda` line of a cell, for the notebook and the grader alike."""

from __future__ import annotations

import re
from dataclasses import dataclass

_MAGIC = re.compile(r"^[^\S\n]*%%cuda\b(.*)", re.MULTILINE)
# "# define the kernel" is a comment, and "#define" and "# include <...>" are code.
_DIRECTIVE = r"\#(?:include|define|undef|pragma|if|ifdef|ifndef)\b|\#[ \t]*include[ \t]*[<\"]"
_COMMENTS = re.compile(rf"(?:\s|//.*|/\*(?s:.*?)\*/|(?!{_DIRECTIVE})\#.*)*+")
_PYTHON_STRING = re.compile(r"(\"\"\"|''').*?(?:\1|\Z)", re.DOTALL)

MISPLACED = (
    "%%cuda must come first in its cell, and only once. Move any CUDA above it, such as an "
    "#include, to below it, and any Python to a cell of its own."
)


@dataclass(frozen=True)
class CudaCell:
    arguments: str  # What follows `%%cuda` on its line.
    line: int  # Of `%%cuda`, counted from 1.
    source: str  # Empty down to that line, so that lines count as in the editor.
    has_code_above: bool


def read_cell(text: str) -> CudaCell | None:
    """None if the cell has no `%%cuda` line, or has one only inside a Python string."""
    magic = _MAGIC.search(text)
    if not magic:
        return None
    above = text[: magic.start()]
    has_code_above = not _COMMENTS.fullmatch(above)
    strings = _PYTHON_STRING.finditer(text)
    if has_code_above and any(string.start() < magic.start() < string.end() for string in strings):
        return None
    lines_above = above.count("\n")
    source = "\n" * lines_above + text[magic.end() :]
    return CudaCell(magic[1].strip(), lines_above + 1, source, has_code_above)
