"""The machine instructions that ptxas makes of each of PTX, and the units that run them."""

from __future__ import annotations

import enum
import functools
import math
import re
from typing import NamedTuple

import numpy as np

from gpulab.measure.estimates.host.buffers import Array
from gpulab.measure.estimates.walking.flow import Flow, flow_of
from gpulab.measure.estimates.walking.ptx import Instruction, Kernel, bits_of, bytes_of


class Unit(enum.IntEnum):
    """The columns of a table of costs. Every instruction counts as ISSUED, and may in one more."""

    ISSUED = 0
    FP32 = 1
    INTEGER = 2
    FP64 = 3
    HALF = 4
    SPECIAL = 5  # Also conversions, which share their unit with special functions.
    SHUFFLE = 6
    HALF_FLOPS = 7  # Of the tensor cores.
    TF32_FLOPS = 8
    DIVISION = 9  # No unit: the issued instructions that divide integers.


class Cost(NamedTuple):
    issued: float
    unit: Unit = Unit.ISSUED
    amount: float = 0


_FREE = Cost(0)
_SPECIAL_FUNCTIONS = ("rcp", "sqrt", "rsqrt", "ex2", "lg2", "sin", "cos", "tanh")
# Integer additions and products can also use the float unit, which is twice as wide.
_EITHER_UNIT = ("add", "sub", "mul", "mad", "neg", "shl")
UNMODELLED = ("tex", "tld4", "suld", "sust", "wgmma", "brx", "nanosleep")


@functools.lru_cache(maxsize=32)
def costs_of(kernel: Kernel) -> Array:
    """A row for each instruction, and a column for each `Unit`."""
    flow = flow_of(kernel)
    table = np.zeros((len(kernel.instructions), len(Unit)))
    divisions = _Divisions(flow)
    for instruction in kernel.instructions:
        row = table[instruction.index]
        if instruction.opcode == "call":
            row += _cost_of_call(kernel, instruction)
            continue
        if instruction.opcode in ("div", "rem") and not _is_float(instruction):
            cost = divisions.cost(instruction)
            row[Unit.DIVISION] = cost.issued
            row[Unit.INTEGER] = cost.issued / 2
        else:
            cost = _cost(instruction, flow)
        row[cost.unit] += cost.amount
        row[Unit.ISSUED] = cost.issued
    return table


def callee_of(kernel: Kernel, call: Instruction) -> Kernel | None:
    name = next((source for source in call.sources if isinstance(source, str)), "")
    return kernel.module.kernel(name) if kernel.module.has(name) else None


def has_slow_path(instruction: Instruction) -> bool:
    """An exact quotient or root hides a branch, for rare operands. No instruction crosses that."""
    if instruction.opcode not in ("div", "rcp", "sqrt"):
        return False
    return _is_float(instruction) and not instruction.has("approx", "full")


def _cost_of_call(kernel: Kernel, call: Instruction) -> Array:
    """A function that was not inlined counts as each of its instructions once."""
    row = np.zeros(len(Unit))
    if callee := callee_of(kernel, call):
        flow = flow_of(callee)
        for instruction in callee.instructions:
            cost = _cost(instruction, flow)
            row[Unit.ISSUED] += cost.issued
            row[cost.unit] += cost.amount
    return row


def _is_float(instruction: Instruction) -> bool:
    return any(name.startswith(("f", "bf", "tf", "e")) for name in instruction.types)


def _cost(instruction: Instruction, flow: Flow) -> Cost:
    opcode = instruction.opcode
    if opcode == "mma" or (opcode in ("wmma", "wgmma") and instruction.has("mma", "mma_async")):
        return _matrix_product(instruction)
    if opcode == "cvta" or instruction.has("param"):
        return Cost(0.3 if opcode == "ld" else 0)  # Most parameters are read as operands.
    if opcode == "mov":
        return _move(instruction)
    if opcode == "cvt":
        return _conversion(instruction)
    if opcode in ("shfl", "match", "redux"):
        return Cost(1, Unit.SHUFFLE, 1)
    if opcode == "bra":
        return Cost(1 if instruction.guard else 0.5)
    if instruction.addresses or not instruction.types or opcode == "call":
        return Cost(1)
    if _is_float(instruction) and opcode != "selp":
        return _float_arithmetic(instruction)
    return _integer_arithmetic(instruction, flow)


def _matrix_product(instruction: Instruction) -> Cost:
    shapes = (re.fullmatch(r"m(\d+)n(\d+)k(\d+)", word) for word in instruction.modifiers)
    flops = 2.0 * math.prod(map(int, next(filter(None, shapes)).groups()))
    if instruction.opcode == "wgmma":
        flops /= 4  # Four warps share it.
    if instruction.has("f64"):
        return Cost(1, Unit.FP64, flops / 128)
    if instruction.has("tf32"):
        return Cost(max(flops / 2048, 1), Unit.TF32_FLOPS, flops)
    if instruction.has("s8", "u8", "e4m3", "e5m2"):
        flops /= 2
    return Cost(max(flops / 4096, 1), Unit.HALF_FLOPS, flops)


def _move(instruction: Instruction) -> Cost:
    (source,) = instruction.sources
    if isinstance(source, tuple):  # Two halves are packed, and two words are a pair already.
        return Cost(0.5, Unit.INTEGER, 0.5) if instruction.has("b32") else _FREE
    if source.startswith(("%tid", "%ctaid", "%lane")):
        return Cost(1)
    return Cost(0.3) if bits_of(source) is not None else _FREE


def _conversion(instruction: Instruction) -> Cost:
    target, source = instruction.types[:2]
    if not _is_float(instruction):
        return Cost(0.5, Unit.INTEGER, 0.5) if bytes_of(target) > bytes_of(source) else _FREE
    if source in ("f16", "bf16") and target == "f32":
        return Cost(1, Unit.HALF, 1)
    if source == "f32" and target.startswith(("f16", "bf16", "tf32")):
        return Cost(1, Unit.INTEGER, 1)
    if target == "f32" and (source in ("s32", "u32") or instruction.has("sat")):
        return Cost(1, Unit.INTEGER, 1)
    return Cost(1, Unit.SPECIAL, 1)


def _float_arithmetic(instruction: Instruction) -> Cost:
    opcode = instruction.opcode
    if opcode in ("neg", "abs"):
        return _FREE  # An operand's sign can be changed as it is read.
    if opcode == "div" or opcode in _SPECIAL_FUNCTIONS:
        if instruction.has("approx", "full"):
            return Cost(1 + (opcode == "div") + 2 * (not instruction.has("ftz")), Unit.SPECIAL, 1)
        # An exact result takes an approximation, some steps of Newton's method, and a test.
        return Cost(16, Unit.FP64, 9) if instruction.has("f64") else Cost(10, Unit.SPECIAL, 1)
    if instruction.has("f64"):
        return Cost(1, Unit.FP64, 1)
    if opcode in ("min", "max", "setp", "set", "copysign", "testp"):
        return Cost(1, Unit.INTEGER, 1)
    return Cost(1, Unit.FP32 if instruction.has("f32") else Unit.HALF, 1)


def _integer_arithmetic(instruction: Instruction, flow: Flow) -> Cost:
    opcode, count = instruction.opcode, 1.0
    if instruction.types[-1] == "pred":
        return Cost(0.2, Unit.INTEGER, 0.2)  # Mostly a part of the comparison before it.
    if bytes_of(instruction.types[-1]) == 8:
        count = 4 if opcode in ("mul", "mad") else 2
    if opcode == "add":
        # One instruction multiplies or shifts, and adds.
        makers = [each for name in instruction.reads for each in flow.definitions.get(name, ())]
        if any(each.opcode in ("mul", "shl") for each in makers):
            count = 0
    if opcode in ("popc", "clz", "bfind", "brev"):
        return Cost(count, Unit.SPECIAL, count)
    return Cost(count, Unit.INTEGER, count / 2 if opcode in _EITHER_UNIT else count)


class _Divisions:
    """There is no integer divider. ptxas takes a reciprocal as a float, and then corrects it."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._pairs: set[tuple[object, ...]] = set()
        self._divisors: set[object] = set()

    def cost(self, instruction: Instruction) -> Cost:
        divisor = instruction.sources[1]
        is_repeated = instruction.sources in self._pairs
        has_reciprocal = divisor in self._divisors or self._is_invariant(instruction)
        self._pairs.add(instruction.sources)
        self._divisors.add(divisor)
        if bytes_of(instruction.types[0]) == 8:
            return Cost(80, Unit.SPECIAL, 3)
        signs = 5 if instruction.types[0].startswith("s") else 0
        if is_repeated:
            return Cost(5)
        return Cost(9 + signs) if has_reciprocal else Cost(18 + signs, Unit.SPECIAL, 3)

    def _is_invariant(self, instruction: Instruction) -> bool:
        """Whether it stands in a loop that does not change its divisor."""
        writers = self._flow.definitions.get(str(instruction.sources[1]), [])
        for loop in self._flow.loops:
            if instruction in loop.instructions:
                return not any(writer in loop.instructions for writer in writers)
        return False
