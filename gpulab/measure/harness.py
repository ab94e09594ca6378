"""Connects a host function to a problem, by the names of its parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from gpulab.errors import UnsupportedInput
from gpulab.lessons.problem import Inputs, Problem, dtype_name
from gpulab.runtime.module import Function, Module, functions_of, name_of, parameters_of
from gpulab.runtime.parameters import Passing

Kernel = Module | Function
Settings = Mapping[str, Any]

_TENSORS = ("x", "weight", "y")


def as_list(kernels: Kernel | Sequence[Kernel]) -> list[Kernel]:
    return list(kernels) if isinstance(kernels, list | tuple) else [kernels]  # type: ignore[list-item]


def labels_for(kernels: Sequence[Kernel], reserved: Sequence[str] = ()) -> list[str]:
    """The kernels' names, with a number where one would appear twice."""
    labels: list[str] = []
    for name in map(name_of, kernels):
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


def require_known_settings(kernels: Sequence[Kernel], problem: Problem, given: Settings) -> None:
    """A misspelt setting would otherwise leave every kernel at its default, and say nothing."""
    known = {
        parameter.name
        for kernel in kernels
        for function in functions_of(kernel)
        for parameter in parameters_of(function)
    }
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
