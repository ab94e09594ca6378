"""What the rewriter adds after a `__device__`, `__constant__` or `__managed__` variable."""

from __future__ import annotations

_PADDING = "::gpulab::emulator::Padding __attribute__((aligned(1)))"


def registration(name: str, declaration: set[str]) -> str:
    """Declarations that tell the runtime of a variable, given the words that declare it.

    The linker keeps zeroed, initialised and read-only data apart, each in the source's order. So
    one of the three paddings comes to lie right after the variable, where it catches overruns.
    """
    kind = "device"
    if "__managed__" in declaration:
        kind = "managed"
    elif "__constant__" in declaration:
        kind = "constant"
    # GCC also keeps zeroed variables that are private to a file apart from the others.
    linkage = "static " if declaration & {"static", "const", "inline"} else ""
    zeroed, initialised, read_only = (f"gpulab_padding{number}_{name}" for number in range(3))
    return (
        f"; {linkage}{_PADDING} {zeroed}"
        f"; static {_PADDING} {initialised} = {{{{}}, 1}}"
        f"; static const {_PADDING} {read_only} = {{{{}}, 1}}"
        f'; static const bool gpulab_named_{name} = ::gpulab::emulator::named("{name}", {name}, '
        f"::gpulab::emulator::VariableKind::{kind}, {zeroed}, {initialised}, {read_only})"
    )
