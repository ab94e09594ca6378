"""`explore`: sliders that drive a speedup plot and a roofline."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import ipywidgets
import torch
from tqdm.auto import tqdm

from gpulab.lessons.problem import Problem, dtype_name
from gpulab.lessons.sweep import Position, Sweep
from gpulab.measure import harness
from gpulab.measure.bench import leaderboards
from gpulab.measure.harness import Entrant
from gpulab.measure.leaderboard import Leaderboard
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
    return Explorer(harness.as_list(kernels), Sweep(problem, **sliders))


class Explorer(SlidingPicture):
    """`sliders` holds the widgets by name, and `board` the leaderboard where they stand."""

    def __init__(self, kernels: Sequence[Entrant], sweep: Sweep) -> None:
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
                missing.setdefault(problem, {})[key] = settings
        for problem, variants in tqdm(missing.items(), "measuring", delay=2, leave=False):
            boards = leaderboards(self._kernels, problem, list(variants.values()))
            self._boards.update(zip(variants, boards, strict=True))
        return [self._boards[tuple(position.values())] for position in positions]

    def _draw(self) -> tuple[Picture, Sequence[str]]:
        position = self._position()
        axis, values = next(iter(self._sweep.sliders.items()))
        boards = self._measure([position | {axis: value} for value in values])
        chosen = values.index(position[axis])
        return self._plot.draw(boards, chosen), boards[chosen]._notes()


def _label(value: object) -> str:
    return dtype_name(value) if isinstance(value, torch.dtype) else str(value)
