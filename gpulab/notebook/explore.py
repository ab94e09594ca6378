"""`explore`: sliders that drive a speedup plot and a roofline."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import ipywidgets
import torch

from gpulab.lessons.problem import Problem, dtype_name
from gpulab.lessons.sweep import Position, Sweep
from gpulab.measure import harness, memory
from gpulab.measure.bench import leaderboards
from gpulab.measure.harness import Entrant
from gpulab.measure.leaderboard import Leaderboard
from gpulab.measure.progress import with_progress
from gpulab.notebook.picture import Picture
from gpulab.notebook.plots import SweepPlot
from gpulab.notebook.sliding import SlidingPicture


def explore(
    kernels: Entrant | Sequence[Entrant], problem: Problem | Sweep, **sliders: Sequence[Any]
) -> Explorer:
    """Plots kernels against PyTorch, with a slider for each list of values.

    `explore(kernel, problem, block_size=[64, 256], size=[32, 128])` puts the first slider on the
    horizontal axis. A `Sweep` brings its own sliders. Times are live on a GPU, and else recorded.
    """
    if isinstance(problem, Sweep):
        sliders = {**problem.sliders, **sliders}
        problem = problem.problem
    if not sliders:
        raise ValueError("explore needs a slider, such as block_size=[64, 128, 256]")
    entrants, sweep = harness.as_list(kernels), Sweep(problem, **sliders)
    problems = {sweep._at(position)[0] for position in sweep._positions()}
    wanted = max(each.shape[0] for each in problems)
    if not harness.runs_on_gpu(entrants):
        return Explorer(entrants, sweep, wanted, wanted)
    # One limit serves every position of the sliders, so that their times can be compared.
    return memory.with_a_batch_that_fits(
        wanted,
        lambda batch: max(memory.bytes_to_measure(_limited(each, batch)) for each in problems),
        lambda batch: Explorer(entrants, sweep, batch, wanted),
    )


class Explorer(SlidingPicture):
    """`sliders` holds the widgets by name, and `board` the leaderboard where they stand."""

    def __init__(
        self, kernels: Sequence[Entrant], sweep: Sweep, most_batch: int, wanted_batch: int
    ) -> None:
        self._most_batch = most_batch
        self._cut = memory.describe_cut(most_batch, wanted_batch)
        if "batch" in sweep.sliders:
            batches = [min(batch, most_batch) for batch in sweep.sliders["batch"]]
            sweep = Sweep(_limited(sweep.problem, most_batch), **sweep.sliders | {"batch": batches})
        _, settings = sweep._at(next(sweep._positions()))
        settings.pop("timing", None)
        harness.require_known_settings(kernels, sweep.problem, settings)
        self._kernels = kernels
        self._sweep = sweep
        self._boards: dict[tuple[Any, ...], Leaderboard] = {}
        axis, values = next(iter(sweep.sliders.items()))
        self._plot = SweepPlot(axis, list(map(_label, values)))
        super().__init__({name: self._make_slider(name) for name in sweep.sliders})

    @property
    def board(self) -> Leaderboard:
        return self._measure([self._position()])[0]

    def _make_slider(self, name: str) -> ipywidgets.SelectionSlider:
        values = self._sweep.sliders[name]
        usual = self._usual_value(name)
        return ipywidgets.SelectionSlider(
            options=[(_label(value), value) for value in values],
            value=usual if usual in values else values[0],
        )

    def _usual_value(self, name: str) -> object:
        problem = self._sweep.problem
        defaults = {each.name: each.default for each in harness.parameters_among(self._kernels)}
        return (defaults | problem._sizes() | vars(problem) | {"size": problem.shape[3]}).get(name)

    def _measure(self, positions: Sequence[Position]) -> list[Leaderboard]:
        """Positions that share a problem are measured in one run, and none is measured twice."""
        missing: dict[Problem, dict[tuple[Any, ...], harness.Settings]] = {}
        for position in positions:
            if (key := tuple(position.values())) not in self._boards:
                problem, settings = self._sweep._at(position)
                missing.setdefault(_limited(problem, self._most_batch), {})[key] = settings
        for problem, variants in with_progress(missing.items(), "measuring"):
            boards = leaderboards(self._kernels, problem, list(variants.values()))
            if problem.shape[0] == self._most_batch:
                boards = [dataclasses.replace(board, _cut=self._cut) for board in boards]
            self._boards.update(zip(variants, boards, strict=True))
        return [self._boards[tuple(position.values())] for position in positions]

    def _draw(self) -> tuple[Picture, Sequence[str]]:
        position = self._position()
        axis, values = next(iter(self._sweep.sliders.items()))
        boards = self._measure([position | {axis: value} for value in values])
        chosen = values.index(position[axis])
        return self._plot.draw(boards, chosen), boards[chosen]._notes()


def _limited(problem: Problem, most_batch: int) -> Problem:
    return problem.but(batch=min(problem.shape[0], most_batch))


def _label(value: object) -> str:
    return dtype_name(value) if isinstance(value, torch.dtype) else str(value)
