"""Finds the slips for which compilers name the wrong line, or the wrong cause.

These are guesses from tokens and indentation. So they only reword an error that a compiler has
reported. The exception is `refused_by_nvcc`, which keeps to cases that leave no doubt.
"""

from __future__ import annotations

import re

from gpulab.runtime.slips import brackets, kernels, semicolons
from gpulab.runtime.slips.code import Code, Slip

__all__ = ["Slip", "behind_error", "refused_by_nvcc"]

# After these the tokens mean little, and the compiler's own words are right.
_OPEN_TEXT = re.compile(r"unterminated|missing terminating|comment unclosed|closing quote|#error")


def behind_error(text: str, line: int | None, words: str) -> Slip | None:
    """The slip that explains the compiler's first error. `line` is None past the source's end."""
    if _OPEN_TEXT.search(words):
        return None
    code = Code(text)
    return (
        brackets.unbalanced(code)
        or kernels.malformed_launch(code, line)
        or semicolons.missing(code, line, words)
        or kernels.wrong_qualifiers(code)
    )


def refused_by_nvcc(text: str) -> Slip | None:
    """A slip that the host compiler would let pass, since CUDA's qualifiers mean nothing to it."""
    code = Code(text)
    if slip := kernels.wrong_qualifiers(code):
        return brackets.unbalanced(code) or slip
    return None
