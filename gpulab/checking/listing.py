"""A traced source, with cost and findings beside each line, as text and as HTML."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from gpulab.emulator.tracing.findings import Finding
from gpulab.tables import counted, without_formulas

Counters = Mapping[str, float]

_CONTEXT_LINES = 2
_EVENTS = {
    "global_atomic_requests": "global atomic request",
    "shared_atomic_requests": "shared atomic request",
    "barriers": "barrier",
    "divergent_branches": "divergent branch",
    "tensor_core_operations": "tensor-core operation",
}
# Translucent, to suit light and dark themes. The words say the same as the colours.
_USEFUL, _WASTED, _FAULT = "rgba(0,114,178,.25)", "rgba(230,159,0,.45)", "rgba(213,94,0,.16)"
_KEY = (
    "A request is one load or store by one warp. Global memory moves 32-byte sectors, and shared "
    "memory works in wavefronts."
)


@dataclass(frozen=True)
class Cost:
    words: str
    amount: float = 0  # Sectors or wavefronts.
    useful_share: float = 1


def costs_of(counters: Counters) -> Iterator[Cost]:
    for way in ("load", "store"):
        if requests := counters[f"global_{way}_requests"]:
            sectors, used = (counters[f"global_{way}_{each}"] for each in ("sectors", "efficiency"))
            amounts = (
                f"{counted(requests, 'request')}, {counted(sectors, 'sector')}, {used:.0%} used"
            )
            yield Cost(f"global {way}: {amounts}", sectors, used)
    for way in ("load", "store"):
        if requests := counters[f"shared_{way}_requests"]:
            waves = counters[f"shared_{way}_wavefronts"]
            conflicts = counters[f"shared_{way}_bank_conflicts"]
            amounts = f"{counted(requests, 'request')}, {counted(waves, 'wavefront')}"
            amounts += f", {counted(conflicts, 'bank conflict')}" * bool(conflicts)
            yield Cost(f"shared {way}: {amounts}", waves, 1 - conflicts / waves)
    yield from (
        Cost(counted(counters[name], noun)) for name, noun in _EVENTS.items() if counters[name]
    )


@dataclass(frozen=True)
class Listing:
    title: str
    source: str
    findings: Sequence[Finding]
    totals: Counters
    by_line: Mapping[int, Counters]

    def text(self) -> str:
        out = [self.title, self._verdict()]
        out += [_wrapped(str(each), "  ") for each in self.findings]
        for number, code in self._excerpt():
            out.append(f"{number:>5} | {code}" if number else "      ⋮")
            out += [f"      └ {cost.words}" for cost in self._costs_at(number)]
            out += [f"      └ {_mark(each)} {each.kind}" for each in self._findings_at(number)]
        return "\n".join([*out, "In all:", *(f"  {each.words}" for each in costs_of(self.totals))])

    def html(self) -> str:
        most = max((cost.amount for n in self.by_line for cost in self._costs_at(n)), default=0)
        rows = []
        for number, code in self._excerpt():
            findings = self._findings_at(number)
            notes = [_bar(cost, most) for cost in self._costs_at(number)]
            notes += [f"<div><b>{_mark(each)} {each.kind}</b></div>" for each in findings]
            rows.append(_row(str(number or "⋮"), code, notes, _FAULT if findings else "none"))
        totals = [f"<div>{cost.words}</div>" for cost in costs_of(self.totals)]
        rows.append(_row("", "In all", totals, "none;border-top:1px solid grey;font-weight:bold"))
        items = "".join(
            f"<li><b>{_mark(each)} {each._headline()}:</b> {html.escape(each.message)}</li>"
            for each in self.findings
        )
        return without_formulas(
            f"<p><b>{html.escape(self.title)}</b><br>{self._verdict()}</p>"
            + f"<ul>{items}</ul>" * bool(items)
            + f'<table style="margin-left:0;table-layout:auto">{"".join(rows)}</table>'
            f"<p><small>{_KEY} A bar's blue part is needed, and its orange part is waste.</small>"
            "</p>"
        )

    def _verdict(self) -> str:
        return f"{counted(len(self.findings), 'finding')}:" if self.findings else "✓ No findings."

    def _costs_at(self, line: int) -> list[Cost]:
        return list(costs_of(self.by_line[line])) if line in self.by_line else []

    def _findings_at(self, line: int) -> list[Finding]:
        at_line = (each for each in self.findings if line in (each.line, each.other_line))
        return list({(each.kind, each.is_warning): each for each in at_line}.values())

    def _excerpt(self) -> Iterator[tuple[int, str]]:
        """The lines that have something to say, and their neighbours. Number 0 marks a gap."""
        lines = self.source.rstrip().split("\n")
        marked = {*self.by_line, *(n for f in self.findings for n in (f.line, f.other_line) if n)}
        near = range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)
        shown = sorted({n + step for n in marked for step in near} & set(range(1, len(lines) + 1)))
        for previous, number in zip([0, *shown], shown, strict=False):
            if previous and number > previous + 1:
                yield (0, "") if number > previous + 2 else (previous + 1, lines[previous])
            yield number, lines[number - 1]


def _row(number: str, code: str, notes: Sequence[str], background: str) -> str:
    cell = '<td style="padding:0 .5em;vertical-align:top;max-width:none;text-align:'
    return (
        f'<tr style="background:{background}">{cell}right;color:grey">{number}</td>'
        f'{cell}left;white-space:pre-wrap;font-family:monospace">{html.escape(code)}</td>'
        f'{cell}left;white-space:nowrap">{"".join(notes)}</td></tr>'
    )


def _bar(cost: Cost, most: float) -> str:
    end = 100 * cost.amount / most if most else 0
    useful = end * cost.useful_share
    stops = f"{_USEFUL} {useful:.0f}%,{_WASTED} {useful:.0f}% {end:.0f}%,transparent {end:.0f}%"
    return f'<div style="background:linear-gradient(90deg,{stops})">{cost.words}</div>'


def _mark(finding: Finding) -> str:
    return "⚠" if finding.is_warning else "✗"


def _wrapped(text: str, indent: str) -> str:
    return textwrap.fill(text, 100, initial_indent=indent, subsequent_indent=indent * 2)
