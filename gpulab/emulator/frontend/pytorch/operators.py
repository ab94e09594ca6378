"""Declares ATen's operators in C++, from the schemas of the PyTorch that is installed.

Only the operators that a source names are declared, so it can use any of them and pays for few.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import torch

OPTIONS = "options"  # One C++ parameter stands for these four of a schema.
_IN_OPTIONS = ("dtype", "layout", "device", "pin_memory")

# include/gpulab_torch has these already.
_HANDWRITTEN = {
    *("contiguous", "cpu", "cuda", "data", "device", "dim", "dtype", "element_size", "get_device"),
    *("index", "index_put_", "is_contiguous", "is_floating_point", "item", "layout"),
    *("manual_seed", "numel", "sym_numel"),
    *("pin_memory", "size", "storage_offset", "stride", "sym_size", "tensor", "warn"),
}

_PARAMETER_TYPES = {
    "Tensor": "const Tensor&",
    "int": "int64_t",
    "float": "double",
    "bool": "bool",
    "number": "const Scalar&",
    "str": "std::string_view",
    "ScalarType": "ScalarType",
    "Device": "Device",
    "MemoryFormat": "MemoryFormat",
    "List[int]": "IntArrayRef",
    "List[Tensor]": "TensorList",
    "List[number]": "ArrayRef<Scalar>",
    "Optional[Tensor]": "const std::optional<Tensor>&",
    "Optional[int]": "std::optional<int64_t>",
    "Optional[float]": "std::optional<double>",
    "Optional[bool]": "std::optional<bool>",
    "Optional[number]": "const std::optional<Scalar>&",
    "Optional[str]": "std::optional<std::string_view>",
    "Optional[ScalarType]": "std::optional<ScalarType>",
    "Optional[MemoryFormat]": "std::optional<MemoryFormat>",
    "Optional[List[int]]": "OptionalIntArrayRef",
    "Optional[List[float]]": "std::optional<ArrayRef<double>>",
    OPTIONS: "const TensorOptions&",
}
_RESULT_TYPES = {
    "Tensor": "Tensor",
    "List[Tensor]": "std::vector<Tensor>",
    "int": "int64_t",
    "float": "double",
    "bool": "bool",
    "number": "Scalar",
    "ScalarType": "ScalarType",
}


class Parameter(NamedTuple):
    name: str
    type: str  # As the schema has it.
    has_default: bool
    is_written: bool


class Overload(NamedTuple):
    """An operator as C++ sees it: `add.out` is `add_out`, with its output first."""

    cpp_name: str
    parameters: tuple[Parameter, ...]
    results: tuple[str, ...]


@functools.cache
def overload_of(operator: str) -> Overload:
    """`operator` is a name such as "sum.dim_IntList"."""
    name, _, overload_name = operator.partition(".")
    schema: Any = torch._C._get_schema(f"aten::{name}", overload_name)
    keywords = {argument.name for argument in schema.arguments if argument.kwarg_only}
    has_options = keywords.issuperset(_IN_OPTIONS)
    outputs, inputs = [], []
    for argument in schema.arguments:
        is_written = bool(argument.alias_info and argument.alias_info.is_write)
        has_default = argument.has_default_value()
        parameter = Parameter(argument.name, str(argument.real_type), has_default, is_written)
        if argument.kwarg_only and is_written:
            outputs.append(parameter)
        elif not has_options or argument.name not in _IN_OPTIONS:
            inputs.append(parameter)
        elif argument.name == _IN_OPTIONS[0]:
            inputs.append(Parameter(OPTIONS, OPTIONS, has_default, is_written=False))
    results = tuple(str(result.real_type) for result in schema.returns)
    return Overload(f"{name}_out" if outputs else name, (*outputs, *inputs), results)


def headers_for(identifiers: Collection[str]) -> tuple[tuple[str, str], ...]:
    """The two headers that tensor.h and functions.h include, each as its name and its text."""
    # By signature, because two overloads may look alike once their defaults are left out.
    methods: dict[str, str] = {}
    functions: dict[str, str] = {}
    for operator in _operators_named(identifiers):
        overload = overload_of(operator)
        if not all(result in _RESULT_TYPES for result in overload.results):
            continue
        for parameters in _ways_to_call(overload):
            signature, definition = _define(operator, parameters, as_method=False)
            functions.setdefault(signature, f"inline {definition}")
            is_out = overload.cpp_name.endswith("_out")
            if not is_out and ("self", "Tensor") in [parameter[:2] for parameter in parameters]:
                methods.setdefault(*_define(operator, parameters, as_method=True))
    first_line = "#pragma GCC system_header"  # They are no part of the user's code.
    return (
        ("gpulab_torch_methods.h", "\n".join([first_line, *methods.values(), ""])),
        ("gpulab_torch_functions.h", "\n".join([first_line, *functions.values(), ""])),
    )


@functools.cache
def _all_operators() -> list[str]:
    names = torch._C._dispatch_get_all_op_names()
    return sorted(name.removeprefix("aten::") for name in names if name.startswith("aten::"))


def _operators_named(identifiers: Collection[str]) -> Iterator[str]:
    for operator in _all_operators():
        name = operator.partition(".")[0]
        if name in _HANDWRITTEN or (name not in identifiers and f"{name}_out" not in identifiers):
            continue
        if overload_of(operator).cpp_name in identifiers:
            yield operator


def _ways_to_call(overload: Overload) -> Iterator[tuple[Parameter, ...]]:
    """The parameters with and without those that have defaults. Python fills in the rest."""
    for count in range(len(overload.parameters) + 1):
        given, omitted = overload.parameters[:count], overload.parameters[count:]
        if not all(parameter.type in _PARAMETER_TYPES for parameter in given):
            return
        if all(parameter.has_default for parameter in omitted):
            yield given


def _define(
    operator: str, parameters: tuple[Parameter, ...], *, as_method: bool
) -> tuple[str, str]:
    """The C++ function's signature, and its whole definition."""
    overload = overload_of(operator)
    declared: list[str] = []
    arguments = []
    for parameter in parameters:
        if as_method and parameter.name == "self":
            arguments.append("*this")
        else:
            declared.append(f"{_PARAMETER_TYPES[parameter.type]} p{len(declared)}")
            arguments.append(f"p{len(declared) - 1}")
    signature = f"{overload.cpp_name}({', '.join(declared)}){' const' if as_method else ''}"
    call = f'run_operator("{operator}", {{{", ".join(arguments)}}})'

    results = [_RESULT_TYPES[result] for result in overload.results]
    if not results:
        return signature, f"void {signature} {{ {call}; }}"
    if results == ["Tensor"] and parameters and parameters[0].is_written:
        written = f"const_cast<Tensor&>({arguments[0]})"
        return signature, f"Tensor& {signature} {{ {call}; return {written}; }}"
    result = results[0] if len(results) == 1 else f"std::tuple<{', '.join(results)}>"
    return signature, f"{result} {signature} {{ return {call}.to<{result}>(); }}"
