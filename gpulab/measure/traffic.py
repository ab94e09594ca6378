"""Traced counters side by side. With no GPU they stand in for an edited kernel's time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gpulab.emulator.counters import NAMES
from gpulab.errors import UnsupportedInput
from gpulab.lessons.problem import Problem
from gpulab.lessons.rungs import RUNGS, rung
from gpulab.measure import harness
from gpulab.measure.harness import Kernel, Settings
from gpulab.measure.tables import Table, Tabular, percent
from gpulab.measure.trace import is_traceable, trace
from gpulab.runtime.module import name_of, program_of


@dataclass(frozen=True, repr=False)
class Traffic(Tabular):
    _counters: Table

    def _table(self) -> Table:
        return self._counters


def traffic(kernels: Kernel | Sequence[Kernel], problem: Problem, **settings: Any) -> Traffic:
    """Traces kernels on a strip of a problem's first image, and tabulates their counters."""
    harness.require_problem(problem)
    entrants = harness.as_list(kernels)
    harness.require_known_settings(entrants, problem, settings)
    named = dict(zip(harness.labels_for(entrants), entrants, strict=True))
    table = traffic_table(named, problem, settings)
    if table is None:
        raise ValueError(f"no kernel here runs cleanly on {problem._sample()}: try gpulab.trace")
    return Traffic(table)


def traffic_table(
    kernels: Mapping[str, Kernel], problem: Problem, settings: Settings
) -> Table | None:
    sample = problem._sample()
    columns = {}
    for label, kernel in _with_originals(kernels) if is_traceable(sample) else ():
        try:
            function = harness.function_for(kernel, sample)
            report = trace(function, sample, **harness.settings_for(function, sample, settings))
        except UnsupportedInput:
            continue
        if all(finding.is_warning for finding in report.findings):
            columns[label] = report.counters
    if not columns:
        return None
    rows = [
        [name.replace("_", " "), *(_show(name, each[name]) for each in columns.values())]
        for name in NAMES
        if any(each[name] for each in columns.values())
    ]
    note = (
        "Counts are as the source is written, and are not times. gpulab.trace shows them by line."
    )
    return Table(f"Traced on {sample}", ("counter", *columns), rows, frozenset({0}), [note])


def _with_originals(kernels: Mapping[str, Kernel]) -> Iterator[tuple[str, Kernel]]:
    for label, kernel in kernels.items():
        yield label, kernel
        if (name := name_of(kernel)) in RUNGS:
            original = rung(name)
            if program_of(original).source.fingerprint != program_of(kernel).source.fingerprint:
                yield f"{name} as shipped", original


def _show(name: str, value: float) -> str:
    return percent(value) if name.endswith("efficiency") else f"{value:,.0f}"
