"""Finds the functions that a source defines at file scope."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from gpulab.cuda_source.tokens import Token, outermost, partner, split_at_commas

_ATTRIBUTES = {"__launch_bounds__", "__attribute__", "__align__", "alignas", "decltype", "noexcept"}


@dataclass(frozen=True)
class Definition:
    name: str
    specifiers: frozenset[str]  # Every word before the name, such as `__global__` or `template`.
    parameters: tuple[tuple[str, str], ...]  # Each name, with the text of its default or "".
    start: int  # Where the name stands in the source.


def defined_functions(tokens: Sequence[Token]) -> list[Definition]:
    code = [token for token in tokens if not token.in_directive]
    return _definitions(code, 0, len(code))


def declared_name(tokens: Sequence[Token], declarator: range) -> int | None:
    """The index of the name in a declaration such as `const float* rows[4]`."""
    names = [
        index
        for index in outermost(tokens, declarator.start, declarator.stop, templates=True)
        if tokens[index].text.isidentifier() and tokens[index].text not in _ATTRIBUTES
    ]
    return names[-1] if names else None


def _definitions(code: Sequence[Token], start: int, stop: int) -> list[Definition]:
    found = []
    head = start
    for index in outermost(code, start, stop):
        if code[index].text == ";":
            head = index + 1
        elif code[index].text == "{":
            end = partner(code, index) or stop
            if [token.text for token in code[head:index]] == ["extern", '"C"']:
                found += _definitions(code, index + 1, end)
            elif definition := _read_head(code, head, index):
                found.append(definition)
            head = end + 1
    return found


def _read_head(code: Sequence[Token], start: int, stop: int) -> Definition | None:
    for index in outermost(code, start + 1, stop, templates=True):
        name = code[index - 1].text
        if code[index].text == "=":
            break
        if code[index].text == "(" and name.isidentifier() and name not in _ATTRIBUTES:
            items = split_at_commas(code, index + 1, partner(code, index) or stop, templates=True)
            specifiers = frozenset(token.text for token in code[start : index - 1])
            parameters = tuple(_parameter(code, item) for item in items)
            return Definition(name, specifiers, parameters, code[index - 1].start)
    return None


def _parameter(code: Sequence[Token], item: range) -> tuple[str, str]:
    equals = next((index for index in item if code[index].text == "="), item.stop)
    name = declared_name(code, range(item.start, equals))
    default = "".join(token.text for token in code[equals + 1 : item.stop])
    return ("" if name is None else code[name].text, default)
