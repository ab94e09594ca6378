"""Max and average pooling."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F

from gpulab.problems.images import Shape
from gpulab.problems.problem import Tolerance
from gpulab.problems.windows import WindowedProblem, pair


@dataclass(frozen=True)
class _Pool(WindowedProblem):
    _geometries = (
        (2, 2, 0, 1),
        (3, 2, 1, 1),
        (2, 3, 1, 3),
        (4, 1, 1, 1),
        (5, 2, 2, 2),
        (1, 1, 0, 1),
    )

    @property
    def output_shape(self) -> Shape:
        return (*self.shape[:2], *self._out_size())

    def _validate(self) -> None:
        super()._validate()
        for padding, window in zip(pair(self.padding), pair(self.window), strict=True):
            if padding > window // 2:
                raise ValueError(
                    f"padding must be at most half the window ({window // 2}), not {padding}"
                )

    def _flops(self) -> int:
        return math.prod(self.output_shape) * math.prod(pair(self.window))

    def _cases(self, parameters: Collection[str]) -> list[Self]:
        usual, few, odd = (24, 8, 5) if self.channels_last else (4, 2, 5)
        if "channels" not in parameters and "planes" not in parameters:
            usual = few = odd = self.shape[1]
        room = max(self._span) // 4 * 4  # Keeps widths multiples of 4, for kernels with wide loads.
        first = self.but(shape=(2, usual, 14 + room, 20 + room), values="random")
        cases = [
            first,
            first.but(values="negative"),
            first.but(values="non-finite"),
            first.but(shape=(3, odd, 17 + room, 13 + room)),
            first.but(shape=(1, few, 37 + room, 72 + room)),
            first.but(shape=(1, few, *self._span)),
            *first._other_windows(parameters),
        ]
        return list(dict.fromkeys(cases))


@dataclass(frozen=True)
class MaxPool(_Pool):
    """The largest value under each window, as `torch.nn.functional.max_pool2d` gives it."""

    operation = "max_pool2d"

    def _reference(self, x: torch.Tensor) -> torch.Tensor:
        return F.max_pool2d(x, self.window, self.stride, self.padding, self.dilation)

    def _tolerance(self) -> Tolerance:
        return 0  # A maximum is one of the inputs, so nothing is rounded.

    def _describe_operation(self) -> str:
        return f"max pool {self._describe_window()}"


@dataclass(frozen=True)
class AvgPool(_Pool):
    """The mean under each window. Padding counts as zeros, as it does by default in PyTorch."""

    operation = "avg_pool2d"

    def _validate(self) -> None:
        super()._validate()
        if self.dilation != 1:
            raise ValueError("average pooling has no dilation")

    def _reference(self, x: torch.Tensor) -> torch.Tensor:
        return F.avg_pool2d(x, self.window, self.stride, self.padding)

    def _tolerance(self) -> Tolerance:
        return self._rounding_of_sums

    def _describe_operation(self) -> str:
        return f"average pool {self._describe_window()}"
