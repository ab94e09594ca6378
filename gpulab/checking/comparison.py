"""Compares outputs with the reference in float64, and describes the first that is wrong."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from gpulab.checking.outputs import is_poison
from gpulab.checking.tolerance import tolerances
from gpulab.emulator.tracing.findings import Finding
from gpulab.problems.problem import Problem
from gpulab.problems.tensors import Tensors, dtype_name

_MAP_ROWS, _MAP_COLUMNS = 12, 40


@dataclass(frozen=True)
class Comparison:
    largest_difference: float  # Infinite if a value is missing or not finite where it should be.
    complaint: str | None  # None if every output is right.
    findings: tuple[Finding, ...] = ()
    only_findings: bool = False  # Such as a race that happened to give the right values.


@dataclass(frozen=True)
class _Part:
    """Some of one output, beside what it should be."""

    name: str
    start: int  # Along the first axis.
    actual: torch.Tensor
    expected: torch.Tensor
    allowed: torch.Tensor
    difference: torch.Tensor
    wrong: torch.Tensor
    unwritten: torch.Tensor


@dataclass
class _Tally:
    largest: float = 0
    wrong: int = 0
    unwritten: int = 0
    first: str = ""


def compare(problem: Problem, inputs: Tensors, outputs: Tensors) -> Comparison:
    if complaint := _misfit(problem, outputs):
        return Comparison(math.inf, complaint)
    tallies = {name: _Tally() for name in problem._blank_outputs()}
    for part in _parts(problem, inputs, outputs):
        tally = tallies[part.name]
        tally.largest = max(tally.largest, float(part.difference.max()))
        if part.wrong.any():
            tally.wrong += int(part.wrong.sum())
            tally.unwritten += int(part.unwritten.sum())
            tally.first = tally.first or _describe_first(part)

    complaints = []
    for name, tally in tallies.items():
        if tally.wrong:
            noun = "outputs" if len(tallies) == 1 else f"elements of {name}"
            summary = f"{tally.wrong:,} of {outputs[name].numel():,} {noun} are wrong"
            if tally.unwritten:
                summary += f" ({tally.unwritten:,} never written)"
            if math.isfinite(tally.largest):
                summary += f", by up to {tally.largest:.3g}"
            complaints.append(f"{summary}.\n{tally.first}")
    largest = max(tally.largest for tally in tallies.values())
    return Comparison(largest, "\n".join(complaints) or None)


def _misfit(problem: Problem, outputs: Tensors) -> str | None:
    """Shapes are never broadcast."""
    for name, blank in problem._blank_outputs().items():
        if name not in outputs:
            return (
                f"there is no output {name}, only {', '.join(outputs)}"
                if outputs
                else f"there is no output {name}"
            )
        output = outputs[name]
        if output.shape != blank.shape:
            return f"{name} has shape {tuple(output.shape)}, not {tuple(blank.shape)}"
        if output.dtype != blank.dtype and (
            output.is_floating_point() or blank.is_floating_point()
        ):
            return f"{name} is {dtype_name(output.dtype)}, not {dtype_name(blank.dtype)}"
    return None


def _parts(problem: Problem, inputs: Tensors, outputs: Tensors) -> Iterator[_Part]:
    for rows, some_inputs in problem._parts(inputs):
        exact = {
            name: x.double() if x.is_floating_point() else x for name, x in some_inputs.items()
        }
        answers = problem._answers(exact)
        some_outputs = {}
        for name in problem._blank_outputs():
            some_outputs[name] = outputs[name] if rows is None else outputs[name][rows]
            _require_steady_shape(problem, name, answers, some_outputs[name])
        expected = {name: _widened(answers[name], like=y) for name, y in some_outputs.items()}
        allowed = tolerances(problem, exact, expected)
        # Where rounding tips a comparison, such as at a bin's edge, PyTorch's side is right too.
        has_default = problem._definition.tolerance is None
        rounded = problem._answers(some_inputs) if has_default else {}
        start = 0 if rows is None else rows.start
        for name, output in some_outputs.items():
            yield _compare_part(
                name, start, output, expected[name], allowed[name], rounded.get(name)
            )


def _require_steady_shape(
    problem: Problem, name: str, answers: Tensors, output: torch.Tensor
) -> None:
    if name not in answers or answers[name].shape != output.shape:
        found = f"shape {tuple(answers[name].shape)}" if name in answers else "none"
        raise ValueError(
            f"the reference of {problem} should give a {name} of shape {tuple(output.shape)}, but "
            f"gives {found}. An output's shape may depend on the sizes, and not on the values"
        )


def _widened(tensor: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    return tensor.detach().to(
        like.device, torch.float64 if like.is_floating_point() else torch.int64
    )


def _compare_part(
    name: str,
    start: int,
    output: torch.Tensor,
    expected: torch.Tensor,
    allowed: torch.Tensor,
    rounded: torch.Tensor | None,
) -> _Part:
    # A bool's poison is true, so it has to be read as a byte.
    actual = _widened(output.view(torch.uint8) if output.dtype == torch.bool else output, output)
    unwritten = is_poison(output)
    same = actual == expected
    if output.is_floating_point():
        same |= actual.isnan() & expected.isnan() & ~unwritten
        same |= output.isinf() & (output == expected.to(output.dtype))  # It overflows the type.
    difference = (actual - expected).abs().double().nan_to_num(math.inf, math.inf)
    difference = difference.masked_fill(same, 0)
    wrong = difference > allowed
    if rounded is not None:
        wrong &= actual != _widened(rounded, output)
    unwritten &= wrong  # An integer may rightly equal the poison.
    difference = difference.masked_fill(unwritten, math.inf)
    allowed = allowed.expand_as(expected)
    return _Part(name, start, actual, expected, allowed, difference, wrong, unwritten)


def _describe_first(part: _Part) -> str:
    first = int(part.wrong.flatten().byte().argmax())
    index = tuple(map(int, torch.unravel_index(torch.tensor(first), part.wrong.shape)))
    place = part.name
    if index:
        place += str([part.start + index[0], *index[1:]])
    actual, expected = part.actual[index].item(), part.expected[index].item()
    look_alike = f"{actual:.7g}" == f"{expected:.7g}"
    style = "d" if isinstance(actual, int) else ".17g" if look_alike else ".7g"
    found = "was never written" if part.unwritten[index] else f"is {actual:{style}}"
    sentence = f"The first: {place} {found}, and should be {expected:{style}}."
    if isinstance(actual, float) and math.isfinite(error := abs(actual - expected)):
        sentence += f" That is {error:.2g} off, where rounding explains {part.allowed[index]:.1g}."
    return "\n".join([sentence, *_map_around(part, index)])


def _map_around(part: _Part, index: tuple[int, ...]) -> list[str]:
    """A picture of the last two axes near an element."""
    if not index:
        return []
    left = max(0, index[-1] - _MAP_COLUMNS // 2)
    columns = slice(left, left + _MAP_COLUMNS)
    area: tuple[int | slice | None, ...]
    if len(index) == 1:
        heading, area = f"From element {left}", (None, columns)
    else:
        top = max(0, index[-2] - _MAP_ROWS // 2)
        subject = "That plane from" if len(index) > 2 else "From"
        heading = f"{subject} row {top}, column {left}"
        area = (*index[:-2], slice(top, top + _MAP_ROWS), columns)
    states = part.wrong[area].int() + part.unwritten[area].int()
    rows = ["  " + " ".join(".X?"[state] for state in row) for row in states.tolist()]
    return [f"{heading} (. right, X wrong, ? never written):", *rows]
