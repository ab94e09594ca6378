"""The three versions of the network that the last lesson times."""

from __future__ import annotations

import functools
from typing import Any

from torch import Tensor

from gpulab import ops
from gpulab.checking import harness
from gpulab.course import tuned, workloads
from gpulab.course.journey import Network
from gpulab.course.network import POOLS, Weights, linear_layers, pytorch_scores
from gpulab.course.rungs import rung
from gpulab.problems.images import ImageProblem
from gpulab.problems.pooling import MaxPool
from gpulab.runtime.gpu import OLDEST_WITH_MMA
from gpulab.runtime.module import Function, program_of, without_waiting
from gpulab.runtime.source import digest

_CONVOLVING, _POOLING = "filled", "templated"
_rung = functools.cache(rung)


class _Launcher:
    """One of the course's kernels, with its sizes worked out beforehand, as it will be timed."""

    def __init__(self, name: str, problem: ImageProblem) -> None:
        self._function: Function = harness.function_for(_rung(name), problem)
        self._arguments: dict[str, Any] = harness.arguments_for(self._function, problem, {}, {})
        self._shape = problem.output_shape

    def __call__(self, **inputs: Tensor) -> Tensor:
        y = inputs["x"].new_empty(self._shape)
        without_waiting(self._function, **(self._arguments | inputs | {"y": y}))()
        return y


@functools.cache
def _launchers(batch: int) -> list[tuple[_Launcher, _Launcher]]:
    launchers = []
    for layer, window in zip(workloads.LAYERS, POOLS.values(), strict=True):
        convolution = layer.but(batch=batch)
        pooling = MaxPool(convolution.output_shape, window=window, stride=window)
        launchers.append((_Launcher(_CONVOLVING, convolution), _Launcher(_POOLING, pooling)))
    return launchers


def _on_rungs(x: Tensor, weights: Weights) -> Tensor:
    for name, (convolve, pool) in zip(POOLS, _launchers(len(x)), strict=True):
        x = pool(x=convolve(x=x, weight=weights[name]).relu_())
    return linear_layers(x, weights)


def _fingerprint_of_rungs() -> str:
    return digest(program_of(_rung(name)).source.fingerprint for name in (_CONVOLVING, _POOLING))


def _fused(x: Tensor, weights: Weights) -> Tensor:
    for name, window in POOLS.items():
        x = ops.conv2d_relu_pool(x, weights[name], pool=window, precision="half")
    return linear_layers(x, weights)


def _fingerprint_of_fused() -> str:
    stages = zip(workloads.LAYERS, POOLS.values(), strict=True)
    return digest(tuned.fingerprint(layer, window) for layer, window in stages)


NETWORKS = {
    network.name: network
    for network in (
        Network("PyTorch", pytorch_scores, lambda: "PyTorch"),
        Network("lessons", _on_rungs, _fingerprint_of_rungs, OLDEST_WITH_MMA),
        Network("fused", _fused, _fingerprint_of_fused, OLDEST_WITH_MMA),
    )
}
