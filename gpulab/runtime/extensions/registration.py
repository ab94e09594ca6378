"""Keeps `torch.ops` pointing at the newest build of each operator.

PyTorch refuses a second definition, but a notebook's cell is run again and again.
"""

from __future__ import annotations

from collections.abc import Callable, Collection

import torch

# Each registration's operators, named as in "space::add", and the function that undoes it.
_registered: dict[frozenset[str], Callable[[], None]] = {}


def replace_earlier(operators: Collection[str], undo: Callable[[], None]) -> None:
    """Undoes every registration that has one of these operators, and notes how to undo the next."""
    for earlier in [names for names in _registered if not names.isdisjoint(operators)]:
        _registered.pop(earlier)()
    _registered[frozenset(operators)] = undo


def forget(operators: Collection[str]) -> None:
    """Drops the objects that `torch.ops` has cached, which would point to freed operators."""
    for operator in operators:
        space, _, name = operator.partition(".")[0].partition("::")
        vars(getattr(torch.ops, space)).pop(name, None)
