"""Splits C++ into tokens, so that nothing mistakes a comment or a string for code."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

END_OF_DIRECTIVE = "\n"
CLOSERS = {"(": ")", "[": "]", "{": "}"}

# `<` and `>` always stand alone: only the context tells `>>>` from the end of three templates.
_TOKEN = re.compile(
    r"""
      (?P<blank> [^\S\n]+ | \\\n | //(?:\\\n|[^\n])* | /\*.*?\*/ )
    | (?:u8|[uUL])?R"(?P<delimiter>[^\s()\\]*)\(.*?\)(?P=delimiter)"
    | "(?:\\.|[^"\\\n])*"
    | '(?:\\.|[^'\\\n])*'
    | \.?\d(?:[eEpP][+-]|'?\w|\.)*
    | \w+
    | :: | -> | \#\# | \+\+ | -- | && | \|\| | \.\.\.
    | .
    """,
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    text: str
    start: int
    in_directive: bool

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def tokenize(source: str) -> list[Token]:
    """Drops comments and white space, but keeps the line end that closes a `#` directive."""
    tokens = []
    in_directive = False
    for match in _TOKEN.finditer(source + "\n"):
        text = match.group()
        if match["blank"] or (text == "\n" and not in_directive):
            continue
        in_directive = in_directive or text == "#"
        tokens.append(Token(text, match.start(), in_directive))
        in_directive = in_directive and text != "\n"
    return tokens


def partner(tokens: Sequence[Token], index: int) -> int | None:
    """The index of the bracket that matches the one at `index`, in either direction."""
    bracket = tokens[index].text
    pairs = CLOSERS | {"<": ">"}
    if bracket in pairs:
        other, positions = pairs[bracket], range(index, len(tokens))
    else:
        other = next(opener for opener, closer in pairs.items() if closer == bracket)
        positions = range(index, -1, -1)
    depth = parentheses = 0
    for position in positions:
        text = tokens[position].text
        if bracket in "<>":  # In parentheses these are comparisons.
            parentheses += (text == "(") - (text == ")")
        if parentheses == 0:
            depth += (text == bracket) - (text == other)
        if depth == 0:
            return position
    return None


def outermost(
    tokens: Sequence[Token], start: int, stop: int, *, templates: bool = False
) -> Iterator[int]:
    """The indices from `start` to `stop`, leaving out what follows an opening bracket."""
    index = start
    while index < stop:
        yield index
        if tokens[index].text in CLOSERS or (templates and tokens[index].text == "<"):
            index = partner(tokens, index) or index
        index += 1


def split_at_commas(
    tokens: Sequence[Token], start: int, stop: int, *, templates: bool = False
) -> list[range]:
    """The items of a comma-separated list, as ranges of indices."""
    if start >= stop:
        return []
    commas = [
        index
        for index in outermost(tokens, start, stop, templates=templates)
        if tokens[index].text == ","
    ]
    return [
        range(before + 1, after)
        for before, after in zip([start - 1, *commas], [*commas, stop], strict=True)
    ]
