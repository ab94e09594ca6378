"""What can be checked and timed: compiled CUDA, and any Python function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from gpulab.checking import harness
from gpulab.checking.harness import Kernel, Settings
from gpulab.problems import by_name
from gpulab.problems.problem import Problem
from gpulab.problems.tensors import Tensors, named_outputs
from gpulab.runtime import gpu, module
from gpulab.runtime.module import Function, Module, default_device, functions_of, parameters_of


@dataclass(frozen=True)
class Operator:
    """A Python function that takes a whole problem, and whose time can be recorded."""

    name: str
    run: Callable[[Problem, Tensors], Any] = field(repr=False)
    # Of the code that `run` launches. Raises UnsupportedInput for a problem that it cannot take.
    fingerprint: Callable[[Problem], str] = field(repr=False)
    oldest_architecture: int = 0  # Given as in sm_75.


Candidate = Kernel | Operator | Callable[..., Any]


class PythonFailure(RuntimeError):
    """A user's Python function raised an exception, or gave something that is no answer."""


@dataclass(frozen=True)
class PythonCall:
    """A Python function, ready for one problem. It returns its outputs, or writes those it gets."""

    run: Callable[[Tensors], Tensors]  # Takes the inputs, and the outputs that it writes.
    writes: tuple[str, ...] = ()


Runnable = Function | PythonCall


def kernels_among(candidates: Sequence[Candidate]) -> list[Kernel]:
    return [candidate for candidate in candidates if isinstance(candidate, Module | Function)]


def name_of(candidate: Candidate) -> str:
    if isinstance(candidate, Module | Function):
        return module.name_of(candidate)
    if isinstance(candidate, Operator):
        return candidate.name
    if not callable(candidate):
        raise TypeError(
            "expected what gpulab.compile returns or a Python function, not "
            f"{type(candidate).__name__}"
        )
    function = getattr(candidate, "func", candidate)  # Looks inside a functools.partial.
    return str(getattr(function, "__name__", type(function).__name__))


def labels_for(candidates: Sequence[Candidate], reserved: Sequence[str] = ()) -> list[str]:
    """Their names, with a number where one would appear twice."""
    labels: list[str] = []
    for name in map(name_of, candidates):
        label, number = name, 1
        while label in labels or label in reserved:
            number += 1
            label = f"{name} ({number})"
        labels.append(label)
    return labels


def defaults_of(candidate: Candidate) -> dict[str, Any]:
    """Each of its parameters by name, with its default or None."""
    name_of(candidate)  # Refuses what is no candidate at all.
    if isinstance(candidate, Operator):
        return {}
    if isinstance(candidate, Module | Function):
        return {
            parameter.name: parameter.default
            for function in functions_of(candidate)
            for parameter in parameters_of(function)
        }
    return {
        name: None if parameter.default is parameter.empty else parameter.default
        for name, parameter in (by_name.parameters_of(candidate) or {}).items()
    }


def names_told(candidate: Candidate, problem: Problem) -> set[str]:
    """The problem's names that it learns of. An extension's tensors tell it their shapes."""
    told = set(defaults_of(candidate))
    if isinstance(candidate, Module | Function) and module.is_extension(candidate):
        told.update(problem._sizes_in_inputs())
    return told


def require_known_settings(
    candidates: Sequence[Candidate], problem: Problem, given: Settings
) -> None:
    """A misspelt setting would otherwise leave every kernel at its default, and say nothing."""
    known = {name for candidate in candidates for name in defaults_of(candidate)}
    for name in given:
        if name in problem.sizes and name not in problem._sizes_that_yield():
            raise TypeError(f"{name} belongs to the problem: use problem.but({name}=...)")
        if name not in known:
            raise TypeError(f"no kernel here has a parameter {name}")


def runs_on_gpu(candidates: Sequence[Candidate]) -> bool:
    """Whether this machine has a GPU for every one of them. One figure never mixes GPUs."""
    if default_device(*kernels_among(candidates)).type == "cpu":
        return False
    operators = [candidate for candidate in candidates if isinstance(candidate, Operator)]
    return all(gpu.architecture() >= operator.oldest_architecture for operator in operators)


def runnable_for(candidate: Candidate, problem: Problem, settings: Settings) -> Runnable:
    if isinstance(candidate, Module | Function):
        return harness.function_for(candidate, problem)
    if isinstance(candidate, Operator):
        name = candidate.name
        return PythonCall(lambda inputs: named_outputs(candidate.run(problem, inputs), name))
    return _python_call(candidate, problem, settings)


def _python_call(function: Callable[..., Any], problem: Problem, settings: Settings) -> PythonCall:
    name, inputs, outputs = name_of(function), problem._blank_inputs(), problem._blank_outputs()
    numbers = {**problem.sizes, **settings}
    taken = by_name.names_taken(function, [*inputs, *outputs, *numbers], name)
    by_position = by_name.parameters_of(function) is None
    given = {key: numbers[key] for key in taken if key in numbers}
    tensor_names = [key for key in taken if key not in numbers]
    writes = tuple(key for key in tensor_names if key in outputs and key not in inputs)

    def run(tensors: Tensors) -> Tensors:
        try:
            if by_position:
                answer = function(*(tensors[key] for key in inputs))
            else:
                answer = function(**given, **{key: tensors[key] for key in tensor_names})
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            raise PythonFailure(f"{name} raised {type(error).__name__}: {error}") from error
        written = {key: tensors[key] for key in tensor_names if key in outputs}
        if writes or (written and not isinstance(answer, torch.Tensor | dict)):
            return written
        try:
            return named_outputs(answer, name)
        except TypeError as error:
            raise PythonFailure(str(error)) from None

    return PythonCall(run, writes)
