"""Turns an `asm` statement into a call of the runtime, which interprets the PTX (src/ptx)."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

from gpulab.cuda_source.tokens import Token, outermost, partner, split_at_commas

KEYWORDS = {"asm", "__asm", "__asm__"}
REFUSAL = "the emulator reads inline PTX only as asm(text : outputs : inputs : clobbers)"

_QUALIFIERS = {"volatile", "__volatile", "__volatile__"}
_WRAPPERS = ("::gpulab::emulator::ptx_output", "::gpulab::emulator::ptx_input")


def as_call(tokens: Sequence[Token], keyword: int) -> dict[int, str] | None:
    """Returns new texts by token index, or None if the statement is not well formed.

    `asm("..." : "=r"(a) : "r"(b))` becomes
    `run_ptx("...", {ptx_output("=r", (a)), ptx_input("r", (b)),})`.
    """
    rest = range(keyword + 1, len(tokens))
    opener = next((index for index in rest if tokens[index].text not in _QUALIFIERS), None)
    if opener is None or tokens[opener].text != "(" or (end := partner(tokens, opener)) is None:
        return None
    if end == opener + 2 and re.fullmatch(r'"\w+"', tokens[opener + 1].text):
        return {keyword: tokens[keyword].text}  # It gives a declaration its name for the linker.

    text, *lists = _sections(tokens, opener, end)
    edits = dict.fromkeys(range(keyword, opener), "") | {keyword: "::gpulab::emulator::run_ptx"}
    edits |= dict.fromkeys(range(text.stop, end), "")
    for wrapper, operands in zip(_WRAPPERS, lists, strict=False):
        for operand in split_at_commas(tokens, operands.start, operands.stop):
            parts = [tokens[index].text for index in outermost(tokens, operand.start, operand.stop)]
            if len(parts) != 2 or not parts[0].startswith('"') or parts[1] != "(":
                return None
            for index in operand:
                del edits[index]
            edits[operand.start] = f"{wrapper}({parts[0]}, "
            edits[operand.stop - 1] = ")), "
    edits[end] = "})"
    edits[text.stop] = ", {" + edits[text.stop]
    return edits if text else None


def _sections(tokens: Sequence[Token], opener: int, end: int) -> list[range]:
    """Returns what stands between the colons. `::` is two of them."""
    colons = []
    for index in outermost(tokens, opener + 1, end):
        if tokens[index].text in (":", "::"):
            colons += [index] * len(tokens[index].text)
    return [
        range(before + 1, after) for before, after in itertools.pairwise([opener, *colons, end])
    ]
