"""Finds the bracket that has no partner. Compilers notice only much further down."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from gpulab.cuda_source.tokens import CLOSERS, Token
from gpulab.runtime.slips.code import Code, Slip

_OPENERS = {closer: opener for opener, closer in CLOSERS.items()}
_LABELS = {"case", "default", "public", "protected", "private"}


def unbalanced(code: Code) -> Slip | None:
    if any(any(_excess(line).values()) for line in code.directives):
        return None  # A macro opens or closes brackets, so counting tells nothing.
    excess = _excess(code.tokens)
    for opener in "([":
        if excess[opener] > 0:
            words = f"a {opener} is never closed: a {CLOSERS[opener]} is missing"
            return Slip(code.line(_without_partner(code, opener)), words)
        if excess[opener] < 0:
            return _closes_nothing(code, _without_partner(code, CLOSERS[opener]))
    if excess["{"] > 0:
        return _unclosed_block(code)
    if excess["{"] < 0:
        return _closes_nothing(code, _stray_brace(code))
    return None


def _excess(tokens: Iterable[Token]) -> dict[str, int]:
    counts = Counter(token.text for token in tokens)
    return {opener: counts[opener] - counts[closer] for opener, closer in CLOSERS.items()}


def _without_partner(code: Code, bracket: str) -> int:
    indices = (index for index in range(len(code)) if code.text(index) == bracket)
    return next(index for index in indices if code.partner(index) is None)


def _closes_nothing(code: Code, index: int) -> Slip:
    closer = code.text(index)
    return Slip(
        code.line(index),
        f"a {closer} closes nothing: remove it, or add the {_OPENERS[closer]} that is missing "
        "before it",
    )


def _block_indentation(code: Code, opener: int) -> int:
    """That of the line on which the block's head begins, where its `}` should stand too."""
    if code.starts_line(opener):
        return code.indentation(opener)
    head = opener - 1
    if code.text(head) == "const":
        head -= 1
    if code.text(head) == ")":
        return code.indentation(code.partner(head) or opener)
    return code.indentation(opener)


def _unclosed_block(code: Code) -> Slip:
    open_blocks: list[int] = []
    for index in range(len(code)):
        if open_blocks and code.starts_line(index) and _is_outside(code, index, open_blocks[-1]):
            return Slip(
                code.line(open_blocks[-1]),
                f"this {{ is never closed: a }} is missing before line {code.line(index)}",
            )
        if code.text(index) == "{":
            open_blocks.append(index)
        elif code.text(index) == "}" and open_blocks:
            open_blocks.pop()
    return Slip(code.line(open_blocks[-1]), "this { is never closed: a } is missing at the end")


def _is_outside(code: Code, index: int, opener: int) -> bool:
    """Whether the line that starts at `index` looks as if the block had ended."""
    head = code.statement_start(opener)
    if code.text(head) in ("namespace", "extern") and code.text(opener - 1) != ")":
        return False
    if code.text(index) == "__global__":
        return True
    indentation = _block_indentation(code, opener)
    if code.text(index) == "}":
        return code.indentation(index) < indentation
    first = opener + 1
    has_indented_body = not code.starts_line(first) or code.indentation(first) > indentation
    is_label = code.text(index) in _LABELS or code.text(index + 1) == ":"
    return has_indented_body and not is_label and code.indentation(index) <= indentation


def _stray_brace(code: Code) -> int:
    """The first `}` that stands further in than the block which it would close."""
    open_blocks: list[int] = []
    last = _without_partner(code, "}")
    for index in range(last):
        if code.text(index) == "{":
            open_blocks.append(index)
        elif code.text(index) == "}":
            opener = open_blocks.pop()
            is_further_in = code.indentation(index) > _block_indentation(code, opener)
            ends_statements = code.starts_line(index) or code.text(index - 1) == ";"
            if is_further_in and ends_statements:
                return index
    return last
