"""Convolution."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from typing import Self

import torch
import torch.nn.functional as F

from gpulab.lessons.fashion import fashion_images
from gpulab.lessons.problem import Inputs, Shape, require_integer
from gpulab.lessons.windows import WindowedProblem

_FIRST_WINDOW = 7
_IMAGES_AT_ONCE = 1000


@dataclass(frozen=True)
class Conv(WindowedProblem):
    """`maps` filters over all channels, as `torch.nn.functional.conv2d` applies them with no bias.

    `precision="half"` allows a kernel to round its operands to half, as tensor cores need.
    """

    _: KW_ONLY
    maps: int
    precision: str | None = None

    operation = "conv2d"
    _geometries = ((3, 2, 1, 1), (1, 1, 0, 1), (4, 3, 2, 2))

    def __post_init__(self) -> None:
        super().__post_init__()
        require_integer("maps", self.maps, at_least=1)
        if self.precision not in (None, "half"):
            raise ValueError(f'precision must be None or "half", not {self.precision!r}')

    @property
    def output_shape(self) -> Shape:
        return (self.shape[0], self.maps, *self._out_size())

    @property
    def weight_shape(self) -> Shape:
        return (self.maps, self.shape[1], self.window, self.window)

    @property
    def flops(self) -> int:
        return 2 * math.prod(self.output_shape) * math.prod(self.weight_shape[1:])

    @property
    def bytes(self) -> int:
        return super().bytes + math.prod(self.weight_shape) * self.dtype.itemsize

    def inputs(self, device: torch.device | str = "cpu", seed: int = 0) -> Inputs:
        draw = _edge_filters if self.values == "fashion" else _random_filters
        weight = draw(self.weight_shape, seed + 1).to(device, self.dtype)
        laid_out = weight.contiguous(memory_format=self.memory_format)
        return super().inputs(device, seed) | {"weight": laid_out}

    def pytorch(self, inputs: Inputs) -> torch.Tensor:
        return F.conv2d(
            inputs["x"], inputs["weight"], None, self.stride, self.padding, self.dilation
        )

    def _sizes(self) -> dict[str, int]:
        return super()._sizes() | {"maps": self.maps}

    def _sample(self) -> Self:
        return super()._sample().but(channels=self.shape[1])

    def _tolerance(self, inputs: Inputs, *, tensor_cores: bool = False) -> torch.Tensor:
        return super()._tolerance(inputs, tensor_cores=tensor_cores or self.precision == "half")

    def _awkward_cases(self, parameters: Collection[str]) -> list[Self]:
        span = self._span
        first = self.but(batch=2, height=span + 4, width=span + 8, values="random")

        def told(**changes: int) -> dict[str, int]:
            return {name: value for name, value in changes.items() if name in parameters}

        cases = [
            first,
            first.but(batch=1, size=span),
            first.but(batch=1, height=span + 2, width=span + 5, **told(channels=3, maps=19)),
            first.but(batch=1, height=span + 24, width=span + 22, **told(channels=1, maps=3)),
            *first._other_windows(parameters),
        ]
        return list(dict.fromkeys(cases))

    def _describe_operation(self) -> str:
        rounded = ", half operands" * (self.precision == "half")
        return f"convolution to {self.maps} maps, {self._describe_window()}{rounded}"

    def _real_images(self, device: torch.device | str) -> torch.Tensor:
        """Several channels are what a first layer makes of the images: conv, ReLU, max pool."""
        batch, channels, height, width = self.shape
        if channels == 1:
            return super()._real_images(device)
        size = (2 * height + _FIRST_WINDOW - 1, 2 * width + _FIRST_WINDOW - 1)
        filters = _edge_filters((channels, 1, _FIRST_WINDOW, _FIRST_WINDOW), seed=1).to(device)
        # In parts, because the maps are four times as large before they are pooled.
        parts = fashion_images(batch, size, device).split(_IMAGES_AT_ONCE)
        return torch.cat([F.max_pool2d(F.conv2d(part, filters).relu_(), 2) for part in parts])


def _random_filters(shape: Shape, seed: int) -> torch.Tensor:
    """Drawn on the CPU so that every device gets the same, and scaled to keep outputs near 1."""
    noise = torch.randn(shape, generator=torch.Generator().manual_seed(seed))
    return noise / math.sqrt(math.prod(shape[1:]))


def _edge_filters(shape: Shape, seed: int) -> torch.Tensor:
    """With a sum near zero, a filter answers to edges, and no map of an image is all one sign."""
    filters = _random_filters(shape, seed)
    return filters - 0.95 * filters.mean(dim=(2, 3), keepdim=True)
