"""`explore`: sliders that drive a speedup plot and a roofline."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import ipywidgets
import torch

from gpulab.checking import candidates, harness
from gpulab.checking.candidates import Candidate
from gpulab.measure import memory
from gpulab.measure.bench import is_live, leaderboards
from gpulab.measure.leaderboard import Leaderboard
from gpulab.measure.progress import with_progress
from gpulab.measure.sweep import Position, Sweep, sliders_from_sizes
from gpulab.notebook.picture import Picture
from gpulab.notebook.plots.speedups import SweepPlot
from gpulab.notebook.sliding import SlidingPicture
from gpulab.problems.problem import Problem
from gpulab.problems.tensors import dtype_name


def explore(
    kernels: Candidate | Sequence[Candidate],
    problem: Problem | Sweep,
    *,
    gpu: str | None = None,
    **sliders: Sequence[Any],
) -> Explorer:
    """Plots kernels against PyTorch, with a slider for each list of values.

    `explore(kernel, problem, block_size=[64, 256], size=[32, 128])` puts the first slider on the
    horizontal axis. A `Sweep` brings its own sliders, and with none the problem's sizes get some.
    Times are live on a GPU. Without one, or with `gpu="H100"`, they are recorded.
    """
    chosen: list[Candidate] = harness.as_list(kernels)
    if isinstance(problem, Sweep):
        sliders = {**problem.sliders, **sliders}
        problem = problem.problem
    harness.require_problem(problem)
    all_sliders = sliders or sliders_from_sizes(problem, memory.sizes_told_to_all(chosen))
    if not all_sliders:
        raise ValueError("explore needs a slider, such as block_size=[64, 128, 256]")
    sweep = Sweep(problem, **all_sliders)
    if not is_live(chosen, gpu):
        return Explorer(chosen, sweep, memory.Limit(), gpu)
    problems = list({sweep._at(position)[0] for position in sweep._positions()})
    return memory.within_memory(problems, chosen, lambda limit: Explorer(chosen, sweep, limit, gpu))


class Explorer(SlidingPicture):
    """`sliders` holds the widgets by name, and `board` the leaderboard where they stand."""

    def __init__(
        self, kernels: Sequence[Candidate], sweep: Sweep, limit: memory.Limit, gpu: str | None
    ) -> None:
        if limit.name in sweep.sliders:
            fitting = [min(value, limit.most) for value in sweep.sliders[limit.name]]
            sweep = Sweep(limit.applied_to(sweep.problem), **sweep.sliders | {limit.name: fitting})
        _, settings = sweep._at(next(sweep._positions()))
        settings.pop("timing", None)
        candidates.require_known_settings(kernels, sweep.problem, settings)
        self._kernels = kernels
        self._sweep = sweep
        self._limit = limit
        self._gpu = gpu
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
        """Where a slider starts: as the problem has it, or else as the kernels do by default."""
        problem = self._sweep.problem
        usual: dict[str, object] = {"size": problem.sizes.get("width")}
        for kernel in self._kernels:
            usual |= candidates.defaults_of(kernel)
        usual["dtype"] = problem._definition.dtype
        fields = getattr(problem, "__dict__", {})  # A ready-made problem has some.
        return (usual | problem.sizes | fields).get(name)

    def _measure(self, positions: Sequence[Position]) -> list[Leaderboard]:
        """A leaderboard for each position. Those of one problem share a run, and all are cached."""
        missing: dict[Problem, dict[tuple[Any, ...], harness.Settings]] = {}
        for position in positions:
            key = tuple(position.values())
            if key not in self._boards:
                problem, settings = self._sweep._at(position)
                missing.setdefault(self._limit.applied_to(problem), {})[key] = settings
        for problem, variants in with_progress(missing.items(), "measuring"):
            boards = leaderboards(self._kernels, problem, list(variants.values()), self._gpu)
            if self._limit.name and problem.sizes[self._limit.name] == self._limit.most:
                boards = [dataclasses.replace(board, _cut=self._limit.remark) for board in boards]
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
