"""Connects a host function to a problem, by the names of its parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import torch

from gpulab.errors import UnsupportedInput
from gpulab.problems.problem import Problem
from gpulab.problems.tensors import Tensors, dtype_name
from gpulab.runtime.module import (
    Function,
    Module,
    functions_of,
    is_extension,
    name_of,
    parameters_of,
    with_parameter_names,
)
from gpulab.runtime.parameters import Parameter, Passing

Kernel = Module | Function
Settings = Mapping[str, Any]
Item = TypeVar("Item")


def as_list(given: Item | Sequence[Item]) -> list[Item]:
    return list(given) if isinstance(given, list | tuple) else [given]  # type: ignore[list-item]


def require_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        raise TypeError(
            "expected a problem, such as a gpulab.Problem or a gpulab.lessons.MaxPool, not "
            f"{type(problem).__name__}"
        )


def function_for(kernel: Kernel, problem: Problem) -> Function:
    """Of a module's functions, the one named after the problem that takes its tensors' types."""
    operation, functions = problem._definition.name, functions_of(kernel)
    if len(functions) != 1:
        named = [function for function in functions if function.__name__.startswith(operation)]
        # An extension often has just `forward` and `backward`.
        functions = named or [function for function in functions if function.__name__ == "forward"]
    if not functions:
        raise TypeError(
            f"{name_of(kernel)} has no host function whose name begins with {operation}"
        )
    if is_extension(kernel):
        return _with_tensors_named(functions[0], problem)
    mismatches = [_type_mismatch(function, problem) for function in functions]
    if None in mismatches:
        return functions[mismatches.index(None)]
    raise UnsupportedInput(f"{name_of(kernel)} {mismatches[0]}")


def _with_tensors_named(function: Function, problem: Problem) -> Function:
    """Tensors that the problem has no name for take its inputs in order, and then its outputs."""
    parameters, inputs = parameters_of(function), problem._blank_inputs()
    names = [parameter.name for parameter in parameters]
    spare = [p.name for p in parameters if p.takes_tensor and p.name not in inputs]
    unclaimed = [name for name in inputs if name not in names]
    if len(spare) > len(unclaimed):
        outputs = problem._blank_outputs()
        required = {parameter.name for parameter in parameters if not parameter.has_default}
        unclaimed += [name for name in outputs if name not in (*names, *inputs)]
        spare = [name for name in spare if name not in outputs and name in required]
    renamed = dict(zip(spare, unclaimed, strict=False))
    return with_parameter_names(function, [renamed.get(name, name) for name in names])


def _type_mismatch(function: Function, problem: Problem) -> str | None:
    blanks = blank_outputs(function, problem) | problem._blank_inputs()
    for parameter in parameters_of(function):
        blank = blanks.get(parameter.name)
        if blank is None or not parameter.is_pointer or parameter.dtype is None:
            continue
        if parameter.dtype != blank.dtype:
            return (
                f"has no version for {dtype_name(blank.dtype)}, which the problem's "
                f"{parameter.name} is ({function.__name__} takes {dtype_name(parameter.dtype)})"
            )
    return None


def blank_outputs(function: Function, problem: Problem) -> Tensors:
    """The outputs' shapes and types. PyTorch counts in int64, where any integer type will do."""
    blanks = problem._blank_outputs()
    if is_extension(function):  # It returns those that it does not take.
        taken = {parameter.name for parameter in parameters_of(function)}
        return {name: blank for name, blank in blanks.items() if name in taken}
    for parameter in parameters_of(function):
        blank = blanks.get(parameter.name)
        if blank is None or parameter.dtype is None or not parameter.is_pointer:
            continue
        if not (blank.is_floating_point() or parameter.dtype.is_floating_point):
            blanks[parameter.name] = blank.to(parameter.dtype)
    return blanks


def outputs_of(problem: Problem, written: Tensors, result: object) -> Tensors:
    """The outputs that a call wrote. Those that an extension returned are taken in order."""
    returned = result if isinstance(result, list | tuple) else [result]
    tensors = [value for value in returned if isinstance(value, torch.Tensor)]
    names = list(problem._blank_outputs())
    if len(tensors) < len(names):
        names = [name for name in names if name not in written]
    return written | dict(zip(names, tensors, strict=False))


def names_offered(problem: Problem) -> list[str]:
    """All that the problem can pass to a function."""
    tensors = problem._blank_inputs() | problem._blank_outputs()
    return [*tensors, *problem.sizes]


def settings_for(function: Function, problem: Problem, given: Settings) -> dict[str, Any]:
    """A value for each parameter that the problem does not supply: as given, or its default."""
    offered, yielding = names_offered(problem), problem._sizes_that_yield()
    settings = {}
    for parameter in parameters_of(function):
        value = given.get(parameter.name, parameter.default)
        is_own = parameter.name in yielding and value is not None
        if parameter.passing == Passing.STREAM or (parameter.name in offered and not is_own):
            continue
        if value is None and not parameter.has_default:
            known = [name for name in offered if name not in yielding]
            raise TypeError(_explain_unsupplied(function, parameter, known))
        settings[parameter.name] = value
    return settings


def _explain_unsupplied(function: Function, parameter: Parameter, known: Sequence[str]) -> str:
    remedy = f"name it after one of {', '.join(known)}"
    if not parameter.takes_tensor:
        remedy = f"give it a default, pass {parameter.name}=..., or {remedy}"
    return f"nothing supplies the parameter {parameter.name} of {function.__name__}: {remedy}"


def arguments_for(
    function: Function, problem: Problem, tensors: Tensors, given: Settings
) -> dict[str, Any]:
    """`tensors` are the inputs and the outputs."""
    offered = {**tensors, **problem.sizes, **settings_for(function, problem, given)}
    arguments = {}
    for parameter in parameters_of(function):
        value = offered.get(parameter.name)
        if isinstance(value, torch.Tensor) and value.dim() == 0 and not parameter.takes_tensor:
            value = 1 if value.is_meta else value.item()  # An input of shape () may go by value.
        arguments[parameter.name] = value
    return arguments
