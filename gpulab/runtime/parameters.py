"""The parameters of a host function, and which Python values may be passed for them."""

from __future__ import annotations

import ctypes
import enum
import numbers
import re
from dataclasses import dataclass
from typing import Any

import torch


class Passing(enum.IntEnum):
    VALUE = 0
    POINTER = 1
    CONST_POINTER = 2
    STREAM = 3
    # Only for an extension, whose arguments stay Python's objects.
    TENSOR = 4
    OBJECT = 5


class CType(ctypes.Structure):
    """Mirrors `Type` in include/gpulab_binding.h."""

    _fields_ = (("passing", ctypes.c_int), ("number", ctypes.c_int), ("bytes", ctypes.c_int))

    @property
    def dtype(self) -> torch.dtype | None:
        kind = (None, "int", "uint", "bool", "float", "bfloat")[self.number]
        name = kind if kind == "bool" else f"{kind}{8 * self.bytes}"
        return getattr(torch, name, None)


Number = bool | int | float
Argument = torch.Tensor | torch.cuda.Stream | Number | None


@dataclass(frozen=True)
class Parameter:
    name: str
    passing: Passing
    dtype: torch.dtype | None  # None for `void*` and structs.
    default: Any = None
    takes_none: bool = False  # As a std::optional does.
    defaults_to_none: bool = False

    @property
    def has_default(self) -> bool:
        return self.default is not None or self.defaults_to_none

    @property
    def takes_tensor(self) -> bool:
        return self.is_pointer or self.passing == Passing.TENSOR

    @property
    def is_pointer(self) -> bool:
        return self.passing in (Passing.POINTER, Passing.CONST_POINTER)

    @property
    def slot_format(self) -> str:
        """The `struct` code of this parameter's eight bytes."""
        if self.passing != Passing.VALUE or self.dtype is None:
            return "Q"
        if self.dtype.is_floating_point:
            return "d"
        return "q" if self.dtype.is_signed else "Q"

    def accept(self, value: object) -> Any:
        """Returns the value as it will be passed, or says what is wrong with it."""
        if self.passing == Passing.OBJECT or (value is None and self.takes_none):
            return value
        if self.passing == Passing.TENSOR:
            if isinstance(value, torch.Tensor):
                return value
            raise self._wrong_type("a tensor", value)
        if self.is_pointer:
            return self._accept_tensor(value)
        if self.passing == Passing.STREAM:
            if value is None or isinstance(value, torch.cuda.Stream):
                return value
            raise self._wrong_type("a torch.cuda.Stream or None", value)
        return self._accept_number(value)

    def _accept_tensor(self, value: object) -> torch.Tensor | None:
        if value is None:
            return None
        if not isinstance(value, torch.Tensor):
            raise self._wrong_type("a tensor", value)
        if self.dtype is not None and value.dtype != self.dtype:
            raise TypeError(f"{self.name} must have dtype {self.dtype}, not {value.dtype}")
        if value.device.type not in ("cpu", "cuda"):
            raise ValueError(f"{self.name} must be on the CPU or a CUDA GPU, not on {value.device}")
        dense = value.layout == torch.strided and (
            value.is_contiguous() or value.is_contiguous(memory_format=torch.channels_last)
        )
        if not dense or value.is_neg() or value.is_conj():
            raise ValueError(
                f"{self.name} is not contiguous, and a pointer carries no strides: "
                f"pass {self.name}.contiguous()"
            )
        return value

    def _accept_number(self, value: object) -> Number:
        if self.dtype is None:
            raise TypeError(
                f"{self.name} has a type that Python cannot pass: use a pointer or a number"
            )
        if self.dtype.is_floating_point:
            if isinstance(value, numbers.Real):
                return float(value)
            raise self._wrong_type("a number", value)
        if not isinstance(value, numbers.Integral):
            raise self._wrong_type("an integer", value)
        if self.dtype == torch.bool:
            return bool(value)
        limits = torch.iinfo(self.dtype)
        if not limits.min <= int(value) <= limits.max:
            raise ValueError(f"{self.name} is {value}, which does not fit in {limits.dtype}")
        return int(value)

    def _wrong_type(self, expected: str, value: object) -> TypeError:
        return TypeError(f"{self.name} must be {expected}, not {type(value).__name__}")


def literal_value(text: str) -> Number | None:
    """The value of a default argument, if it is a plain decimal literal."""
    if text in ("true", "false"):
        return text == "true"
    if integer := re.fullmatch(r"(-?(?:0|[1-9]\d*))[uUlL]*", text):
        return int(integer[1])
    real = re.fullmatch(r"(-?(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?)[fF]?", text)
    return float(real[1]) if real else None
