"""`bench`: how fast is this kernel, beside PyTorch and the floor?"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from gpulab.errors import UnsupportedInput
from gpulab.lessons.problem import Problem
from gpulab.measure import harness, live, memory, recordings, scale
from gpulab.measure.check import check, try_without_tracing
from gpulab.measure.harness import Entrant, Operator, Settings
from gpulab.measure.leaderboard import SMALLER_SIZES_ONLY, Leaderboard, Row
from gpulab.measure.results import PEERS, Result, Run, Trial, key_of, timing_method
from gpulab.measure.traffic import traffic_table
from gpulab.runtime.module import Function, parameters_of


def bench(
    kernels: Entrant | Sequence[Entrant], problem: Problem, *, timing: str = "cold", **settings: Any
) -> Leaderboard:
    """Checks and times kernels on a problem, beside eager PyTorch, `torch.compile` and the floor.

    With no GPU the times come from recordings, and only for kernels whose code is unchanged. An
    edited kernel gets its traced counters, beside those of the course's kernel of that name.
    `settings` such as `block_size=128` go to each kernel that has that parameter. `timing` is
    "cold", or one of two mistakes: "warm" leaves the data in L2, and "host" does not wait.
    A problem that is too large for the GPU's memory is measured with a smaller batch.
    """
    harness.require_problem(problem)
    entrants = harness.as_list(kernels)
    harness.require_known_settings(entrants, problem, settings)

    def measure(batch: int) -> Leaderboard:
        (board,) = leaderboards(entrants, problem.but(batch=batch), [settings | {"timing": timing}])
        return dataclasses.replace(board, _cut=memory.describe_cut(batch, problem.shape[0]))

    if harness.runs_on_gpu(entrants):
        return memory.with_a_batch_that_fits(
            problem.shape[0],
            lambda batch: memory.bytes_to_measure(problem.but(batch=batch)),
            measure,
        )
    board = measure(problem.shape[0])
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
    recorded = not harness.runs_on_gpu(kernels)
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


def _result(entry: Trial | Result, problem: Problem, run: Run | None) -> Result:
    if isinstance(entry, Result):
        return entry
    if run and (found := run.find(entry)):
        return dataclasses.replace(found, name=entry.name)
    if entry.function is None:
        return Result(entry.name, {})
    # Emulator time says nothing about a GPU, but the emulator can tell right from wrong.
    correct, difference, coverage = _emulated_verdict(entry.function, problem, entry.settings)
    source = entry.identity["source"]
    is_known = run is None or any(each.identity.get("source") == source for each in run.results)
    reason = "it was not recorded here" if is_known else "no recording has this code"
    return Result(
        entry.name,
        {},
        correct=correct,
        largest_difference=difference if math.isfinite(difference) else None,
        note=f"checked on the emulator{coverage}; timing it needs a GPU, because {reason}",
    )


def _emulated_verdict(
    function: Function, problem: Problem, settings: Settings
) -> tuple[bool, float, str]:
    """Whether it is right, its largest difference, and words on the sizes that this covers."""
    report = check(function, problem, device="cpu", **settings)
    if not report.passed:
        return False, report.largest_difference, ", and gpulab.check says what is wrong"
    # The whole problem if that is quick, and else one image, whose sides small cases do not have.
    relatives = [problem, problem.but(batch=1)]
    if {"channels", "planes"} & {parameter.name for parameter in parameters_of(function)}:
        relatives.append(problem.but(batch=1, channels=1))
    case = next(filter(scale.is_quick_to_emulate, relatives), None)
    result = try_without_tracing(function, case, settings) if case else None
    if result and result.outcome == "wrong":
        first_line = result.detail.partition("\n")[0].rstrip(".")
        return False, result.largest_difference, f", where it fails {case} ({first_line})"
    if result and result.outcome == "right" and case == problem:
        return True, max(report.largest_difference, result.largest_difference), ""
    return True, report.largest_difference, SMALLER_SIZES_ONLY


def _rows(results: Sequence[Result], problem: Problem, run: Run | None) -> tuple[Row, ...]:
    eager, compiled = (result.timing for result in results[-len(PEERS) :])
    rows = []
    for result in results:
        verdict = (result.name, result.correct, result.largest_difference, result.note)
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
