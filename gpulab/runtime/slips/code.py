"""A source as tokens that know their lines and indentation."""

from __future__ import annotations

import bisect
import re
from typing import NamedTuple

from gpulab.cuda_source.tokens import Token, directives, partner, tokenize, without_if_0


class Slip(NamedTuple):
    line: int
    words: str


class Code:
    """The tokens outside directives. Of each `#if`, only the first branch is kept."""

    def __init__(self, text: str) -> None:
        self._lines = text.expandtabs(4).split("\n")
        self._line_ends = [match.start() for match in re.finditer("\n", text)]
        everything = tokenize(text)
        self.directives = list(directives(everything))
        self.macros = {line[2].text for line in self.directives if line[1].text == "define"}
        self.tokens: list[Token] = []
        self.conditional: set[int] = set()  # The indices of tokens that stand under an `#if`.

        live = list(without_if_0(everything))
        is_first_branch: list[bool] = []
        for position, token in enumerate(live):
            if token.text == "#" and position + 1 < len(live):
                keyword = live[position + 1].text
                if keyword.startswith("if"):
                    is_first_branch.append(True)
                elif keyword.startswith("el") and is_first_branch:
                    is_first_branch[-1] = False
                elif keyword == "endif" and is_first_branch:
                    is_first_branch.pop()
            elif not token.in_directive and all(is_first_branch):
                if is_first_branch:
                    self.conditional.add(len(self.tokens))
                self.tokens.append(token)

    def __len__(self) -> int:
        return len(self.tokens)

    def text(self, index: int) -> str:
        return self.tokens[index].text if 0 <= index < len(self.tokens) else ""

    def line(self, index: int) -> int:
        return bisect.bisect_left(self._line_ends, self.tokens[index].start) + 1

    def starts_line(self, index: int) -> bool:
        return index == 0 or self.line(index - 1) != self.line(index)

    def indentation(self, index: int) -> int:
        """Of the line on which the token stands."""
        line = self._lines[self.line(index) - 1]
        return len(line) - len(line.lstrip())

    def partner(self, index: int) -> int | None:
        return partner(self.tokens, index)

    def statement_start(self, index: int) -> int:
        """The first token of the statement or function head that `index` is part of."""
        while self.text(index - 1) not in (";", "{", "}", ""):
            index -= 1
            if self.text(index) == ")":  # The semicolons of a `for` start nothing.
                index = self.partner(index) or index
        return index
