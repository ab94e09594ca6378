"""Reads the PTX that nvcc writes."""

from __future__ import annotations

import functools
import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpulab.measure.estimates.host.buffers import Array
from gpulab.runtime.source import MAIN_FILE

_COMMENT = re.compile(r'"[^"\n]*"|(//[^\n]*|/\*.*?\*/)', re.DOTALL)
_FUNCTION = re.compile(
    r"\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)\s*(?:\(([^)]*)\))?[^;{]*([;{])"
)
_VARIABLE = re.compile(
    r"\.(param|global|const|shared|local)\s[^;,=\[]*?(?:\.align (\d+) )?\.([a-z]+)(\d+)\s+"
    r"(?:\.ptr\s+(?:\.\w+\s+)*(?:\d+\s+)?)?([\w$]+)((?:\[\d*\])*)(?:\s*=\s*([^;]*))?"
)
_STATEMENT = re.compile(r"\s*(\.loc\b[^\n]*|[{}]|[\w$]+:(?!:)|[^;]+;)")
_INSTRUCTION = re.compile(r"(?:@(!?)([%\w$]+)\s+)?([\w.:]+)\s*(.*);", re.DOTALL)
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|\([^)]*\)|[^,\s][^,]*")
_TYPE = re.compile(r"pred|[usb](8|16|32|64|128)|(f|bf|tf)(16|32|64)(x2)?|[us]16x2|e\dm\d(x2)?")
_WITHOUT_RESULT = {
    *("st", "red", "bra", "brx", "ret", "exit", "trap", "call", "cp", "stmatrix", "prefetch"),
    *("membar", "fence", "nanosleep"),
}


class Address(NamedTuple):
    base: str  # A register, a variable's name or a number.
    offset: int


Operand = str | tuple[str, ...]  # A vector is a tuple.


@dataclass(frozen=True, eq=False)
class Instruction:
    """`@%p1 ld.global.v2.f32 {%f1, %f2}, [%rd1+8]` has the opcode ld, and two results."""

    index: int
    opcode: str
    modifiers: tuple[str, ...]
    types: tuple[str, ...]
    results: tuple[str, ...]
    sources: tuple[Operand, ...]  # Without the addresses.
    addresses: tuple[Address, ...]
    guard: str | None
    is_guard_negated: bool
    line: int | None  # In the user's main file.

    @functools.cached_property
    def reads(self) -> tuple[str, ...]:
        """The names that it needs. Numbers and labels are among them, and nothing defines those."""
        names = [address.base for address in self.addresses]
        for source in self.sources:
            names += [source.lstrip("!")] if isinstance(source, str) else source
        return (*names, self.guard) if self.guard else tuple(names)

    def loads_from(self, space: str) -> bool:
        return bool(self.addresses and self.results) and self.has(space)

    def has(self, *modifiers: str) -> bool:
        return any(modifier in self.modifiers for modifier in modifiers)


@dataclass(frozen=True)
class Variable:
    space: str
    bytes: int  # 0 for dynamic shared memory.
    alignment: int
    element_bytes: int
    initialiser: str

    def content(self) -> Array:
        data = np.zeros(max(self.bytes // self.element_bytes, 1), f"u{self.element_bytes}")
        values = [bits_of(word) or 0 for word in re.findall(r"[-\w$()]+", self.initialiser)]
        data[: len(values)] = np.array(values[: len(data)], np.uint64).astype(data.dtype)
        return data.view(np.uint8)


@dataclass(frozen=True, eq=False)
class Kernel:
    name: str
    parameters: dict[str, Variable]
    variables: dict[str, Variable]  # Those in shared and local memory that it uses.
    instructions: tuple[Instruction, ...]
    labels: dict[str, int]  # The index of the instruction after each.
    rolled_loops: frozenset[int]  # The first instructions of loops that must not be unrolled.
    module: PtxModule


class PtxModule:
    def __init__(self, text: str) -> None:
        text = _COMMENT.sub(lambda found: "" if found[1] else found[0], text)
        main_file = re.search(rf'\.file\s+(\d+)\s+"[^"]*\b{re.escape(MAIN_FILE)}"', text)
        self._main_file = main_file[1] if main_file else ""
        self._texts: dict[str, tuple[str, str]] = {}  # Each function's parameters and body.
        self._kernels: dict[str, Kernel] = {}
        outside, position = [], 0
        while head := _FUNCTION.search(text, position):
            outside.append(text[position : head.start()])
            position = head.end()
            if head[3] == "{":
                position = _end_of_scope(text, position)
                self._texts[head[1]] = (head[2] or "", text[head.end() : position - 1])
        self.variables = _variables_in("".join([*outside, text[position:]]))

    def has(self, name: str) -> bool:
        return name in self._texts

    def kernel(self, name: str) -> Kernel:
        """A kernel or a device function. A source may have many, so each is read when needed."""
        if name not in self._kernels:
            self._kernels[name] = self._parse(name, *self._texts[name])
        return self._kernels[name]

    def _parse(self, name: str, parameters: str, body: str) -> Kernel:
        variables = {
            symbol: variable
            for symbol, variable in self.variables.items()
            if variable.space == "shared" and symbol in body
        }
        instructions: list[Instruction] = []
        labels: dict[str, int] = {}
        rolled_loops = set()
        line, depth, scope = None, 0, 0
        for statement in _STATEMENT.findall(body):
            # Inline PTX may use one label in many pairs of braces.
            suffix = f"@{scope}" if depth else ""
            if statement.startswith(".loc\t") or statement.startswith(".loc "):
                line = self._line_of(statement) or line
            elif statement == "{":
                scope += depth == 0
                depth += 1
            elif statement == "}":
                depth -= 1
            elif statement.endswith(":"):
                labels[statement[:-1] + suffix] = len(instructions)
            elif statement.startswith((".shared", ".local")):
                variables |= _variables_in(statement)
            elif "nounroll" in statement:
                rolled_loops.add(max(labels.values(), default=0))
            elif not statement.startswith(".") and (parts := _INSTRUCTION.fullmatch(statement)):
                instructions.append(_instruction(len(instructions), parts, line, suffix))
        return Kernel(
            name,
            _variables_in(parameters),
            variables,
            tuple(instructions),
            labels,
            frozenset(rolled_loops),
            self,
        )

    def _line_of(self, directive: str) -> int | None:
        """Code that is inlined from a header belongs to the line that called it."""
        for file, line in re.findall(r"(?:\.loc|inlined_at)\s+(\d+)\s+(\d+)", directive):
            if file == self._main_file:
                return int(line)
        return None


def bits_of(word: str) -> int | None:
    """A literal's bits, or None for a name. A decimal float has those of a double."""
    if word[:2].lower() in ("0f", "0d"):
        return int(word[2:], 16)
    if re.fullmatch(r"-?(0[xX][0-9a-fA-F]+|\d+)U?", word):
        return int(word.removesuffix("U"), 16 if "x" in word.lower() else 10) % 2**64
    if re.fullmatch(r"-?\d+\.\d*([eE][-+]?\d+)?", word):
        return int(np.float64(word).view(np.uint64))
    return None


@functools.cache
def bytes_of(type_name: str) -> int:
    if type_name == "pred":
        return 1
    bits = 8 if type_name.startswith("e") else int(re.findall(r"\d+", type_name)[0])
    return bits // 8 * (2 if type_name.endswith("x2") else 1)


def _end_of_scope(text: str, position: int) -> int:
    depth = 1
    for brace in re.compile("[{}]").finditer(text, position):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    return len(text)


def _variables_in(text: str) -> dict[str, Variable]:
    variables = {}
    for space, alignment, _, bits, name, extents, initialiser in _VARIABLE.findall(text):
        element_bytes = min(int(bits) // 8, 8)
        count = math.prod(int(extent or 0) for extent in re.findall(r"\[(\d*)\]", extents))
        size = count * int(bits) // 8
        variables[name] = Variable(
            space, size, int(alignment or element_bytes), element_bytes, initialiser
        )
    return variables


def _instruction(index: int, parts: re.Match[str], line: int | None, scope: str) -> Instruction:
    negation, guard, name, operand_text = parts.groups()
    opcode, *modifiers = (word.partition("::")[0] for word in name.split("."))
    words = [word.strip() for word in _OPERAND.findall(operand_text)]
    has_result = opcode not in _WITHOUT_RESULT and bool(words) and not words[0].startswith("[")
    if opcode in ("bar", "barrier"):
        has_result = "red" in modifiers
    if has_result and bits_of(words[0]) is not None:  # As in `wgmma.wait_group 0`.
        has_result = False
    results = tuple(re.findall(r"[%\w$.]+", words.pop(0))) if has_result else ()
    sources: list[Operand] = []
    addresses = []
    for word in words:
        if word.startswith("["):
            base, _, offset = word[1:-1].partition(",")[0].partition("+")
            addresses.append(Address(base.strip(), _sum_of(offset)))
        elif word.startswith(("{", "(")):
            sources.append(tuple(item.strip() for item in word[1:-1].split(",")))
        else:
            sources.append(word + scope if opcode == "bra" else word)
    types = tuple(word for word in modifiers if _TYPE.fullmatch(word))
    return Instruction(
        index,
        opcode,
        tuple(modifiers),
        types,
        results,
        tuple(sources),
        tuple(addresses),
        guard,
        bool(negation),
        line,
    )


def _sum_of(offsets: str) -> int:
    return sum(int(term, 0) for term in re.findall(r"-?(?:0x[0-9a-fA-F]+|\d+)", offsets))
