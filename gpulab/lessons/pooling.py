"""Max and average pooling."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F

from gpulab.lessons.problem import Inputs, Shape
from gpulab.lessons.windows import WindowedProblem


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

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.padding > self.window // 2:
            raise ValueError(
                f"padding must be at most half the window ({self.window // 2}), not {self.padding}"
            )

    @property
    def output_shape(self) -> Shape:
        return (*self.shape[:2], *self._out_size())

    @property
    def flops(self) -> int:
        return math.prod(self.output_shape) * self.window**2

    def _awkward_cases(self, parameters: Collection[str]) -> list[Self]:
        may_vary = not {"channels", "planes"}.isdisjoint(parameters)
        usual, few, odd = (24, 8, 5) if self.channels_last else (4, 2, 5)
        if not may_vary:
            usual = few = odd = self.shape[1]
        room = self._span // 4 * 4  # Keeps widths multiples of 4, for kernels with wide loads.
        first = self.but(shape=(2, usual, 14 + room, 20 + room), values="random")
        cases = [
            first,
            first.but(values="negative"),
            first.but(values="non-finite"),
            first.but(shape=(3, odd, 17 + room, 13 + room)),
            first.but(shape=(1, few, 37 + room, 72 + room)),
            first.but(shape=(1, few, self._span, self._span)),
            *first._other_windows(parameters),
        ]
        return list(dict.fromkeys(cases))


@dataclass(frozen=True)
class MaxPool(_Pool):
    """The largest value under each window, as `torch.nn.functional.max_pool2d` gives it."""

    operation = "max_pool2d"

    def pytorch(self, inputs: Inputs) -> torch.Tensor:
        return F.max_pool2d(inputs["x"], self.window, self.stride, self.padding, self.dilation)

    def _tolerance(self, inputs: Inputs, *, tensor_cores: bool = False) -> torch.Tensor:
        return inputs["x"].new_zeros(())  # A maximum is one of the inputs, so nothing is rounded.

    def _describe_operation(self) -> str:
        return f"max pool {self._describe_window()}"


@dataclass(frozen=True)
class AvgPool(_Pool):
    """The mean under each window. Padding counts as zeros, as it does by default in PyTorch."""

    operation = "avg_pool2d"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dilation != 1:
            raise ValueError("average pooling has no dilation")

    def pytorch(self, inputs: Inputs) -> torch.Tensor:
        return F.avg_pool2d(inputs["x"], self.window, self.stride, self.padding)

    def _describe_operation(self) -> str:
        return f"average pool {self._describe_window()}"
