"""Convolution."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from typing import Self

import torch
import torch.nn.functional as F

from gpulab.problems.fashion import fashion_images
from gpulab.problems.images import Shape
from gpulab.problems.problem import Tolerance
from gpulab.problems.tensors import InputSpec, require_integer
from gpulab.problems.windows import WindowedProblem, pair

_FIRST_WINDOW = 7
_IMAGES_AT_ONCE = 1000


@dataclass(frozen=True)
class Conv(WindowedProblem):
    """`maps` filters, as `torch.nn.functional.conv2d` applies them with no bias.

    With `groups`, each filter sees only its own group's share of the channels.
    `precision="half"` allows a kernel to round its operands to half, as tensor cores need.
    """

    _: KW_ONLY
    maps: int
    precision: str | None = None
    groups: int = 1

    operation = "conv2d"
    _geometries = ((3, 2, 1, 1), (1, 1, 0, 1), (4, 3, 2, 2))

    @property
    def output_shape(self) -> Shape:
        return (self.shape[0], self.maps, *self._out_size())

    @property
    def weight_shape(self) -> Shape:
        return (self.maps, self.shape[1] // self.groups, *pair(self.window))

    def _validate(self) -> None:
        super()._validate()
        require_integer("maps", self.maps, at_least=1)
        require_integer("groups", self.groups, at_least=1)
        if self.maps % self.groups or self.shape[1] % self.groups:
            raise ValueError(
                f"groups must divide the {self.shape[1]} channels and the {self.maps} maps, "
                f"and {self.groups} does not"
            )
        if self.precision not in (None, "half"):
            raise ValueError(f'precision must be None or "half", not {self.precision!r}')

    def _reference(self, x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return F.conv2d(x, weight, None, self.stride, self.padding, self.dilation, self.groups)

    def _input_makers(self) -> dict[str, InputSpec]:
        return {"x": self._images, "weight": self._filters}

    def _flops(self) -> int:
        return 2 * math.prod(self.output_shape) * math.prod(self.weight_shape[1:])

    def _sizes(self) -> dict[str, int]:
        return super()._sizes() | {"maps": self.maps, "groups": self.groups}

    def _sizes_that_yield(self) -> Collection[str]:
        sizes = super()._sizes_that_yield()
        return [*sizes, "groups"] if self.groups == 1 else sizes

    def _tolerance(self) -> Tolerance:
        return self._rounding_of_sums

    def _relative_rounding(self) -> float:
        if self.precision == "half":  # Half and TF32 both keep 10 bits, and TF32 may cut the rest.
            return super()._relative_rounding() + 2 * torch.finfo(torch.float16).eps
        return super()._relative_rounding()

    def _for_peers(self) -> Self:
        return self.but(precision="half")

    def _sample(self, told: Collection[str] | None = None) -> Self:
        return self.but(batch=1, height=min(self.shape[2], self._rows_in_sample()))

    def _cases(self, parameters: Collection[str]) -> list[Self]:
        rows, columns = self._span
        first = self.but(batch=2, height=rows + 4, width=columns + 8, values="random")

        def depths(channels: int, maps: int, groups: int) -> dict[str, int]:
            """Channels and maps for each group, as far as the function is told of them."""
            if self.groups == 1 or not {"channels", "maps", "groups"} <= set(parameters):
                groups = self.groups
            changes = {"channels": channels * groups, "maps": maps * groups, "groups": groups}
            return {name: value for name, value in changes.items() if name in parameters}

        cases = [
            first,
            first.but(batch=1, height=rows, width=columns),
            first.but(batch=1, height=rows + 2, width=columns + 5, **depths(3, 19, groups=2)),
            first.but(batch=1, height=rows + 24, width=columns + 22, **depths(1, 3, groups=3)),
            *first._other_windows(parameters),
        ]
        return list(dict.fromkeys(cases))

    def _describe_operation(self) -> str:
        words = [f"convolution to {self.maps} maps", self._describe_window()]
        if self.groups > 1:
            words.append(f"{self.groups} groups")
        if self.precision == "half":
            words.append("half operands")
        return ", ".join(words)

    def _filters(self, device: torch.device, seed: int) -> torch.Tensor:
        if device.type == "meta":
            return torch.empty(self.weight_shape, dtype=self.dtype, device=device)
        draw = _edge_filters if self.values == "fashion" else _random_filters
        return draw(self.weight_shape, seed + 1).to(self.dtype)

    def _real_images(self, device: torch.device) -> torch.Tensor:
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
