"""Tells which host functions may run without counting steps, as a long reference loop should.

Code that takes no steps is stopped by a timer, and the timer cannot stop it inside a library.
"""

from __future__ import annotations

from collections.abc import Sequence

from gpulab.cuda_source.tokens import Token, outermost, partner

_NOT_FUNCTIONS = {"for", "while", "if", "switch", "sizeof"}
_CALLS_WITHOUT_PARENTHESES = {"cin", "cout", "cerr", "new", "delete"}


def only_compute(tokens: Sequence[Token], body: range) -> bool:
    """Whether a function has loops, and none of them calls anything."""
    if any(tokens[index].text in ("goto", "do") for index in body):
        return False
    loops = [index for index in body if tokens[index].text in ("for", "while")]
    return bool(loops) and not any(
        _is_call(tokens, index) for loop in loops for index in _statement(tokens, loop, body[-1])
    )


def _statement(tokens: Sequence[Token], start: int, stop: int) -> range:
    """From `start` to the end of its statement, with any `else`."""
    for index in outermost(tokens, start, stop):
        end = (partner(tokens, index) or index) if tokens[index].text == "{" else index
        if end < stop and tokens[end].text in (";", "}") and tokens[end + 1].text != "else":
            return range(start, end)
    return range(start, stop)


def _is_call(tokens: Sequence[Token], index: int) -> bool:
    text = tokens[index].text
    names_a_function = text == ">" or (text.isidentifier() and text not in _NOT_FUNCTIONS)
    return text in _CALLS_WITHOUT_PARENTHESES or (
        names_a_function and tokens[index + 1].text == "("
    )
