"""The problems that only assignments pose."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar, Self

import torch
import torch.nn.functional as F

from gpulab.lessons.problem import Inputs, Problem, Shape


@dataclass(frozen=True)
class _OnPlanes(Problem):
    """Treats each plane alone, and has no parameters."""

    _operations_per_output: ClassVar[int]

    @property
    def flops(self) -> int:
        return math.prod(self.output_shape) * self._operations_per_output

    def _awkward_cases(self, parameters: Collection[str]) -> list[Self]:
        shapes = [(2, 2, 20, 36), (1, 1, 5, 1), (3, 5, 13, 17), (1, 1, 70, 45)]
        cases = [self.but(shape=shape, values="random") for shape in shapes]
        return [*cases, cases[0].but(values="negative")]


@dataclass(frozen=True)
class TallMax(_OnPlanes):
    """The largest of each five cells down a column."""

    operation = "tall_max"
    _operations_per_output = _ROWS = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.shape[2] < self._ROWS:
            raise ValueError(f"the height must be at least {self._ROWS}, not {self.shape[2]}")

    @property
    def output_shape(self) -> Shape:
        batch, channels, height, width = self.shape
        return (batch, channels, height - self._ROWS + 1, width)

    def pytorch(self, inputs: Inputs) -> torch.Tensor:
        return F.max_pool2d(inputs["x"], (self._ROWS, 1), stride=1)

    def _tolerance(self, inputs: Inputs, *, tensor_cores: bool = False) -> torch.Tensor:
        return inputs["x"].new_zeros(())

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

    def pytorch(self, inputs: Inputs) -> torch.Tensor:
        x = inputs["x"]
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

    @property
    def output_shape(self) -> Shape:
        return self.shape

    def pytorch(self, inputs: Inputs) -> torch.Tensor:
        return inputs["x"] - inputs["x"].mean(dim=(2, 3), keepdim=True)

    def _tolerance(self, inputs: Inputs, *, tensor_cores: bool = False) -> torch.Tensor:
        sizes = inputs["x"].abs()  # The allowance is wide enough for a sum in any order.
        return (sizes + sizes.mean(dim=(2, 3), keepdim=True)) * 64 * torch.finfo(self.dtype).eps

    def _describe_operation(self) -> str:
        return "x - mean"
