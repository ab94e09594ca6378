"""Runs a kernel on poisoned memory, and compares what it wrote with PyTorch in float64."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch

from gpulab.emulator.findings import Finding
from gpulab.emulator.tables import Level
from gpulab.lessons.problem import Inputs, Problem
from gpulab.measure.harness import Kernel, Settings, arguments_for, function_for
from gpulab.runtime.module import Function, program_of, traced_call

_INTEGERS = {2: torch.int16, 4: torch.int32, 8: torch.int64}
_POISON = -3  # As bits, a NaN in every floating-point type, and one that no arithmetic produces.
_GUARD = 1024  # Elements on either side of the output, to catch stray writes on a GPU.
_CHUNK_BYTES = 1 << 24  # float64 copies of a whole workload would not fit on a small GPU.
_MAP_ROWS, _MAP_COLUMNS = 12, 40
_MOST_FINDINGS = 3
_LEAVE_OUTPUTS = ("race", "uninitialized")  # Any other fault stops the call.


@dataclass(frozen=True)
class Comparison:
    largest_difference: float  # Infinite if a value is missing or not finite where it should be.
    complaint: str | None  # None if every output is right.
    findings: tuple[Finding, ...] = ()
    only_findings: bool = False  # Such as a race that happened to give the right values.


def poisoned_output(problem: Problem, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """An output tensor, and the larger allocation that it lies in the middle of."""
    count = math.prod(problem.output_shape)
    bits = torch.full(
        (count + 2 * _GUARD,), _POISON, dtype=_INTEGERS[problem.dtype.itemsize], device=device
    )
    flat = bits[_GUARD:-_GUARD].view(problem.dtype)
    batch, channels, height, width = problem.output_shape
    if problem.channels_last:
        return flat.view(batch, height, width, channels).permute(0, 3, 1, 2), bits
    return flat.view(problem.output_shape), bits


def run_once(kernel: Kernel, problem: Problem, inputs: Inputs, settings: Settings) -> torch.Tensor:
    """The kernel's output, with NaN wherever it wrote nothing."""
    output, _ = poisoned_output(problem, inputs["x"].device)
    function = function_for(kernel, problem)
    function(**arguments_for(function, problem, inputs, output, settings))
    return output


def run_and_compare(
    function: Function, problem: Problem, inputs: Inputs, settings: Settings, *, trace: bool = True
) -> Comparison:
    """The kernel gets copies, so it cannot change what it is compared with.

    On the emulator the call is traced, because a race may well give the right values there.
    A large case is too slow for that, so `trace` can be turned off.
    """
    copies = {name: tensor.clone() for name, tensor in inputs.items()}
    output, allocation = poisoned_output(problem, inputs["x"].device)
    arguments = arguments_for(function, problem, copies, output, settings)
    errors = []
    if output.is_cuda or not trace:
        function(**arguments)
    else:
        traced, _ = traced_call(function, (), arguments, Level.FINDINGS)
        errors = [each for each in traced.findings if not each.is_warning]
    source = program_of(function).source
    complaints = [
        f"{each}\n{source.quote(each.line or 0)}".rstrip() for each in errors[:_MOST_FINDINGS]
    ]
    if any(each.kind not in _LEAVE_OUTPUTS for each in errors):
        return Comparison(math.inf, "\n".join(complaints), tuple(errors))

    complaints += [
        f"the kernel changed its input {name}"
        for name in inputs
        if not torch.equal(_bits(copies[name]), _bits(inputs[name]))
    ]
    del copies
    for side, guard in (("before", allocation[:_GUARD]), ("past", allocation[-_GUARD:])):
        if (guard != _POISON).any():
            complaints.append(
                f"the kernel wrote {side} the {'end' if side == 'past' else 'start'} of y"
            )
    comparison = compare(problem, inputs, output)
    complaints += filter(None, [comparison.complaint])
    only_findings = 0 < len(complaints) == len(errors[:_MOST_FINDINGS])
    complaint = "\n".join(complaints) or None
    return Comparison(comparison.largest_difference, complaint, tuple(errors), only_findings)


def compare(
    problem: Problem, inputs: Inputs, output: torch.Tensor, *, tensor_cores: bool = False
) -> Comparison:
    if output.shape != problem.output_shape:
        return Comparison(
            math.inf, f"y has shape {tuple(output.shape)}, not {problem.output_shape}"
        )
    batch = problem.shape[0]
    images = max(1, _CHUNK_BYTES * batch // problem.bytes)
    largest, wrong_count, unwritten_count, first = 0.0, 0, 0, None
    for start in range(0, batch, images):
        part = slice(start, start + images)
        exact = {name: each.double() for name, each in (inputs | {"x": inputs["x"][part]}).items()}
        expected, actual = problem.pytorch(exact), output[part].double()
        unwritten = _bits(output[part]) == _POISON
        same = ((actual == expected) | (actual.isnan() & expected.isnan())) & ~unwritten
        difference = (
            (actual - expected).abs_().nan_to_num_(math.inf, math.inf).masked_fill_(same, 0)
        )
        tolerance = problem._tolerance(exact, tensor_cores=tensor_cores).nan_to_num(0, 0)
        wrong = difference > tolerance
        largest = max(largest, difference.max().item())
        if wrong.any():
            wrong_count += int(wrong.sum())
            unwritten_count += int(unwritten.sum())
            first = first or _describe_first(start, wrong, unwritten, actual, expected, tolerance)
    if first is None:
        return Comparison(largest, None)
    summary = f"{wrong_count:,} of {output.numel():,} outputs are wrong"
    summary += f" ({unwritten_count:,} never written)" * (unwritten_count > 0)
    summary += f", by up to {largest:.3g}" * math.isfinite(largest)
    return Comparison(largest, f"{summary}.\n{first}")


def _bits(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.view(_INTEGERS[tensor.element_size()])


def _describe_first(
    first_image: int,
    wrong: torch.Tensor,
    unwritten: torch.Tensor,
    actual: torch.Tensor,
    expected: torch.Tensor,
    tolerance: torch.Tensor,
) -> str:
    index = torch.unravel_index(wrong.flatten().byte().argmax(), wrong.shape)
    image, channel, row, column = (int(each) for each in index)
    place = f"y[{first_image + image}, {channel}, {row}, {column}]"
    look_alike = f"{actual[index]:.7g}" == f"{expected[index]:.7g}"
    digits = 17 if look_alike else 7
    found = "was never written" if unwritten[index] else f"is {actual[index]:.{digits}g}"
    lines = [f"The first: {place} {found}, and should be {expected[index]:.{digits}g}."]
    error, allowed = abs(actual[index] - expected[index]), tolerance.expand_as(expected)[index]
    if error.isfinite():
        lines[0] += f" That is {error:.2g} off, where rounding explains {allowed:.1g}."
    top, left = max(0, row - _MAP_ROWS // 2), max(0, column - _MAP_COLUMNS // 2)
    area = (image, channel, slice(top, top + _MAP_ROWS), slice(left, left + _MAP_COLUMNS))
    lines.append(f"That plane from row {top}, column {left} (. right, X wrong, ? never written):")
    states = wrong[area].int() + unwritten[area].int()
    lines += ["  " + " ".join(".X?"[state] for state in cells) for cells in states.tolist()]
    return "\n".join(lines)
