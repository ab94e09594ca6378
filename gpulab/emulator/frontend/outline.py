"""Divides preprocessed code into declarations, down through namespaces and classes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpulab.cuda_source.tokens import Token, outermost, partner

# Words whose parentheses hold no parameters.
ATTRIBUTES = {"__attribute__", "alignas", "decltype", "__typeof__", "__decltype"}
_CLASS_KEYS = {"struct", "class", "union"}


@dataclass(frozen=True)
class Declaration:
    name: str
    span: range  # Indices of tokens, as is `body`.
    words: frozenset[str]  # Those before the name of a function, such as `__global__`.
    body: range | None = None  # Of a function, a class or a namespace, with its braces.
    members: tuple[Declaration, ...] | None = None  # Of a class or a namespace.

    @property
    def is_function(self) -> bool:
        return self.body is not None and self.members is None

    @property
    def runs_on_device(self) -> bool:
        return not self.words.isdisjoint({"__global__", "__device__"})

    @property
    def runs_on_host(self) -> bool:
        return "__host__" in self.words or not self.runs_on_device


def outline(tokens: Sequence[Token]) -> tuple[Declaration, ...]:
    return _declarations(tokens, 0, len(tokens))


def all_in(declarations: Sequence[Declaration]) -> Iterator[Declaration]:
    for declaration in declarations:
        yield declaration
        yield from all_in(declaration.members or ())


def functions_in(declarations: Sequence[Declaration]) -> list[Declaration]:
    return [declaration for declaration in all_in(declarations) if declaration.is_function]


def _declarations(tokens: Sequence[Token], start: int, stop: int) -> tuple[Declaration, ...]:
    found = []
    while start < stop:
        if tokens[start].text in ("public", "protected", "private"):
            start += 2
            continue
        found.append(_read(tokens, start, stop))
        start = found[-1].span.stop
    return tuple(found)


def _read(tokens: Sequence[Token], start: int, stop: int) -> Declaration:
    """The declaration that begins at `start`."""
    words: set[str] = set()
    name = ""
    has_parameters = has_value = has_initialisers = False
    index = start
    while index < stop and tokens[index].text != ";":
        text = tokens[index].text
        before = tokens[index - 1].text if index > start else ""
        is_named = has_parameters or has_value
        end = index
        if text in ("(", "[", "{") or (text == "<" and not is_named and name != "operator"):
            end = partner(tokens, index) or index
        if text == "{" and not has_value:
            body = range(index, end + 1)
            initialises_a_member = has_initialisers and before not in (")", "}", "...")
            if has_parameters and not initialises_a_member:
                return Declaration(name, range(start, end + 1), frozenset(words), body)
            if not has_parameters and (span := _scope_span(tokens, words, start, body, stop)):
                members = _declarations(tokens, index + 1, end)
                return Declaration(name, span, frozenset(words), body, members)
        elif text == "(" and before not in ATTRIBUTES and not has_value:
            has_parameters = True
        elif text == "=" and not has_parameters and name != "operator":
            has_value = True
        elif text == ":" and has_parameters:
            has_initialisers = True
        elif text.isidentifier() and not is_named and text not in ATTRIBUTES:
            words.add(text)
            name = "operator" if name == "operator" else text
        index = end + 1
    return Declaration(name, range(start, min(index + 1, stop)), frozenset(words))


def _scope_span(
    tokens: Sequence[Token], words: set[str], start: int, body: range, stop: int
) -> range | None:
    """All of the namespace or class with this body. None if the braces are something else."""
    if "namespace" in words or tokens[body.start - 1].text in ('"C"', '"C++"'):
        return range(start, body.stop)
    if words.isdisjoint(_CLASS_KEYS) or "enum" in words:
        return None
    rest = outermost(tokens, body.stop, stop)
    return range(start, next((index + 1 for index in rest if tokens[index].text == ";"), stop))
