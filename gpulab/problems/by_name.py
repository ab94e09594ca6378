"""Calls a user's function with those of some named values that it asks for."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection
from typing import Any

import torch

Function = Callable[..., Any]


def parameters_of(function: Function) -> dict[str, inspect.Parameter] | None:
    """None for PyTorch's own functions and layers, which take their tensors by position."""
    module = getattr(function, "__module__", None) or ""
    if isinstance(function, torch.nn.Module) or module.partition(".")[0] == "torch":
        return None
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:  # It is written in C.
        return None


def names_taken(function: Function, offered: Collection[str], role: str) -> tuple[str, ...]:
    """The offered names that the function has parameters for. `role` says what it is, in errors."""
    if not callable(function):
        raise TypeError(f"{role} must be a function, not {type(function).__name__}")
    taken = []
    for name, parameter in (parameters_of(function) or {}).items():
        if parameter.kind == parameter.VAR_KEYWORD:
            return tuple(offered)
        if parameter.kind == parameter.VAR_POSITIONAL:
            continue
        if name in offered:
            taken.append(name)
        elif parameter.default is parameter.empty:
            known = ", ".join(offered) or "nothing"
            raise ValueError(
                f"{role} has a parameter {name}, which the problem never defines. It has {known}"
            )
    return tuple(taken)


def call(function: Function, offered: dict[str, Any], role: str) -> Any:
    """Whatever the function raises becomes a ValueError that names its role."""
    arguments = {name: offered[name] for name in names_taken(function, offered, role)}
    try:
        return function(**arguments)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:
        raise ValueError(f"{role} raised {type(error).__name__}: {error}") from error
