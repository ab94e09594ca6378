"""A loaded kernel library, as include/gpulab_entry_points.h presents it on either back end."""

from __future__ import annotations

import abc
import ctypes
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from gpulab.emulator import devices
from gpulab.errors import KernelError, UnsupportedInput
from gpulab.runtime import diagnostics
from gpulab.runtime.build import Recipe, build
from gpulab.runtime.direct_build import BuildFailed
from gpulab.runtime.extensions.sources import Extension
from gpulab.runtime.parameters import CType, Number, Parameter, Passing, literal_value
from gpulab.runtime.source import MAIN_FILE, Source

INCLUDE_FOLDER = Path(__file__).parent / "include"

_Result, _Message = ctypes.c_char * 8, ctypes.c_char * 1024
_RETURNED, _REFUSED = 0, 1
_FAILURE_KINDS = {2: "exception", 3: "exit", 4: "assertion"}


@dataclass(frozen=True)
class Program:
    """All that decides what a library does."""

    source: Source
    functions: tuple[str, ...]
    flags: tuple[str, ...]
    emulated_gpu: str | None = None  # The one that the emulator plays. A real GPU ignores it.
    extension: Extension | None = None  # If so, the source itself says which functions it has.

    @property
    def emulator_flags(self) -> tuple[str, ...]:
        """Those that choose the GPU that the emulator plays."""
        return devices.flags_for(self.emulated_gpu or devices.implied_by(self.source.texts))

    def with_entry_points(self, text: str) -> str:
        bindings = " ".join(f"GPULAB_BIND({name})" for name in self.functions)
        return (
            '#include "gpulab_binding.h"\n'
            f'#line 1 "{MAIN_FILE}"\n{text}\n\n#line 1 "functions"\n'
            f"#define GPULAB_FUNCTIONS {bindings}\n"
            '#include "gpulab_entry_points.h"\n'
        )

    def build(self, recipe: Recipe, builder: Callable[[Recipe], Path] = build) -> Path:
        try:
            return builder(recipe)
        except BuildFailed as failure:
            error = diagnostics.compile_error(str(failure), self.source, emulated=not recipe.nvcc)
        raise error


@dataclass(frozen=True)
class Signature:
    index: int
    name: str
    result: Parameter
    parameters: tuple[Parameter, ...]

    @cached_property
    def slots(self) -> struct.Struct:
        return struct.Struct("".join(parameter.slot_format for parameter in self.parameters))


class Reply:
    """Where a call leaves its result, or the reason that it has none."""

    def __init__(self) -> None:
        self.result = _Result()
        self.message = _Message()

    def read(self, signature: Signature, status: int) -> Number | None:
        if status != _RETURNED:
            message = f"{signature.name}: {self.message.value.decode(errors='replace')}"
            if status == _REFUSED:
                raise UnsupportedInput(message)
            raise KernelError(message, kind=_FAILURE_KINDS[status])
        result = signature.result
        if result.passing != Passing.VALUE or result.dtype is None:
            return None
        value = result.accept(struct.unpack(result.slot_format, self.result.raw)[0])
        return value if isinstance(value, Number) else None


class _CFunction(ctypes.Structure):
    _fields_ = (
        ("invoke", ctypes.c_void_p),
        ("parameter_count", ctypes.c_int),
        ("types", ctypes.POINTER(CType)),
    )


class Library(abc.ABC):
    def __init__(self, program: Program, path: Path) -> None:
        self.program = program
        self.path = path
        self.handle = ctypes.CDLL(str(path))
        if hasattr(self.handle, "gpulab_function"):  # An extension for the GPU has none.
            self.handle.gpulab_function.restype = ctypes.POINTER(_CFunction)

    @property
    def functions(self) -> Sequence[str]:
        return self.program.functions

    @property
    def attributes(self) -> Mapping[str, object]:
        """What its module has beside functions."""
        return {}

    def register_operators(self, functions: Mapping[str, Callable[..., Any]]) -> None:  # noqa: B027
        """Puts those of an extension into `torch.ops`. `functions` are its module's."""

    @abc.abstractmethod
    def call(self, signature: Signature, arguments: Sequence[Any]) -> Any:
        """Runs a host function and waits for all that it launched."""

    def own_signature(self, signature: Signature) -> Signature:
        """The signature for a call here. It may come from the build for the other back end."""
        if self.program.extension is None:
            return signature
        # An extension's two builds need not list their functions in the same order.
        return replace(signature, index=self.signature(signature.name).index)

    def signature(self, name: str) -> Signature:
        index = self.program.functions.index(name)
        function = self.handle.gpulab_function(index).contents
        result, *types = function.types[: function.parameter_count + 1]
        declared = self.program.source.parameters_of(name, len(types))
        parameters = []
        for c_type, (parameter_name, default_text) in zip(types, declared, strict=True):
            passing = Passing(c_type.passing)
            default = literal_value(default_text) if passing == Passing.VALUE else None
            parameters.append(Parameter(parameter_name, passing, c_type.dtype, default))
        returned = Parameter("the result", Passing(result.passing), result.dtype)
        return Signature(index, name, returned, tuple(parameters))
