"""Draws which cells a thread, its warp and its block read and write, on each array's own grid."""

from __future__ import annotations

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gpulab.checking.trace import Trace
from gpulab.emulator.tracing.requests import LaunchRequests, Rows, Touches
from gpulab.emulator.tracing.tables import WARP_SIZE, Access
from gpulab.notebook.picture import DPI, WIDTH_INCHES, Picture
from gpulab.notebook.traces.array_view import ArrayView
from gpulab.notebook.traces.stepping import (
    Stepper,
    buffer_names,
    launch_of,
    quoted,
    requests_that_touch,
)

_MOST_BUFFERS = 8
_HEAD, _TITLE, _FOOT, _LEFT = 0.85, 0.32, 0.42, 0.6  # Margins, in inches.
_LARGEST_CELL, _TALLEST_ARRAY = 0.22, 2.4
_SHADES = {  # Darker for the narrower scope, which is drawn last.
    "block reads": "#b9d9ee",
    "block writes": "#f9e0a8",
    "warp reads": "#56a4d3",
    "warp writes": "#eaa92a",
    "thread reads": "#004a78",
    "thread writes": "#a34400",
}


def draw_footprint(
    report: Trace,
    *,
    buffers: Sequence[str] | None = None,
    launch: int = 0,
    block: int = 0,
    warp: int = 0,
    lane: int = 0,
    step: int = 0,
) -> Footprint:
    """Shades what one thread, its warp and its block touch. Dots mark the warp's current step.

    `buffers` names up to eight arrays; by default they are the launch's first. The other arguments
    say where the sliders start.
    """
    requests = launch_of(report, launch)
    names = buffer_names(requests)
    chosen = names[:_MOST_BUFFERS] if buffers is None else list(buffers)
    if isinstance(buffers, str) or set(chosen) - set(names) or not 0 < len(chosen) <= _MOST_BUFFERS:
        raise ValueError(f"buffers must be a list of up to {_MOST_BUFFERS} of {', '.join(names)}")
    numbers = [names.index(name) for name in chosen]
    rows = requests_that_touch(report, requests.rows, numbers)
    left_out = [name for name in names if name not in chosen] if buffers is None else []
    start = {"block": block, "warp": warp, "lane": lane, "step": step}
    return Footprint(numbers, left_out, report, requests, rows, **start)


class Footprint(Stepper):
    def __init__(
        self,
        numbers: Sequence[int],
        left_out: Sequence[str],
        report: Trace,
        launch: LaunchRequests,
        rows: Rows,
        **start: int,
    ) -> None:
        self._left_out = left_out
        buffers = {number: launch.buffers[number] for number in numbers}
        self._views = {
            number: ArrayView.of(buffer, report._tensors.get(buffer.name.decode()))
            for number, buffer in buffers.items()
        }
        super().__init__(report, launch, rows, **start)

    def _draw_at(self, of_block: Rows, steps: Sequence[int]) -> Picture:
        at = self._position()
        touches = Touches(self._report._traced.tables, of_block)
        in_warp = of_block["warp"][touches.request] == at["warp"]
        has_lanes = of_block["lanes_at_once"][touches.request] > 0
        scopes = (True, in_warp, in_warp & has_lanes & (touches.lane == at["lane"]))
        reads = touches.access == Access.READ
        inside = ~self._launch.overruns(touches)
        layers = [scope & way for scope in scopes for way in (reads, ~reads)]
        current = steps[at["step"]] if at["step"] < len(steps) else None

        figure, boxes = _lay_out(list(self._views.values()))
        for (number, view), box in zip(self._views.items(), boxes, strict=True):
            element_bytes = self._launch.buffers[number].element_bytes
            *shaded, dotted = (
                touches.elements(layer & inside & (touches.buffer == number), element_bytes)
                for layer in (*layers, touches.request == current)
            )
            cell_points = 72 * box[2] * WIDTH_INCHES / view.cells_across
            colours = list(zip(_SHADES.values(), shaded, strict=True))
            view.draw(figure.add_axes(box), cell_points, colours, dotted)

        height = figure.get_figheight()
        thread = at["warp"] * WARP_SIZE + at["lane"]
        heading = f"{self._place()}, lane {at['lane']}"
        if thread < self._launch.threads:
            heading += f" = thread {self._launch.thread_index(thread)}"
        code = "none" if current is None else quoted(self._report, self._line_of(of_block[current]))
        figure.text(0.01, 1 - 0.22 / height, heading, size=10.5)
        step = f"• step {at['step']}, {code}"
        figure.text(0.01, 1 - 0.47 / height, step, family="monospace", size=9)
        key = [Patch(color=colour, label=label) for label, colour in _SHADES.items()]
        corner = (0.003, 1 - 0.53 / height)
        figure.legend(
            handles=key,
            ncols=len(key),
            loc="upper left",
            bbox_to_anchor=corner,
            frameon=False,
            fontsize=9,
        )
        if self._left_out:
            names = ", ".join(self._left_out)
            note = f"Not drawn: {names}. Choose arrays with buffers=[...]."
            figure.text(0.01, 0.06 / height, note, size=9)
        return Picture.of(figure, f"the cells that are read and written. {heading}")


def _lay_out(views: Sequence[ArrayView]) -> tuple[Figure, list[tuple[float, float, float, float]]]:
    """Two arrays to a row, with square cells. No slider changes this, so the page never jumps."""
    per_row = min(2, len(views))
    column = WIDTH_INCHES / per_row
    boxes, top = [], _HEAD
    for first in range(0, len(views), per_row):
        heights = []
        for place, view in enumerate(views[first : first + per_row]):
            fits_across = (column - _LEFT - 0.1) / view.cells_across
            cell = min(_LARGEST_CELL, fits_across, _TALLEST_ARRAY / view.cells_down)
            heights.append(cell * view.cells_down)
            bottom = top + _TITLE + heights[-1]
            boxes.append((place * column + _LEFT, bottom, cell * view.cells_across, heights[-1]))
        top += _TITLE + max(heights) + _FOOT
    shares = [(x / WIDTH_INCHES, 1 - y / top, w / WIDTH_INCHES, h / top) for x, y, w, h in boxes]
    return Figure(figsize=(WIDTH_INCHES, top), dpi=DPI), shares
