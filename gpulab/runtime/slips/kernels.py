"""Finds slips in how a kernel is declared or launched."""

from __future__ import annotations

from collections.abc import Iterator

from gpulab.cuda_source.declarations import Definition, defined_functions
from gpulab.runtime.slips.code import Code, Slip

_VALUE_TYPES = {"int", "float", "double", "bool", "long", "unsigned", "char", "half", "size_t", "*"}
# A head with any other word may hide `__global__` in a macro.
_PLAIN_WORDS = _VALUE_TYPES | {
    *("void", "const", "static", "inline", "extern", '"C"'),
    *("__device__", "__host__", "__forceinline__"),
}
_ONLY_ON_THE_DEVICE = {"threadIdx", "blockIdx", "__syncthreads"}


def malformed_launch(code: Code, error_line: int | None) -> Slip | None:
    """A launch on the line of the compiler's error that does not read `k<<<a, b>>>(c)`."""
    kernels = {
        function.name
        for function in defined_functions(code.tokens)
        if "__global__" in function.specifiers
    }
    for index in range(1, len(code)):
        name = _name_before(code, index)
        count = _run_of(code, index, "<")
        if not (count >= 3 or (count == 2 and name in kernels)) or name == "operator":
            continue
        end = next(
            (i for i in range(index, len(code)) if code.text(i) in (";", "}")), len(code) - 1
        )
        if error_line is None or not code.line(index - 1) <= error_line <= code.line(end):
            continue
        form = f"write {name or 'kernel'}<<<grid, block>>>(arguments)"
        if count != 3:
            return Slip(code.line(index), f"a launch opens with <<<, not {'<' * count}: {form}")
        if slip := _malformed_end(code, index + 3, end):
            return Slip(slip.line, f"{slip.words}: {form}")
    return None


def _malformed_end(code: Code, start: int, end: int) -> Slip | None:
    outside = list(_outside_parentheses(code, start, end))
    runs = [index for index in outside if _run_of(code, index, ">")]
    if not runs:
        return Slip(code.line(start - 1), "this launch has no >>> before the next ;")
    closing = max(runs, key=lambda index: (_run_of(code, index, ">"), index))
    count = _run_of(code, closing, ">")
    has_template = any(code.text(index) == "<" for index in outside)
    if count < 3 or (count > 3 and not has_template):
        return Slip(code.line(closing), f"a launch closes with >>>, not {'>' * count}")
    if code.text(closing + count) != "(":
        return Slip(code.line(closing), "a launch needs ( ) after >>>, even with no arguments")
    sizes = {code.text(index) for index in outside if index < closing}
    if "," not in sizes and not sizes & code.macros:
        return Slip(code.line(closing), "a launch needs both a grid and a block")
    return None


def _outside_parentheses(code: Code, start: int, end: int) -> Iterator[int]:
    index = start
    while index < end:
        yield index
        if code.text(index) == "(":
            index = code.partner(index) or index
        index += 1


def _run_of(code: Code, index: int, character: str) -> int:
    """How often the character stands in a row from `index`, or 0 in the middle of such a row."""
    if code.text(index - 1) == character:
        return 0
    count = 0
    while code.text(index + count) == character:
        count += 1
    return count


def _name_before(code: Code, index: int) -> str:
    """The `kernel` of `kernel<<<` or of `kernel<float><<<`."""
    if code.text(index) == "<" and code.text(index - 1) == ">":
        index = code.partner(index - 1) or index
    return code.text(index - 1) if code.text(index - 1).isidentifier() else ""


def wrong_qualifiers(code: Code) -> Slip | None:
    """A function that nvcc is certain to refuse for what stands before its name."""
    positions = {token.start: index for index, token in enumerate(code.tokens)}
    for function in defined_functions(code.tokens):
        name = positions[function.start]
        head = range(code.statement_start(name), name)
        if code.conditional.intersection([*head, name]) or code.macros & function.specifiers:
            continue
        if words := _complaint(code, function, name):
            return Slip(code.line(name), words)
    return None


def _complaint(code: Code, function: Definition, name: int) -> str | None:
    remedy = f"write __global__ void {function.name}(...)"
    if "__global__" in function.specifiers:
        if code.text(name - 1) in _VALUE_TYPES:
            return f"a kernel returns nothing: {remedy}, and store the result through a pointer"
        if function.specifiers & {"__device__", "__host__"}:
            return f"a kernel is not also __device__ or __host__: {remedy}"
        if code.text(name - 1) == "__global__" and "void" not in function.specifiers:
            return f"a kernel needs the return type void: {remedy}"
        return None
    if not _has_plain_head(code, name):
        return None
    if launch := _certain_launch(code, function.name, name):
        lack = "is __device__" if "__device__" in function.specifiers else "has no __global__"
        return f"{function.name} {lack}, so line {launch} cannot launch it: {remedy}"
    if function.specifiers & {"__device__", "template", "static", "inline", "__forceinline__"}:
        return None  # nvcc passes over a function that it need not compile.
    if word := _device_word_in(code, name):
        return (
            f"{function.name} uses {word}, which host code does not have: put __global__ before a "
            "kernel, and __device__ before a function that a kernel calls"
        )
    return None


def _has_plain_head(code: Code, name: int) -> bool:
    start = code.statement_start(name)
    if code.text(start) == "template":
        start = (code.partner(start + 1) or start) + 1 if code.text(start + 1) == "<" else start
    return start < name and all(code.text(index) in _PLAIN_WORDS for index in range(start, name))


def _certain_launch(code: Code, name: str, definition: int) -> int | None:
    """The line of a launch of `name`, unless a kernel or a pointer might have that name too."""
    if name in code.macros:
        return None
    line = None
    for index in range(len(code)):
        if code.text(index) != name or index == definition:
            continue
        after = index + 1
        if code.text(after) == "<" and _run_of(code, after, "<") == 1:
            after = (code.partner(after) or after) + 1
        if _run_of(code, after, "<") == 3 and code.text(index - 1) not in ("::", ".", "->"):
            if index not in code.conditional:
                line = line or code.line(index)
        elif code.text(after) != "(" or not _has_plain_head(code, index):
            return None
    return line


def _device_word_in(code: Code, name: int) -> str | None:
    opener = next(index for index in range(name, len(code)) if code.text(index) == "{")
    body = range(name, code.partner(opener) or opener)
    if any(code.text(index) in ("__device__", "__global__") for index in body):
        return None  # A lambda for the device, or a kernel after a missing brace.
    for index in body:
        word = code.text(index)
        if word not in _ONLY_ON_THE_DEVICE or index in code.conditional:
            continue
        is_own_variable = code.text(index - 1).isidentifier() and code.text(index - 1) != "return"
        if is_own_variable or code.text(index - 1) in (".", "->", "&"):
            return None
        return word
    return None
