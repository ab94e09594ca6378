"""How far an output may lie from the float64 answer."""

from __future__ import annotations

import math
from collections.abc import Mapping

import torch

from gpulab.problems import by_name
from gpulab.problems.problem import Problem
from gpulab.problems.tensors import Tensors

_ROUNDINGS = 32  # For a formula of some length, with fast exponentials in it.
_MOST_FOR_SUMS = 3e-4  # However long a sum is, an error of one part in a thousand has to show.
_NUDGE = 2.0**-30  # Far below float32's rounding, and far above float64's.
_NUDGES = 3
_JUMP = 2.0**18  # A response this many times an output's size is a step, and no slope.
_SAMPLE = 4096


def tolerances(problem: Problem, exact_inputs: Tensors, expected: Tensors) -> Tensors:
    """The largest allowed error for each element of each output. All tensors are in float64."""
    given = problem._definition.tolerance
    if callable(given):
        offered = {**problem.sizes, **expected, **exact_inputs}
        return _as_tensors(by_name.call(given, offered, "the tolerance"), expected)

    rounded = [name for name, output in expected.items() if output.is_floating_point()]
    allowed = {name: torch.zeros((), device=output.device) for name, output in expected.items()}
    if given == 0 or not rounded:
        return allowed
    responses = _responses(problem, exact_inputs, {name: expected[name] for name in rounded})
    for name in rounded:
        dtype = problem._blank_outputs()[name].dtype
        share = given or _share(dtype, _terms_in_a_sum(problem, exact_inputs, name))
        size = expected[name].abs().nan_to_num(0, 0) + responses[name]
        # An output near zero may be a difference of terms of the usual size.
        allowed[name] = share * (size + _typical(size)) + _underflow(dtype)
    return allowed


def _as_tensors(answer: object, expected: Tensors) -> Tensors:
    """A user's tolerance is a number or a tensor, or a dict with one for each output."""
    allowed = {}
    for name, output in expected.items():
        amount = answer.get(name) if isinstance(answer, Mapping) else answer
        try:
            tensor = torch.as_tensor(amount, dtype=torch.float64, device=output.device)
            allowed[name] = tensor.expand_as(output).nan_to_num(0, 0).abs()
        except (TypeError, RuntimeError) as error:
            raise ValueError(
                f"the tolerance must give a number or a tensor that fits {name}: {error}"
            ) from None
    return allowed


def _share(dtype: torch.dtype, terms: int) -> float:
    """The allowed error, as a share of an output's size.

    A sum's roundings partly cancel, so their total grows with the root of its length. 16-bit
    results are expected to be summed in float.
    """
    working = torch.finfo(torch.float64 if dtype == torch.float64 else torch.float32)
    share = min(working.eps * (_ROUNDINGS + 2 * math.sqrt(terms)), _MOST_FOR_SUMS)
    if dtype.itemsize < 4:
        share += torch.finfo(dtype).eps
    return float(share)


def _underflow(dtype: torch.dtype) -> float:
    limits = torch.finfo(dtype)
    if dtype == torch.float16:
        return float(limits.smallest_normal * limits.eps)
    return float(limits.smallest_normal / limits.eps)  # A factor may underflow before the result.


def _responses(problem: Problem, inputs: Tensors, expected: Tensors) -> Tensors:
    """How far each output moves when every input is off by a small share, over that share.

    This is the size of the terms that an output is made of, however much they cancel.
    """
    squares = {name: torch.zeros_like(output) for name, output in expected.items()}
    generator = torch.Generator(next(iter(expected.values())).device).manual_seed(0)
    for _ in range(_NUDGES):
        nudged = problem._answers({name: _nudge(x, generator) for name, x in inputs.items()})
        for name, output in expected.items():
            if nudged[name].shape == output.shape:
                response = ((nudged[name] - output) / _NUDGE).abs_().nan_to_num_(0, 0)
                size = output.abs().nan_to_num_(0, 0)
                response[response > _JUMP * (size + max(_typical(size), 1))] = 0
                squares[name] += response.square_()
    return {name: (total / _NUDGES).sqrt_() for name, total in squares.items()}


def _nudge(x: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    if not x.is_floating_point():
        return x
    noise = torch.randn(x.shape, generator=generator, device=x.device, dtype=x.dtype)
    return x + x * noise * _NUDGE


def _typical(sizes: torch.Tensor) -> float:
    """The median of those that are not zero, from a sample."""
    flat = sizes.flatten()
    sample = flat[:: len(flat) // _SAMPLE | 1]
    sample = sample[sample > 0]
    return float(sample.median()) if len(sample) else 0.0


def _terms_in_a_sum(problem: Problem, inputs: Tensors, output_name: str) -> int:
    """How many inputs one output depends on, by its gradient. Without one, perhaps all."""
    most = max((x.numel() for x in inputs.values()), default=1)
    floats = {name: x.detach() for name, x in inputs.items() if x.is_floating_point()}
    try:
        with torch.enable_grad():
            leaves = [x.requires_grad_() for x in floats.values()]
            output = problem._answers(inputs | floats)[output_name].flatten()
            counts = []
            for index in (0, len(output) // 2, -1):  # A running sum is longest at one end.
                gradients = torch.autograd.grad(
                    output[index], leaves, retain_graph=True, allow_unused=True
                )
                counts.append(sum(int(g.count_nonzero()) for g in gradients if g is not None))
    except torch.OutOfMemoryError:
        raise
    except (RuntimeError, ValueError):
        return most
    return max(counts) or most
