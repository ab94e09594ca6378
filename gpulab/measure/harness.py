"""Connects a host function to a problem, by the names of its parameters."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch

from gpulab.errors import UnsupportedInput
from gpulab.lessons.problem import Inputs, Problem, dtype_name
from gpulab.runtime import gpu
from gpulab.runtime.module import (
    Function,
    Module,
    default_device,
    functions_of,
    name_of,
    parameters_of,
)
from gpulab.runtime.parameters import Parameter, Passing

Kernel = Module | Function
Settings = Mapping[str, Any]

_TENSORS = ("x", "weight", "y")


@dataclass(frozen=True)
class Operator:
    """Makes its own output, and may stand among the kernels of `bench` and `explore`."""

    name: str
    run: Callable[[Problem, Inputs], torch.Tensor] = field(repr=False)
    # Of the code that `run` launches. Raises UnsupportedInput for a problem that it cannot take.
    fingerprint: Callable[[Problem], str] = field(repr=False)
    oldest_architecture: int = 0  # Given as in sm_75.


Entrant = Kernel | Operator
Some = TypeVar("Some", bound=Entrant)


def as_list(entrants: Some | Sequence[Some]) -> list[Some]:
    return list(entrants) if isinstance(entrants, list | tuple) else [entrants]  # type: ignore[list-item]


def runs_on_gpu(entrants: Sequence[Entrant]) -> bool:
    """Whether this machine has a GPU for every one of them. One figure never mixes GPUs."""
    kernels = [entrant for entrant in entrants if not isinstance(entrant, Operator)]
    if default_device(*kernels).type == "cpu":
        return False
    operators = [entrant for entrant in entrants if isinstance(entrant, Operator)]
    return all(gpu.architecture() >= operator.oldest_architecture for operator in operators)


def parameters_among(entrants: Sequence[Entrant]) -> list[Parameter]:
    kernels = [each for each in entrants if not isinstance(each, Operator)]
    functions = [function for kernel in kernels for function in functions_of(kernel)]
    return [parameter for function in functions for parameter in parameters_of(function)]


def labels_for(entrants: Sequence[Entrant], reserved: Sequence[str] = ()) -> list[str]:
    """The kernels' names, with a number where one would appear twice."""
    labels: list[str] = []
    for entrant in entrants:
        name = entrant.name if isinstance(entrant, Operator) else name_of(entrant)
        taken = {*labels, *reserved}
        candidates = (name, *(f"{name} ({number})" for number in range(2, len(taken) + 2)))
        labels.append(next(each for each in candidates if each not in taken))
    return labels


def require_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        raise TypeError(
            f"expected a problem such as gpulab.lessons.MaxPool, not {type(problem).__name__}"
        )


def function_for(kernel: Kernel, problem: Problem) -> Function:
    """Of a module's functions, the one named after the operation that takes the problem's dtype."""
    functions = functions_of(kernel)
    if len(functions) != 1:
        functions = [each for each in functions if each.__name__.startswith(problem.operation)]
    if not functions:
        raise TypeError(
            f"{name_of(kernel)} has no host function whose name begins with {problem.operation}"
        )
    for function in functions:
        pointers = [each for each in parameters_of(function) if each.is_pointer]
        if all(each.dtype in (None, problem.dtype) for each in pointers):
            return function
    raise UnsupportedInput(f"{name_of(kernel)} has no version for {dtype_name(problem.dtype)}")


def settings_for(function: Function, problem: Problem, given: Settings) -> dict[str, Any]:
    """A value for each parameter that the problem does not supply: as given, or its default."""
    supplied = {*_TENSORS, *problem._sizes()}
    settings = {}
    for parameter in parameters_of(function):
        if parameter.name in supplied or parameter.passing == Passing.STREAM:
            continue
        settings[parameter.name] = given.get(parameter.name, parameter.default)
        if settings[parameter.name] is None:
            raise TypeError(
                f"nothing supplies the parameter {parameter.name} of {function.__name__}: give it "
                f"a default, pass {parameter.name}=..., or name it after one of "
                f"{', '.join([*_TENSORS, *problem._sizes()])}"
            )
    return settings


def require_known_settings(entrants: Sequence[Entrant], problem: Problem, given: Settings) -> None:
    """A misspelt setting would otherwise leave every kernel at its default, and say nothing."""
    known = {parameter.name for parameter in parameters_among(entrants)}
    for name in given:
        if name in problem._sizes():
            raise TypeError(f"{name} belongs to the problem: use problem.but({name}=...)")
        if name not in known:
            raise TypeError(f"no kernel here has a parameter {name}")


def arguments_for(
    function: Function, problem: Problem, inputs: Inputs, output: torch.Tensor, given: Settings
) -> dict[str, Any]:
    offered = {**inputs, "y": output, **problem._sizes(), **settings_for(function, problem, given)}
    arguments = {}
    for parameter in parameters_of(function):
        if parameter.passing != Passing.STREAM and parameter.name not in offered:
            raise TypeError(f"{problem.operation} has no {parameter.name} for {function.__name__}")
        arguments[parameter.name] = offered.get(parameter.name)
    return arguments
