"""Draws which cells a thread, its warp and its block read and write, on each array's own grid."""

from __future__ import annotations

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gpulab.checking.trace import Trace
from gpulab.emulator.tracing.requests import LaunchRequests, Rows, Touches
from gpulab.emulator.tracing.tables import WARP_SIZE, Access
from gpulab.notebook.picture import DPI, WIDTH_INCHES, Box, Picture, add_axes
from gpulab.notebook.traces.array_view import ArrayView
from gpulab.notebook.traces.stepping import (
    Stepper,
    buffer_names,
    launch_of,
    quoted,
    requests_that_touch,
)

_MOST_BUFFERS = 8

# In inches.
_HEADING_HEIGHT = 0.85
_ABOVE_ARRAY, _BELOW_ARRAY, _LEFT_OF_ARRAY = 0.32, 0.42, 0.6
_LARGEST_CELL = 0.22
_TALLEST_ARRAY = 2.4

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
    return Footprint(
        numbers, left_out, report, requests, rows, block=block, warp=warp, lane=lane, step=step
    )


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
        in_thread = in_warp & has_lanes & (touches.lane == at["lane"])
        reads = touches.access == Access.READ
        # In the order of _SHADES.
        layers = [
            reads,
            ~reads,
            in_warp & reads,
            in_warp & ~reads,
            in_thread & reads,
            in_thread & ~reads,
        ]
        in_bounds = ~self._launch.overruns(touches)
        current = steps[at["step"]] if at["step"] < len(steps) else None

        figure, boxes = _lay_out(list(self._views.values()))
        for (number, view), box in zip(self._views.items(), boxes, strict=True):
            element_bytes = self._launch.buffers[number].element_bytes
            in_array = in_bounds & (touches.buffer == number)
            shaded = [
                (colour, touches.elements(layer & in_array, element_bytes))
                for colour, layer in zip(_SHADES.values(), layers, strict=True)
            ]
            dotted = touches.elements((touches.request == current) & in_array, element_bytes)
            cell_points = 72 * box.width / view.cells_across
            view.draw(add_axes(figure, box), cell_points, shaded, dotted)

        thread = at["warp"] * WARP_SIZE + at["lane"]
        heading = f"{self._place()}, lane {at['lane']}"
        if thread < self._launch.threads:
            heading += f" = thread {self._launch.thread_index(thread)}"
        code = "none" if current is None else quoted(self._report, self._line_of(of_block[current]))
        self._annotate(figure, heading, f"• step {at['step']}, {code}")
        return Picture.of(figure, f"the cells that are read and written. {heading}")

    def _annotate(self, figure: Figure, heading: str, step: str) -> None:
        """Writes the heading, the current step, the key, and which arrays are left out."""
        height = figure.get_figheight()
        figure.text(0.01, 1 - 0.22 / height, heading, size=10.5)
        figure.text(0.01, 1 - 0.47 / height, step, family="monospace", size=9)
        key = [Patch(color=colour, label=label) for label, colour in _SHADES.items()]
        figure.legend(
            handles=key,
            ncols=len(key),
            loc="upper left",
            bbox_to_anchor=(0.003, 1 - 0.53 / height),
            frameon=False,
            fontsize=9,
        )
        if self._left_out:
            names = ", ".join(self._left_out)
            note = f"Not drawn: {names}. Choose arrays with buffers=[...]."
            figure.text(0.01, 0.06 / height, note, size=9)


def _lay_out(views: Sequence[ArrayView]) -> tuple[Figure, list[Box]]:
    """A figure, and a box in it for each array: two to a row, with square cells.

    No slider changes the layout, so the page never jumps.
    """
    per_row = min(2, len(views))
    column_width = WIDTH_INCHES / per_row
    boxes = []  # Measured down from the top, until the figure's height is known.
    height = _HEADING_HEIGHT
    for first in range(0, len(views), per_row):
        tallest = 0.0
        for column, view in enumerate(views[first : first + per_row]):
            fits_across = (column_width - _LEFT_OF_ARRAY - 0.1) / view.cells_across
            cell = min(_LARGEST_CELL, fits_across, _TALLEST_ARRAY / view.cells_down)
            array_height = cell * view.cells_down
            left = column * column_width + _LEFT_OF_ARRAY
            bottom = height + _ABOVE_ARRAY + array_height
            boxes.append(Box(left, bottom, cell * view.cells_across, array_height))
            tallest = max(tallest, array_height)
        height += _ABOVE_ARRAY + tallest + _BELOW_ARRAY
    figure = Figure(figsize=(WIDTH_INCHES, height), dpi=DPI)
    return figure, [box._replace(bottom=height - box.bottom) for box in boxes]
