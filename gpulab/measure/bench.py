"""`bench`: how fast is this kernel, beside PyTorch and the floor?"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from gpulab.errors import UnsupportedInput
from gpulab.lessons.problem import Problem
from gpulab.measure import harness, live, recordings
from gpulab.measure.check import check
from gpulab.measure.harness import Entrant, Operator, Settings
from gpulab.measure.leaderboard import Leaderboard, Row
from gpulab.measure.results import PEERS, Result, Run, Trial, key_of, timing_method
from gpulab.measure.traffic import traffic_table
from gpulab.runtime.module import default_device


def bench(
    kernels: Entrant | Sequence[Entrant], problem: Problem, *, timing: str = "cold", **settings: Any
) -> Leaderboard:
    """Checks and times kernels on a problem, beside eager PyTorch, `torch.compile` and the floor.

    With no GPU the times come from recordings, and only for kernels whose code is unchanged. An
    edited kernel gets its traced counters, beside those of the course's kernel of that name.
    `settings` such as `block_size=128` go to each kernel that has that parameter. `timing` is
    "cold", or one of two mistakes: "warm" leaves the data in L2, and "host" does not wait.
    """
    harness.require_problem(problem)
    entrants = harness.as_list(kernels)
    harness.require_known_settings(entrants, problem, settings)
    board = leaderboards(entrants, problem, [settings | {"timing": timing}])[0]
    untimed = {
        row.name: kernel
        for kernel, row in zip(entrants, board.rows, strict=False)
        if row.correct and row.microseconds is None and not isinstance(kernel, Operator)
    }
    return dataclasses.replace(board, _traffic=traffic_table(untimed, problem, settings))


def leaderboards(
    kernels: Sequence[Entrant], problem: Problem, variants: Sequence[Settings]
) -> list[Leaderboard]:
    """A leaderboard for each variant of the settings, all from one run."""
    lineups = [lineup(kernels, problem, settings) for settings in variants]
    recorded = default_device().type == "cpu"
    trials = distinct_trials([each for row in lineups for each in row])
    run = recordings.best_run(problem, trials) if recorded else live.measure(problem, trials)
    return [
        Leaderboard(
            problem,
            _rows([_result(entry, problem, run) for entry in entries], problem, run),
            run.machine if run else None,
            recorded,
            timing_method(settings),
        )
        for entries, settings in zip(lineups, variants, strict=True)
    ]


def lineup(
    kernels: Sequence[Entrant], problem: Problem, settings: Settings
) -> list[Trial | Result]:
    """A trial for each kernel and peer, or at once a result for a kernel that cannot take part."""
    entries: list[Trial | Result] = []
    for name, kernel in zip(harness.labels_for(kernels, PEERS), kernels, strict=True):
        try:
            entries.append(Trial.of_entrant(name, kernel, problem, settings))
        except UnsupportedInput as refusal:
            entries.append(Result(name, {}, note=str(refusal).removeprefix(f"{name} ")))
    return [*entries, *Trial.of_peers(settings)]


def distinct_trials(entries: Sequence[Trial | Result]) -> list[Trial]:
    return list(
        {key_of(each.identity): each for each in entries if isinstance(each, Trial)}.values()
    )


def _result(entry: Trial | Result, problem: Problem, run: Run | None) -> tuple[str, Result]:
    if isinstance(entry, Result):
        return entry.name, entry
    found = run and run.find(entry)
    if found or entry.function is None:
        return entry.name, found or Result(entry.name, {})
    # Emulator time says nothing about a GPU, but the emulator can tell right from wrong.
    report = check(entry.function, problem, **entry.settings)
    difference = report.largest_difference
    source = entry.identity["source"]
    is_known = run is None or any(each.identity.get("source") == source for each in run.results)
    reason = "it was not recorded here" if is_known else "no recording has this code"
    return entry.name, Result(
        entry.name,
        {},
        correct=report.passed,
        largest_difference=difference if math.isfinite(difference) else None,
        note=f"checked on the emulator; timing it needs a GPU, because {reason}",
    )


def _rows(
    results: Sequence[tuple[str, Result]], problem: Problem, run: Run | None
) -> tuple[Row, ...]:
    eager, compiled = (result.timing for _, result in results[-len(PEERS) :])
    rows = []
    for name, result in results:
        verdict = (name, result.correct, result.largest_difference, result.note)
        if run is None or result.timing is None:
            rows.append(Row(*verdict))
            continue
        microseconds = result.timing.median
        bytes_per_second = 1e6 * problem.bytes / microseconds
        rows.append(
            Row(
                *verdict,
                microseconds=microseconds,
                spread=result.timing.spread,
                over_eager=eager.median / microseconds if eager else None,
                over_compiled=compiled.median / microseconds if compiled else None,
                share_of_floor=bytes_per_second / run.machine.bytes_per_second,
                bytes_per_second=bytes_per_second,
                flops_per_second=1e6 * problem.flops / microseconds,
            )
        )
    return tuple(rows)
