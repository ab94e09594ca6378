"""The preprocessor's output: which parts of it the user wrote, and where they came from."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gpulab.cuda_source.tokens import Token, tokenize

_PACKAGE = str(Path(__file__).parents[2])
_MARKER = re.compile(r'^# (\d+) "((?:[^"\\\n]|\\.)*)"([ \d]*)\n', re.MULTILINE)
_ESCAPE = re.compile(rb"\\(?:([0-7]{3})|(.))")
_ENTERED, _SYSTEM_HEADER = "1", "3"  # Flags of a line marker.


class Stretch(NamedTuple):
    """The text between two line markers."""

    file: str
    line: int
    start: int
    stop: int
    is_own: bool
    is_entered: bool  # An #include has just opened the file.


class Edit(NamedTuple):
    start: int
    stop: int
    text: str


class Expanded:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def stretches(self) -> list[Stretch]:
        markers = list(_MARKER.finditer(self.text))
        stops = [marker.start() for marker in markers[1:]] + [len(self.text)]
        stretches = []
        for marker, stop in zip(markers, stops, strict=False):
            file, flags = _unescaped(marker[2]), marker[3].split()
            is_own = _SYSTEM_HEADER not in flags and not _is_provided(file)
            stretches.append(
                Stretch(file, int(marker[1]), marker.end(), stop, is_own, _ENTERED in flags)
            )
        return stretches

    @cached_property
    def tokens(self) -> list[Token]:
        """The code of the user's own files, without the pragmas."""
        return [
            token._replace(start=stretch.start + token.start)
            for stretch in self._own_stretches()
            for token in tokenize(self.text[stretch.start : stretch.stop])
            if not token.in_directive
        ]

    def place(self, offset: int) -> tuple[str, int]:
        """The file and line that a position in the text came from."""
        index = bisect.bisect_right(self.stretches, offset, key=lambda stretch: stretch.start) - 1
        stretch = self.stretches[index]
        return stretch.file, stretch.line + self.text.count("\n", stretch.start, offset)

    def marker(self, offset: int) -> str:
        """A directive after which code counts as standing at that position's line."""
        file, line = self.place(offset)
        return f"\n# {line} {quoted(file)}\n"

    def library_headers(self) -> list[str]:
        """The headers that the user's files include and that are not their own."""
        return [
            entered.file
            for before, entered in itertools.pairwise(self.stretches)
            if before.is_own and entered.is_entered and not entered.is_own
        ]

    def own_texts(self) -> dict[str, str]:
        """Each of the user's files as the compiler sees it, with every line in its place."""
        files: dict[str, dict[int, str]] = {}
        for stretch in self._own_stretches():
            lines = files.setdefault(stretch.file, {})
            text = self.text[stretch.start : stretch.stop]
            for number, line in enumerate(text.split("\n"), stretch.line):
                if line.strip() and not line.lstrip().startswith("#"):
                    lines[number] = line
        return {
            file: "\n".join(lines.get(number, "") for number in range(1, max(lines) + 1))
            for file, lines in files.items()
            if lines
        }

    def without(self, header: str) -> Expanded:
        """The text without a header that the command line included, and all that it brought in."""
        markers = _MARKER.finditer(self.text)
        start = next(marker for marker in markers if _unescaped(marker[2]) == header)
        end = next(marker for marker in markers if marker[2].startswith("<"))
        return Expanded(self.text[: start.start()] + self.text[end.end() :])

    def edited(self, edits: Iterable[Edit]) -> Expanded:
        pieces, position = [], 0
        for edit in sorted(edits, key=lambda edit: (edit.start, edit.stop)):
            pieces += [self.text[position : edit.start], edit.text]
            position = edit.stop
        return Expanded("".join(pieces) + self.text[position:])

    def _own_stretches(self) -> Iterator[Stretch]:
        return (stretch for stretch in self.stretches if stretch.is_own)


def quoted(text: str) -> str:
    """The text as a string of C."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _is_provided(file: str) -> bool:
    """Whether a file is the compiler's own, or one of gpulab's stand-in headers."""
    return file.startswith("<") or (file.startswith(_PACKAGE) and "/include/" in file)


def _unescaped(name: str) -> str:
    if "\\" not in name:
        return name
    data = _ESCAPE.sub(
        lambda match: match[2] or bytes([int(match[1], 8)]), name.encode(errors="surrogateescape")
    )
    return data.decode(errors="surrogateescape")
