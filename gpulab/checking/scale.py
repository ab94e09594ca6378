"""What the emulator can afford, and how to find mistakes that show only at a larger size."""

from __future__ import annotations

import math

import torch

from gpulab.checking import candidates, harness
from gpulab.errors import CompileError, KernelError, UnsupportedInput
from gpulab.problems.problem import Problem
from gpulab.runtime.module import Function, parameters_of, threads_launched

# Elements in the largest tensor, and FLOPs.
_QUICK_TO_TRACE = (2**17, 2**22)
_QUICK_TO_RUN = (2_200_000, 2**25)  # About a second.
AT_ALL = (2**24, 2**28)

_THREADS_TO_TRACE = 2**17
_ELEMENTS_FOR_EACH_THREAD = 64  # More than a thread takes without a loop.
_ELEMENTS_TO_FILL_A_GPU = 2**23
_MOST_PLANES = 65_535


def can_be_emulated(problem: Problem) -> bool:
    most_elements, most_flops = AT_ALL
    inputs = problem._blank_inputs().values()
    return all(blank.numel() <= most_elements for blank in inputs) and problem.flops <= most_flops


def is_quick_to_emulate(problem: Problem) -> bool:
    return _is_within(problem, _QUICK_TO_RUN)


def is_quick_to_trace(function: Function, case: Problem, settings: harness.Settings) -> bool:
    if not _is_within(case, _QUICK_TO_TRACE):
        return False
    try:
        return sum(_rehearse(function, case, settings)) <= _THREADS_TO_TRACE
    except (KernelError, UnsupportedInput):
        return True  # The trace will say the same, and more.


def _is_within(problem: Problem, limits: tuple[int, int]) -> bool:
    most_elements, most_flops = limits
    return problem._elements() <= most_elements and problem.flops <= most_flops


def objection_at_full_size(
    function: Function, problem: Problem, settings: harness.Settings
) -> KernelError | UnsupportedInput | None:
    """The host function's refusal of this very problem, or a GPU's refusal of its launch."""
    try:
        _rehearse(function, problem, settings)
    except UnsupportedInput as refusal:
        return refusal
    except KernelError as error:
        if error.kind == "invalid-launch":
            return error
    except CompileError:
        pass  # Only the GPU can run it.
    return None


def case_for_a_fixed_grid(
    function: Function, small: Problem, settings: harness.Settings
) -> Problem | None:
    """If the grid does not grow with the input, a case with far more outputs than threads."""
    told = candidates.names_told(function, small)
    name = small._batch_name(told)
    if name is None:
        return None
    try:
        largest = _grown(small, name, *_QUICK_TO_RUN)
        doubled = {size: 2 * largest.sizes[size] for size in largest._sizes_in_inputs(told)}
        launches = _rehearse(function, largest, settings)
        if not launches or launches != _rehearse(function, largest.but(**doubled), settings):
            return None
        elements = min(_ELEMENTS_FOR_EACH_THREAD * max(launches), _QUICK_TO_RUN[0])
        return _grown(small, name, elements, _QUICK_TO_RUN[1])
    except (KernelError, ValueError):
        return None


def case_to_fill_a_gpu(small: Problem, told: set[str]) -> Problem | None:
    """Only a full GPU takes a grid-stride loop round twice, or gives a race its chance."""
    name = small._batch_name(told)
    if name is None:
        return None
    try:
        case = _grown(small, name, _ELEMENTS_TO_FILL_A_GPU, math.inf)
        if all(blank.dim() < 2 for blank in small._blank_inputs().values()):
            return case
        # It is common to give planes or rows a grid's y or z, and the problem may never need more.
        planes_in_each = small.sizes.get("planes", small.sizes[name]) // small.sizes[name]
        return case.but(**{name: min(case.sizes[name], _MOST_PLANES // planes_in_each or 1)})
    except ValueError:
        return None


def _grown(small: Problem, name: str, most_elements: int, most_flops: float) -> Problem:
    """The case with one size raised as far as those limits allow."""
    size = small.sizes[name]
    doubled = small.but(**{name: 2 * size})
    factors = []
    for limit, before, after in (
        (most_elements, small._elements(), doubled._elements()),
        (most_flops, max(small.flops, 1), max(doubled.flops, 1)),
    ):
        power = max(1, math.log2(after / before))  # 2 for the side of a square, say.
        factors.append((limit / before) ** (1 / power))
    return small.but(**{name: int(size * max(1, min(factors)))})


def _rehearse(function: Function, problem: Problem, settings: harness.Settings) -> list[int]:
    blanks: dict[str, torch.Tensor] = problem._blank_inputs() | problem._blank_outputs()
    arguments = harness.arguments_for(function, problem, blanks, settings)
    for parameter in parameters_of(function):
        if parameter.is_pointer:
            arguments[parameter.name] = None
    try:
        return threads_launched(function, arguments)
    except ValueError as error:  # Also a size that does not fit in its parameter's type.
        raise UnsupportedInput(str(error)) from None
