"""What an extension's PYBIND11_MODULE and TORCH_LIBRARY blocks declare, on the emulator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from gpulab.runtime.extensions.bridge import Request
from gpulab.runtime.extensions.signatures import Declared

# The dispatch keys whose kernel a call may run, the first choice first.
KEYS = ("CUDA", "CompositeExplicitAutograd", "CompositeImplicitAutograd", "CPU")


@dataclass
class Operator:
    schema: str | None = None  # None if it is defined elsewhere.
    kernels: dict[str, int] = field(default_factory=dict)  # Each function's index, by dispatch key.

    @property
    def chosen_key(self) -> str | None:
        return next((key for key in KEYS if key in self.kernels), None)


class Bindings:
    """Its methods are the services that pybind.h and library.h name."""

    def __init__(self) -> None:
        self.functions: dict[str, tuple[int, list[Declared]]] = {}
        self.attributes: dict[str, object] = {}
        self.operators: dict[str, Operator] = {}  # By a name such as "space::add.out".

    def can_serve(self, request: Request) -> bool:
        return hasattr(self, request.service)

    def serve(self, request: Request) -> object:
        return getattr(self, request.service)(*request.arguments)

    def define_function(self, name: str, function: Sequence[Any], named: Sequence[Any]) -> None:
        index, types, _ = function
        if named and len(named) != len(types):
            raise TypeError(f"{name} has {len(types)} parameters, but {len(named)} py::arg")
        details = named or [()] * len(types)
        declared = [Declared(kind, *detail) for kind, detail in zip(types, details, strict=True)]
        self.functions.setdefault(name, (index, declared))

    def set_attribute(self, name: str, value: object) -> None:
        self.attributes[name] = value

    def define_operator(self, space: str, schema: str) -> None:
        name, bracket, rest = schema.partition("(")
        torch._C.parse_schema(schema)  # Says what is wrong with it.
        self._operator(space, name).schema = f"{name.rpartition('::')[2]}{bracket}{rest}"

    def implement_operator(
        self, space: str, name: str, key: str, function: Sequence[Any], defines: bool
    ) -> None:
        index, types, result = function
        if defines:
            parameters = ", ".join(f"{kind} _{number}" for number, kind in enumerate(types))
            self.define_operator(space, f"{name}({parameters}) -> {result}")
        self._operator(space, name).kernels[key] = index

    def _operator(self, space: str, name: str) -> Operator:
        return self.operators.setdefault(f"{space}::{name.rpartition('::')[2].strip()}", Operator())
