"""What every problem has: shapes, inputs, PyTorch's answer, and a count of bytes and FLOPs."""

from __future__ import annotations

import abc
import dataclasses
import math
from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import torch

from gpulab.lessons.fashion import fashion_images

Shape = tuple[int, int, int, int]
Inputs = dict[str, torch.Tensor]

_KINDS_OF_VALUES = ("random", "negative", "non-finite", "fashion")
_SHAPE_NAMES = ("batch", "channels", "height", "width")


@dataclass(frozen=True)
class Problem(abc.ABC):
    """An operation on a tensor `x` of `shape` (batch, channels, height, width)."""

    shape: Shape
    _: KW_ONLY
    dtype: torch.dtype = torch.float32
    channels_last: bool = False
    values: str = "random"

    operation: ClassVar[str]  # How the name of a host function for this problem begins.

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(self.shape))
        if len(self.shape) != len(_SHAPE_NAMES):
            raise ValueError(f"shape must be (batch, channels, height, width), not {self.shape}")
        for name, size in zip(_SHAPE_NAMES, self.shape, strict=True):
            require_integer(name, size, at_least=1)
        if not (isinstance(self.dtype, torch.dtype) and self.dtype.is_floating_point):
            raise ValueError(f"dtype must be a floating-point torch dtype, not {self.dtype!r}")
        if self.values not in _KINDS_OF_VALUES:
            raise ValueError(f"values must be one of {_KINDS_OF_VALUES}, not {self.values!r}")

    def but(self, **changes: Any) -> Self:
        """A copy with other fields, `batch`, `channels`, `height`, `width`, or `size` for both."""
        if "size" in changes:
            changes["height"] = changes["width"] = changes.pop("size")
        shape = changes.pop("shape", self.shape)
        shape = tuple(changes.pop(name, old) for name, old in zip(_SHAPE_NAMES, shape, strict=True))
        return dataclasses.replace(self, shape=shape, **changes)

    @property
    @abc.abstractmethod
    def output_shape(self) -> Shape: ...

    @property
    @abc.abstractmethod
    def flops(self) -> int:
        """Additions, multiplications and comparisons that the answer needs."""

    @property
    def bytes(self) -> int:
        """The least traffic to memory: each input read once, and each output written once."""
        return (math.prod(self.shape) + math.prod(self.output_shape)) * self.dtype.itemsize

    @abc.abstractmethod
    def pytorch(self, inputs: Inputs) -> torch.Tensor:
        """PyTorch's answer, in the inputs' dtype."""

    def inputs(self, device: torch.device | str = "cpu", seed: int = 0) -> Inputs:
        """Seeded input tensors, by the name of the parameter that takes each."""
        generator = torch.Generator(device).manual_seed(seed)
        x = self._real_images(device) if self.values == "fashion" else self._noise(generator)
        return {"x": x.to(self.dtype).contiguous(memory_format=self.memory_format)}

    @property
    def memory_format(self) -> torch.memory_format:
        return torch.channels_last if self.channels_last else torch.contiguous_format

    def __str__(self) -> str:
        words = ["×".join(map(str, self.shape)), dtype_name(self.dtype)]
        words += ["channels last"] * self.channels_last
        words += [f"({self.values} values)"] * (self.values not in ("random", "fashion"))
        words += ["(Fashion-MNIST)"] * (self.values == "fashion")
        return f"{self._describe_operation()} on {' '.join(words)}"

    # What follows is for gpulab.measure.

    def _sizes(self) -> dict[str, int]:
        """The numbers that a host function can ask for, by naming a parameter after one."""
        batch, channels, _, _ = self.shape
        return dict(zip(_SHAPE_NAMES, self.shape, strict=True)) | {
            "count": math.prod(self.shape),
            "planes": batch * channels,
            "out_height": self.output_shape[2],
            "out_width": self.output_shape[3],
        }

    def _sample(self) -> Self:
        """A strip of one image, to trace. The width stays, because it decides the coalescing."""
        _, channels, height, _ = self.shape
        planes = channels if self.channels_last else min(channels, 3)
        return self.but(batch=1, channels=planes, height=min(height, self._rows_in_sample()))

    def _rows_in_sample(self) -> int:
        return 16

    def _changeable(self) -> set[str]:
        return {"size", *_SHAPE_NAMES, *(field.name for field in dataclasses.fields(self))}

    def _as_json(self) -> dict[str, Any]:
        """Fields at their default are left out, so that a new field keeps old recordings valid."""
        fields = {
            field.name: getattr(self, field.name)
            for field in dataclasses.fields(self)
            if getattr(self, field.name) != field.default
        }
        return fields | {
            "operation": self.operation,
            "shape": list(self.shape),
            "dtype": dtype_name(self.dtype),
        }

    def _tolerance(self, inputs: Inputs, *, tensor_cores: bool = False) -> torch.Tensor:
        """How far each output may lie from the float64 answer, given float64 inputs.

        Rounding errors grow with the size of the terms and not of their sum, so this is a few
        roundings of the answer for the inputs' absolute values.
        """
        terms = self.pytorch({name: tensor.abs() for name, tensor in inputs.items()})
        # Where an image is black, cuDNN's transforms and half's underflow still leave a trace.
        terms += terms.nan_to_num(0, 0).max() / 64
        limits = torch.finfo(self.dtype)
        relative = limits.eps * (16 if limits.bits >= 32 else 1)
        if tensor_cores:  # Half and TF32 both keep 10 bits, and TF32 may cut the rest off.
            relative += 2 * torch.finfo(torch.float16).eps
        return terms * relative + limits.smallest_normal * limits.eps

    @abc.abstractmethod
    def _awkward_cases(self, parameters: Collection[str]) -> list[Self]:
        """Small relatives of this problem that break careless kernels, the closest first.

        They vary only what a host function with these parameters gets told about.
        """

    @abc.abstractmethod
    def _describe_operation(self) -> str: ...

    def _real_images(self, device: torch.device | str) -> torch.Tensor:
        batch, channels, height, width = self.shape
        return fashion_images(batch * channels, (height, width), device).view(self.shape)

    def _noise(self, generator: torch.Generator) -> torch.Tensor:
        x = torch.randn(self.shape, generator=generator, device=generator.device, dtype=self.dtype)
        if self.values == "negative":
            return -1 - x.abs()
        if self.values == "non-finite":
            lots = torch.rand(self.shape, generator=generator, device=generator.device)
            x[lots < 0.02] = math.nan
            x[lots > 0.98] = math.inf
            x[:, :, : self.shape[2] // 3] = -math.inf
        return x


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def require_integer(name: str, value: object, *, at_least: int) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value < at_least:
        raise ValueError(f"{name} must be an integer of at least {at_least}, not {value!r}")
