"""The first lesson's problem."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import torch

from gpulab.lessons.problem import Inputs, Problem, Shape


@dataclass(frozen=True)
class Invert(Problem):
    """y = 1 - x: a photographic negative."""

    operation = "invert"

    @property
    def output_shape(self) -> Shape:
        return self.shape

    @property
    def flops(self) -> int:
        return math.prod(self.shape)

    def pytorch(self, inputs: Inputs) -> torch.Tensor:
        return 1 - inputs["x"]

    def _tolerance(self, inputs: Inputs, *, tensor_cores: bool = False) -> torch.Tensor:
        return (1 + inputs["x"].abs()) * torch.finfo(self.dtype).eps

    def _awkward_cases(self, parameters: Collection[str]) -> list[Self]:
        shapes = [(2, 1, 28, 36), (1, 1, 1, 1), (3, 5, 13, 17), (1, 2, 32, 32), (1, 1, 3, 1367)]
        return [self.but(shape=shape, values="random") for shape in shapes]

    def _describe_operation(self) -> str:
        return "1 - x"
