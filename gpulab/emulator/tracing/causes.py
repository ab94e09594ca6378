"""What an experienced reader would suspect first, for each kind of finding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from gpulab.emulator.tracing.tables import Access, Space

# Kinds that are missing here have a message that already says what to do.
BY_KIND = {
    "uninitialized": "the loop that fills the array skips some cells, such as a tile's edge",
    "misaligned": "a row length, an offset or a slice is not a multiple of the access's width",
    "divergent-barrier": "the barrier stands in a branch or loop, or after a return, that "
    "depends on the thread",
    "missing-lanes": "the call stands in a branch, or after a return, that splits the warp",
    "division-by-zero": "a size or stride is 0, or an integer division before it rounded down to 0",
    "invalid-launch": "the launch is worked out from sizes that are too large for it, or zero",
}


@dataclass(frozen=True)
class Witness:
    """A thread at a line. Host code has no block and no thread."""

    block: tuple[int, int, int] | None
    thread: tuple[int, int, int] | None
    line: int | None
    access: Access

    @property
    def name(self) -> str:
        return f"block {self.block}, thread {self.thread}"


def of_overrun(index: int, space: Space | None) -> str:
    """`space` is None for a subscript that leaves its array or row, wherever that lies."""
    if index < 0:
        return "a window or neighbour reaches over the top or left edge, and no test skips it"
    if space is None:
        return "the array is too small for the block or the loop, or two subscripts are swapped"
    if space == Space.SHARED:
        return "the array is smaller than the block needs (a launch gives a dynamic size in bytes)"
    return "the grid, a loop or a window reaches past the end, and no test stops it"


def of_race(pairs: Sequence[Sequence[Witness]], space: Space) -> str:
    """All pairs are at the same two lines, and a writer leads each."""
    first, second = pairs[0]
    accesses = {frozenset(each.access for each in pair) for pair in pairs}
    both_write = frozenset([Access.WRITE]) in accesses
    if first.line == second.line and both_write and len(accesses) > 1:
        return "several threads update one value, so give each its own or use an atomic operation"
    if first.line == second.line and both_write:
        suspect = _difference(*pairs[0])
        return f"two threads work out the same index, so see how it depends on {suspect}"
    if first.block != second.block:
        return "blocks cannot wait for each other, so use a second buffer or a second launch"
    if first.line == second.line:
        in_place = "write to another buffer, or " * (space != Space.SHARED)
        return (
            f"a thread reads a cell that another updates, so {in_place}put a __syncthreads() "
            "between the reads and the writes"
        )
    if not both_write and (second.line or 0) < (first.line or 0):
        return f"a __syncthreads() is missing between lines {second.line} and {first.line}"
    return (
        f"a __syncthreads() is missing between lines {first.line} and {second.line}, or in a loop "
        f"between line {second.line} and the next round"
    )


def _difference(first: Witness, second: Witness) -> str:
    return " and ".join(
        f"{name}.{axis}"
        for name, ours, theirs in (
            ("blockIdx", first.block, second.block),
            ("threadIdx", first.thread, second.thread),
        )
        for axis, one, other in zip("xyz", ours or (), theirs or (), strict=False)
        if one != other
    )
