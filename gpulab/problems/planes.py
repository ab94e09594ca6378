"""The problems that only assignments pose."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar, Self

import torch
import torch.nn.functional as F

from gpulab.problems.images import ImageProblem, Shape
from gpulab.problems.problem import Tolerance


@dataclass(frozen=True)
class _OnPlanes(ImageProblem):
    """Treats each plane alone, and has no parameters."""

    _operations_per_output: ClassVar[int]

    def _flops(self) -> int:
        return math.prod(self.output_shape) * self._operations_per_output

    def _cases(self, parameters: Collection[str]) -> list[Self]:
        shapes = [(2, 2, 20, 36), (1, 1, 5, 1), (3, 5, 13, 17), (1, 1, 70, 45)]
        cases = [self.but(shape=shape, values="random") for shape in shapes]
        return [*cases, cases[0].but(values="negative")]


@dataclass(frozen=True)
class TallMax(_OnPlanes):
    """The largest of each five cells down a column."""

    operation = "tall_max"
    _operations_per_output = _ROWS = 5

    def _validate(self) -> None:
        super()._validate()
        if self.shape[2] < self._ROWS:
            raise ValueError(f"the height must be at least {self._ROWS}, not {self.shape[2]}")

    @property
    def output_shape(self) -> Shape:
        batch, channels, height, width = self.shape
        return (batch, channels, height - self._ROWS + 1, width)

    def _reference(self, x: torch.Tensor) -> torch.Tensor:
        return F.max_pool2d(x, (self._ROWS, 1), stride=1)

    def _tolerance(self) -> Tolerance:
        return 0

    def _describe_operation(self) -> str:
        return "max of 5 rows"


@dataclass(frozen=True)
class Blur(_OnPlanes):
    """Blurs each row with the weights 1, 4, 6, 4, 1 over 16, and transposes the plane.

    Beyond the border, a row repeats its last pixel.
    """

    operation = "blur"
    _operations_per_output = 10

    @property
    def output_shape(self) -> Shape:
        batch, channels, height, width = self.shape
        return (batch, channels, width, height)

    def _tolerance(self) -> Tolerance:
        return self._rounding_of_sums

    def _reference(self, x: torch.Tensor) -> torch.Tensor:
        planes = F.pad(x, (2, 2, 0, 0), mode="replicate").flatten(0, 1)[:, None]
        blurred = F.conv2d(planes, x.new_tensor([[[[1, 4, 6, 4, 1]]]]) / 16)
        return blurred.view(x.shape).mT.contiguous()

    def _describe_operation(self) -> str:
        return "blur and transpose"


@dataclass(frozen=True)
class Centre(_OnPlanes):
    """Subtracts from each plane its own mean."""

    operation = "centre"
    _operations_per_output = 2

    def _reference(self, x: torch.Tensor) -> torch.Tensor:
        return x - x.mean(dim=(2, 3), keepdim=True)

    def _tolerance(self) -> Tolerance:
        def for_a_sum_in_any_order(x: torch.Tensor) -> torch.Tensor:
            terms = x.abs() + x.abs().mean(dim=(2, 3), keepdim=True)
            return terms * 64 * torch.finfo(self.dtype).eps

        return for_a_sum_in_any_order

    def _describe_operation(self) -> str:
        return "x - mean"
