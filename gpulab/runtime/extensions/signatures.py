"""An extension's parameters, from what pybind11, a schema or the stand-in headers say of them."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from gpulab.runtime.extensions.sources import Extension
from gpulab.runtime.library import Signature
from gpulab.runtime.parameters import Parameter, Passing, literal_value

_NUMBERS = {"int": torch.int64, "float": torch.float64, "bool": torch.bool}
_RESULT = Parameter("the result", Passing.OBJECT, None)
_EMPTY = re.compile(r"(\w+::)?nullopt|\{\}")
_UNNAMED = re.compile(r"arg\d+|_\d+|")  # As pybind11, the dispatcher and the stand-ins leave one.


class Declared(NamedTuple):
    type: str  # As a schema writes it, such as "Tensor?" or "int[]".
    name: str = ""
    default: Sequence[Any] = ()  # One value, or none.
    is_keyword_only: bool = False


def signature_of(
    extension: Extension, name: str, declared: Sequence[Declared], index: int = 0
) -> Signature:
    """Names and defaults that the binding does not give come from the C++ function's text."""
    in_text = extension.parameters_of(name, len(declared))
    parameters = []
    for number, (given, (text_name, text_default)) in enumerate(
        zip(declared, in_text, strict=True), 1
    ):
        if given.type in ("Tensor", "Tensor?"):
            passing = Passing.TENSOR
        else:
            passing = Passing.VALUE if given.type in _NUMBERS else Passing.OBJECT
        default = given.default[0] if given.default else None
        if not given.default and passing == Passing.VALUE:
            default = literal_value(text_default)
        is_optional = given.type.endswith("?")
        has_default = bool(given.default) or (is_optional and _EMPTY.fullmatch(text_default))
        has_name = not _UNNAMED.fullmatch(given.name)
        parameters.append(
            Parameter(
                given.name if has_name else text_name or f"argument {number}",
                passing,
                _NUMBERS.get(given.type),
                default,
                takes_none=is_optional,
                defaults_to_none=bool(has_default) and default is None,
            )
        )
    return Signature(index, name, _RESULT, tuple(parameters))


def from_schema(schema: Any) -> list[Declared]:
    declared = []
    for argument in schema.arguments:
        kind = re.sub(r"^Optional\[(.*)\]$", r"\1?", str(argument.real_type))
        default = [argument.default_value] if argument.has_default_value() else []
        declared.append(Declared(kind, argument.name, default, argument.kwarg_only))
    return declared


def from_docstring(name: str, docstring: str) -> list[Declared]:
    """pybind11 begins it with, say, `add(arg0: torch.Tensor, scale: float = 2.0) -> ...`."""
    heads = re.findall(rf"^(?:1\. )?{name}\((.*)\) -> ", docstring, re.MULTILINE)
    keyword_only = re.findall(r"(\w+): ", heads[0].partition("*, ")[2])
    declared = []
    for parameter_name, rest in re.findall(r"(\w+): (.*?)(?=, (?:[*/], )?\w+: |$)", heads[0]):
        annotation, _, default = rest.removesuffix(", /").partition(" = ")
        kind, is_keyword_only = _schema_type(annotation), parameter_name in keyword_only
        declared.append(Declared(kind, parameter_name, _value_of(default), is_keyword_only))
    return declared


def _schema_type(annotation: str) -> str:
    """Each release of pybind11 spells these in its own way."""
    plain = re.sub(r"typing\.|torch\.| \| typing\.SupportsIndex", "", annotation)
    if optional := re.fullmatch(r"Optional\[(.*)\]|(.*) \| None", plain):
        return f"{_schema_type(optional[1] or optional[2])}?"
    return {"SupportsInt": "int", "SupportsFloat": "float"}.get(plain, plain)


def _value_of(text: str) -> list[Any]:
    try:
        return [ast.literal_eval(text)]
    except (SyntaxError, ValueError):
        value = getattr(torch, text.removeprefix("torch."), None)  # Such as torch.float32, or inf.
        return [] if value is None else [value]
