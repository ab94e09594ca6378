"""The problem that the flags of `gpulab pool` describe."""

from __future__ import annotations

import argparse
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F

from gpulab import ops
from gpulab.measure import live
from gpulab.measure.trials import Trial
from gpulab.ops import arguments
from gpulab.problems.images import ImageProblem, Shape
from gpulab.problems.problem import Tolerance
from gpulab.tables import figure

_MOST_EMULATED_ELEMENTS = 1 << 27


@dataclass(frozen=True, kw_only=True)
class PaddedPool(ImageProblem):
    """Max or average pooling, with its own padding on each of the four sides."""

    window: tuple[int, int]
    stride: tuple[int, int]
    dilation: tuple[int, int]
    pads: tuple[int, ...]  # Left, right, top and bottom.
    is_average: bool
    init: str

    operation = "pool"

    def with_ops(self, x: torch.Tensor) -> torch.Tensor:
        if self.is_average:
            return ops.avg_pool2d(x, self.window, self.stride, self.pads)
        pooled: torch.Tensor = ops.max_pool2d(x, self.window, self.stride, self.pads, self.dilation)
        return pooled

    @property
    def output_shape(self) -> Shape:
        batch, channels, height, width = self.with_ops(torch.empty(self.shape, device="meta")).shape
        return batch, channels, height, width

    def _reference(self, x: torch.Tensor) -> torch.Tensor:
        if self.is_average:
            return F.avg_pool2d(F.pad(x, self.pads), self.window, self.stride)
        padded = F.pad(x, self.pads, value=-math.inf)
        return F.max_pool2d(padded, self.window, self.stride, 0, self.dilation)

    def _images(self, device: torch.device, seed: int) -> torch.Tensor:
        x = super()._images(device, seed)
        if device.type == "meta" or self.init == "normal":
            return x
        generator = torch.Generator(device).manual_seed(seed)
        if self.init == "uniform":
            return x.uniform_(-1, 1, generator=generator)
        if self.init == "integers":
            return x.random_(-5, 6, generator=generator)
        return x.fill_(1)

    def _flops(self) -> int:
        return math.prod(self.output_shape) * math.prod(self.window)

    def _tolerance(self) -> Tolerance:
        return self._rounding_of_sums if self.is_average else 0

    def _cases(self, parameters: Collection[str]) -> list[Self]:
        return [self]

    def _describe_operation(self) -> str:
        return "pooling"


def problem_from(options: argparse.Namespace, device: torch.device) -> PaddedPool:
    shape = (options.batch, options.channels, *arguments.pair("--size", options.size))
    if min(shape) < 1:
        raise ValueError(f"--batch, --channels and --size must be positive, not {shape}")
    if device.type == "cpu" and math.prod(shape) > _MOST_EMULATED_ELEMENTS:
        raise ValueError(
            f"without a GPU the input may have {_MOST_EMULATED_ELEMENTS:,} elements, not "
            f"{math.prod(shape):,}: lower --batch"
        )
    if options.mode == "avg" and set(options.dilation) != {1}:
        raise ValueError("average pooling has no --dilation")
    return PaddedPool(
        shape,
        dtype=getattr(torch, options.dtype),
        channels_last=options.layout == "nhwc",
        window=arguments.pair("--window", options.window),
        stride=arguments.pair("--stride", options.stride),
        dilation=arguments.pair("--dilation", options.dilation),
        pads=tuple(options.pads),
        is_average=options.mode == "avg",
        init=options.init,
    )


def describe_time(problem: PaddedPool) -> str:
    trial = Trial.of("pool", problem.with_ops, problem, {}, "graph")
    (result,) = live.measure(problem, [trial]).results
    if result.timing is None:
        return f"not taken: {result.note}"
    microseconds = result.timing.median
    gigaflops, gigabytes = problem.flops / microseconds / 1e3, problem.bytes / microseconds / 1e3
    return f"{figure(microseconds / 1e3)} ms, {figure(gigaflops)} GFLOP/s, {figure(gigabytes)} GB/s"
