"""The first lesson's problem."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import torch

from gpulab.problems.images import ImageProblem


@dataclass(frozen=True)
class Invert(ImageProblem):
    """y = 1 - x: a photographic negative."""

    operation = "invert"

    def _reference(self, x: torch.Tensor) -> torch.Tensor:
        return 1 - x

    def _flops(self) -> int:
        return math.prod(self.shape)

    def _cases(self, parameters: Collection[str]) -> list[Self]:
        shapes = [(2, 1, 28, 36), (1, 1, 1, 1), (3, 5, 13, 17), (1, 2, 32, 32), (1, 1, 3, 1367)]
        return [self.but(shape=shape, values="random") for shape in shapes]

    def _describe_operation(self) -> str:
        if type(self).pytorch is not Invert.pytorch:  # A subclass computes something else.
            return type(self).__name__
        return "1 - x"
