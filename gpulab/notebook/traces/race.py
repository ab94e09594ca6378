"""Draws a race as two threads that meet on one cell."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

import ipywidgets
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from gpulab.checking.trace import Trace
from gpulab.emulator.tracing.findings import Finding
from gpulab.emulator.tracing.tables import Access
from gpulab.emulator.tracing.witnesses import Witness
from gpulab.notebook.picture import COLOURS, DPI, WIDTH_INCHES, Picture
from gpulab.notebook.sliding import SlidingPicture
from gpulab.notebook.traces.stepping import quoted, require_trace

_CELLS = 13
_VERBS = {Access.READ: "reads", Access.WRITE: "writes", Access.ATOMIC: "updates atomically"}


def draw_race(report: Trace) -> Races:
    """Draws the races of a trace, with a slider if there are several."""
    require_trace(report)
    return Races(report)


class Races(SlidingPicture):
    def __init__(self, report: Trace) -> None:
        self._report = report
        self._races = [finding for finding in report.findings if finding.kind == "race"]
        last = len(self._races) - 1
        super().__init__({"race": ipywidgets.IntSlider(0, 0, last)} if last > 0 else {})

    def _draw(self) -> tuple[Picture, Sequence[str]]:
        if not self._races:  # No error, so that a notebook still runs when its race is mended.
            figure = Figure(figsize=(WIDTH_INCHES, 0.4), dpi=DPI)
            figure.text(0.01, 0.35, "This trace has no race.", size=10.5)
            return Picture.of(figure, "no race"), []
        race = self._races[self._position().get("race", 0)]
        figure = Figure(figsize=(WIDTH_INCHES, 3.9), dpi=DPI)
        axes = figure.add_axes((0.01, 0.14, 0.98, 0.76), xlim=(0, _CELLS), ylim=(-3.2, 3.2))
        axes.set_axis_off()
        x = _draw_cells(axes, race, race._length)
        for side, witness in zip((1, -1), race._witnesses, strict=True):
            _draw_thread(axes, witness, quoted(self._report, witness.line), x, side)
        heading = (
            f"Two threads meet on {race.buffer}[{race.index}], and nothing says which is first"
        )
        if race.count > 1:
            heading += f" (one of {race.count:,} such meetings)"
        figure.text(0.01, 0.94, heading, size=10.5)
        cause = textwrap.fill(race.message[race.message.index("Likely cause") :], 130)
        figure.text(0.01, 0.1, cause, size=9, va="top", color="#555")
        return Picture.of(figure, heading), []


def _draw_cells(axes: Axes, race: Finding, length: int) -> float:
    """Draws the cells around the contested one, and returns the middle of that one."""
    contested = race.index or 0
    first = max(0, min(contested - _CELLS // 2, length - _CELLS))
    indices = range(first, min(length, first + _CELLS))
    margin = (_CELLS - len(indices)) / 2
    for left, index in enumerate(indices):
        colour = "#f0a878" if index == contested else "#eeeeee"
        axes.add_patch(Rectangle((margin + left, -0.5), 1, 1, facecolor=colour, edgecolor="white"))
        axes.text(margin + left + 0.5, 0, f"[{index}]", ha="center", va="center", size=9)
    return margin + contested - first + 0.5


def _draw_thread(axes: Axes, witness: Witness, code: str, x: float, side: int) -> None:
    """Draws a thread and its arrow to `x`: above the cells if `side` is 1, and below if -1."""
    reads = witness.access == Access.READ
    colour = COLOURS[0] if reads else COLOURS[5]
    axes.add_patch(Rectangle((0, side * 1.7), _CELLS, side * 1.4, color=colour, alpha=0.15))
    axes.text(0.15, side * 2.4 + 0.3, witness.name, va="center", size=10, weight="bold")
    axes.text(0.15, side * 2.4 - 0.3, code, va="center", size=9, family="monospace")
    arrow = {"arrowstyle": "<|-" if reads else "-|>", "color": colour, "linewidth": 2}
    axes.annotate("", (x, side * 0.5), (x, side * 1.7), arrowprops=arrow)
    is_left = x < _CELLS / 2 + 1
    beside, anchor = (x + 0.15, "left") if is_left else (x - 0.15, "right")
    verb = _VERBS[witness.access]
    axes.text(beside, side * 1.1, verb, ha=anchor, va="center", size=10, color=colour)
