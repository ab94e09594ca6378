"""The operators as the last two lessons time them: alone, and in the network beside its rivals."""

from __future__ import annotations

import functools

import torch
from torch import Tensor

from gpulab.errors import UnsupportedInput
from gpulab.lessons import Conv, MaxPool, rung, workloads
from gpulab.lessons.network import POOLS, Weights, linear_layers, pytorch_scores
from gpulab.lessons.problem import Inputs, Problem
from gpulab.measure import harness
from gpulab.measure.harness import Operator
from gpulab.measure.journey import Network
from gpulab.measure.record import Guests
from gpulab.ops import conv_plans, convolution
from gpulab.ops.plan import HOPPER
from gpulab.runtime.gpu import OLDEST_WITH_MMA
from gpulab.runtime.module import program_of, without_waiting
from gpulab.runtime.source import digest

_CONVOLVING, _POOLING = "filled", "templated"
_rung = functools.cache(rung)


def _convolve(problem: Problem, inputs: Inputs) -> Tensor:
    assert isinstance(problem, Conv)
    geometry = (problem.stride, problem.padding, problem.dilation)
    return convolution.conv2d(
        inputs["x"], inputs["weight"], None, *geometry, precision=problem.precision
    )


@functools.cache
def _fingerprint(problem: Problem, pool: tuple[int, ...] = ()) -> str:
    """Of the plan for Hopper, so that a laptop can tell whether a recording is current."""
    if not isinstance(problem, Conv) or problem.dtype not in convolution.DTYPES:
        raise UnsupportedInput("takes only convolutions of float16 or float32")
    x, weight = (
        torch.empty(shape, dtype=problem.dtype, device="meta", memory_format=problem.memory_format)
        for shape in (problem.shape, problem.weight_shape)
    )
    geometry = ((problem.stride,) * 2, (problem.padding,) * 4, (problem.dilation,) * 2)
    options = convolution.Options(*geometry, 1, problem.precision == "half", pool)
    program = conv_plans.choose(convolution.describe(x, weight, None, options), HOPPER).program
    return digest([program.source.fingerprint, *program.flags])


tuned = Operator("gpulab.ops", _convolve, _fingerprint, OLDEST_WITH_MMA)


def _launch(name: str, problem: Problem, inputs: Inputs) -> Tensor:
    function = harness.function_for(_rung(name), problem)
    y = inputs["x"].new_empty(problem.output_shape)
    without_waiting(function, **harness.arguments_for(function, problem, inputs, y, {}))()
    return y


def _on_rungs(x: Tensor, weights: Weights) -> Tensor:
    for layer, (name, window) in zip(workloads.LAYERS, POOLS.items(), strict=True):
        conv = layer.but(batch=len(x))
        x = _launch(_CONVOLVING, conv, {"x": x, "weight": weights[name]}).relu_()
        x = _launch(_POOLING, MaxPool(conv.output_shape, window=window, stride=window), {"x": x})
    return linear_layers(x, weights)


def _fingerprint_of_rungs() -> str:
    return digest(program_of(_rung(name)).source.fingerprint for name in (_CONVOLVING, _POOLING))


def _fused(x: Tensor, weights: Weights) -> Tensor:
    for name, window in POOLS.items():
        x = convolution.conv2d_relu_pool(x, weights[name], pool=window, precision="half")
    return linear_layers(x, weights)


def _fingerprint_of_fused() -> str:
    stages = zip(workloads.LAYERS, POOLS.values(), strict=True)
    return digest(_fingerprint(layer, (window, window)) for layer, window in stages)


NETWORKS = {
    each.name: each
    for each in (
        Network("PyTorch", pytorch_scores, lambda: "PyTorch"),
        Network("lessons", _on_rungs, _fingerprint_of_rungs, OLDEST_WITH_MMA),
        Network("fused", _fused, _fingerprint_of_fused, OLDEST_WITH_MMA),
    )
}
GUESTS = Guests([tuned], list(NETWORKS.values()))
