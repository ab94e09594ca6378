"""Finds the mistakes that show only at a large size, without running the emulator at that size."""

from __future__ import annotations

import math

import torch

from gpulab.errors import CompileError, KernelError, UnsupportedInput
from gpulab.lessons.problem import Problem
from gpulab.measure import harness
from gpulab.runtime.module import Function, parameters_of, threads_launched

_MOST_OUTPUTS, _MOST_FLOPS = 2_200_000, 2**25  # About a second on the emulator.
_OUTPUTS_FOR_EACH_THREAD = 64  # More than a thread takes without a loop.


def is_quick_to_emulate(problem: Problem) -> bool:
    elements = max(math.prod(problem.shape), math.prod(problem.output_shape))
    return elements <= _MOST_OUTPUTS and problem.flops <= _MOST_FLOPS


def refused_launch(function: Function, problem: Problem, settings: harness.Settings) -> str | None:
    """Why a GPU would refuse one of the launches for this problem, or None if it would not."""
    try:
        _rehearse(function, problem, settings)
    except KernelError as error:
        if error.kind == "invalid-launch":
            return str(error)
    except (CompileError, UnsupportedInput):
        pass  # The emulator cannot run it, or it launches nothing.
    return None


def case_for_a_fixed_grid(
    function: Function, small: Problem, settings: harness.Settings
) -> Problem | None:
    """If the grid does not grow with the input, a case with far more outputs than threads."""
    one_image = small.but(batch=1)
    outputs_in_image = math.prod(one_image.output_shape)
    largest_batch = min(_MOST_OUTPUTS // outputs_in_image, _MOST_FLOPS // max(one_image.flops, 1))
    if largest_batch < 1:
        return None
    try:
        launches = _rehearse(function, small.but(batch=largest_batch), settings)
        launches_at_double = _rehearse(function, small.but(batch=2 * largest_batch), settings)
    except (KernelError, UnsupportedInput):
        return None
    if not launches or launches != launches_at_double:
        return None
    wanted_batch = _OUTPUTS_FOR_EACH_THREAD * max(launches) // outputs_in_image + 1
    return small.but(batch=min(wanted_batch, largest_batch))


def _rehearse(function: Function, problem: Problem, settings: harness.Settings) -> list[int]:
    placeholder = torch.empty(0)
    inputs = {"x": placeholder, "weight": placeholder}
    arguments = harness.arguments_for(function, problem, inputs, placeholder, settings)
    for parameter in parameters_of(function):
        if parameter.is_pointer:
            arguments[parameter.name] = None
    try:
        return threads_launched(function, arguments)
    except ValueError as error:  # A size does not fit in its parameter's type.
        raise UnsupportedInput(str(error)) from None
