"""Splits C++ into tokens, so that nothing mistakes a comment or a string for code."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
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


def directives(tokens: Iterable[Token]) -> Iterator[list[Token]]:
    line = []
    for token in tokens:
        if token.in_directive:
            line.append(token)
        if token.text == END_OF_DIRECTIVE:
            yield line
            line = []


def without_if_0(tokens: Sequence[Token]) -> Iterator[Token]:
    """What stands under `#if 0` need not be C++ at all."""
    depth = 0
    for index, token in enumerate(tokens):
        if token.text == "#":
            words = [each.text for each in tokens[index + 1 : index + 4]]
            if words == ["if", "0", END_OF_DIRECTIVE] or (depth and words[0].startswith("if")):
                depth += 1
            elif depth and (words[0] == "endif" or (depth == 1 and words[0].startswith("el"))):
                depth -= 1
        if not depth:
            yield token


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
        if parentheses == 0 and not _is_in_operator(tokens, position):
            depth += (text == bracket) - (text == other)
        if depth == 0:
            return position if position != index else None
    return None


def _is_in_operator(tokens: Sequence[Token], index: int) -> bool:
    """Whether this is a `<` of `<<` or `<=`."""
    if tokens[index].text != "<":
        return False
    pairs = itertools.pairwise(tokens[max(index - 1, 0) : index + 2])
    return any(a.end == b.start and a.text + b.text in ("<<", "<=") for a, b in pairs)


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
