"""Turns the runtime's faults into findings: lines, names, and one for each mistake."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gpulab.cuda_source.tokens import partner, tokenize
from gpulab.emulator.tracing import causes
from gpulab.emulator.tracing.causes import Witness
from gpulab.emulator.tracing.symbols import Symbols
from gpulab.emulator.tracing.tables import Access, Actor, Fault, Space, frames_of

_VERBS = {Access.READ: "reads", Access.WRITE: "writes", Access.ATOMIC: "atomically updates"}


@dataclass(frozen=True, repr=False)
class Finding:
    """One mistake. It describes the first time that it showed, and `count` says how often."""

    kind: str
    line: int | None
    message: str  # What happened, and then the likely cause.
    block: tuple[int, int, int] | None = None
    thread: tuple[int, int, int] | None = None
    buffer: str | None = None
    index: int | None = None
    other_line: int | None = None  # Of a race's other access.
    count: int = 1
    is_warning: bool = False
    _witnesses: tuple[Witness, ...] = ()
    _launch: int = 0

    def __repr__(self) -> str:
        return f"{self._headline()}: {self.message}"

    def _headline(self) -> str:
        words = [self.kind]
        if self.is_warning:
            words.append("(warning)")
        if self.line is not None:
            words.append(f"on line {self.line}")
        if self.count > 1:
            words.append(f"({self.count:,} times)")
        return " ".join(words)


def findings_of(faults: Iterable[Fault], symbols: Symbols, compiled_text: str) -> list[Finding]:
    """Faults of one kind at the same lines and buffer are one finding. Errors come first."""
    groups: dict[object, list[tuple[Fault, Finding]]] = {}
    for fault in faults:
        found = _read(fault, symbols, compiled_text)
        lines = frozenset(each.line for each in found._witnesses)
        key = (found.kind, found.is_warning, lines, found.buffer)
        groups.setdefault(key, []).append((fault, found))
    return sorted(map(_fold, groups.values()), key=_rank)


def _rank(finding: Finding) -> tuple[bool, bool]:
    """Overruns lead: an index that strays often races with a neighbour before it leaves memory."""
    return finding.is_warning, finding.kind != "out-of-bounds"


def _read(fault: Fault, symbols: Symbols, compiled_text: str) -> Finding:
    witnesses = [_witness(actor, symbols) for actor in fault.actors if actor.frame_count]
    witnesses = witnesses or [_witness(fault.actors[0], symbols)]
    kind, buffer = fault.kind.decode(), fault.buffer.decode(errors="replace")
    if kind == "race":  # The writer leads, so that the order of running makes no difference.
        witnesses.sort(key=lambda each: (each.access != Access.WRITE, each.line or 0))
    first, *others = witnesses
    text = fault.message.decode(errors="replace")
    if fault.column and first.line and symbols.starts_in_main_file(frames_of(fault.actors[0])):
        buffer = _subscripted_name(compiled_text.split("\n")[first.line - 1], fault.column)
        text = text.replace("an array", f"{buffer}, an array") if buffer else text

    cell = f"{buffer}[{fault.index}]"
    if kind == "race":
        (other,) = others
        text = (
            f"{_VERBS[first.access]} {cell} on line {first.line}, and {other.name} "
            f"{_VERBS[other.access]} it on line {other.line}, in no fixed order"
        )
    elif kind == "missing-wait" and not text:
        copy, first = witnesses
        others, witnesses = [copy], [first, copy]
        text = (
            f"{_VERBS[first.access]} {cell} while the asynchronous copy on line {copy.line} may "
            "still be writing it. A copy is done only when its thread has committed it and waited "
            "for its group, and other threads need a __syncthreads() after that wait"
        )
    elif kind == "uninitialized":
        text = f"reads {cell}, which no thread of its block has written"
    return Finding(
        kind,
        first.line,
        f"{first.name}: {text}" if first.thread else text,
        first.block,
        first.thread,
        buffer or None,
        fault.index if buffer or fault.column else None,
        others[0].line if others else None,
        fault.count,
        bool(fault.is_warning),
        tuple(witnesses),
        fault.launch,
    )


def _fold(group: Sequence[tuple[Fault, Finding]]) -> Finding:
    fault, first = group[0]
    cause: str | None
    if first.kind == "race":
        cause = causes.of_race([each._witnesses for _, each in group], Space(fault.space))
    elif first.kind == "out-of-bounds" and first.index is not None:
        space = None if fault.column else Space(fault.space)
        cause = causes.of_overrun(first.index, space) if first.thread else None
    else:
        cause = causes.BY_KIND.get(first.kind)
    message = f"{first.message}. Likely cause: {cause}." if cause else f"{first.message}."
    return dataclasses.replace(first, message=message, count=sum(each.count for _, each in group))


def _witness(actor: Actor, symbols: Symbols) -> Witness:
    block, thread = (
        tuple(each) if actor.is_thread else None for each in (actor.block, actor.thread)
    )
    return Witness(block, thread, symbols.line(frames_of(actor)), Access(actor.access))


def _subscripted_name(line: str, column: int) -> str:
    """GCC points at a bracket of `tile[row][column]`, and Clang at its start."""
    tokens = tokenize(line.encode().decode("ascii", errors="replace"))  # Columns count bytes.
    index = max((i for i, token in enumerate(tokens) if token.start < column), default=0)
    while index > 0 and tokens[index].text in ("[", "]"):
        index = (index if tokens[index].text == "[" else partner(tokens, index) or 1) - 1
    while index + 2 < len(tokens) and tokens[index + 1].text in (".", "->", "::"):
        index += 2
    return tokens[index].text if tokens and tokens[index].text.isidentifier() else ""
