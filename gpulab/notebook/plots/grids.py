"""Draws tiny tensors as grids of coloured, labelled cells."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from gpulab.notebook.picture import COLOURS, DPI, WIDTH_INCHES, Picture

_LARGEST_CELL_INCHES = 0.38
_MARGIN_INCHES, _TITLE_LINE_INCHES = 0.15, 0.2
_GAP_CELLS = 1.5


@dataclass(frozen=True)
class Grid:
    """`groups` gives each cell a colour by number, or -1 for none. `labels` are written in them."""

    title: str
    groups: ArrayLike
    labels: ArrayLike | None = None


def draw_grids(*grids: Grid, stacked: bool = False) -> Picture:
    """Draws grids side by side, or one above the other, with cells of one size."""
    shapes = np.array([np.atleast_2d(np.asarray(each.groups)).shape for each in grids])
    cells_across = shapes[:, 1].max() if stacked else (shapes[:, 1] + _GAP_CELLS).sum() - _GAP_CELLS
    cell = min(_LARGEST_CELL_INCHES, (WIDTH_INCHES - 2 * _MARGIN_INCHES) / cells_across)
    heading = _MARGIN_INCHES + _TITLE_LINE_INCHES * max(
        len(each.title.splitlines()) for each in grids
    )
    heights = shapes[:, 0] * cell + heading
    total = (heights.sum() if stacked else heights.max()) + _MARGIN_INCHES

    figure = Figure(figsize=(WIDTH_INCHES, total), dpi=DPI)
    left, top = _MARGIN_INCHES, total
    for grid, (rows, columns), height in zip(grids, shapes, heights, strict=True):
        box = (left, top - height, columns * cell, rows * cell)
        x, y, width, tallness = np.divide(box, [WIDTH_INCHES, total] * 2)
        _draw(figure.add_axes((x, y, width, tallness)), grid, font_size=min(10, 30 * cell))
        if stacked:
            top -= height
        else:
            left += (columns + _GAP_CELLS) * cell
    return Picture.of(figure, "; ".join(" ".join(each.title.split()) for each in grids))


def _draw(axes: Axes, grid: Grid, font_size: float) -> None:
    groups = np.atleast_2d(np.asarray(grid.groups)).astype(int)
    tints = 0.55 * np.array([to_rgb(each) for each in COLOURS]) + 0.45
    colours = np.where(groups[..., None] < 0, 0.95, tints[groups % len(tints)])
    axes.pcolormesh(colours, edgecolors="white", linewidth=min(1.0, font_size / 6))
    axes.invert_yaxis()
    axes.set_axis_off()
    axes.set_title(grid.title, loc="left", fontsize=10, pad=4)
    if grid.labels is not None:
        for (row, column), label in np.ndenumerate(np.atleast_2d(np.asarray(grid.labels))):
            text = label if isinstance(label, str) else "" if np.isnan(label) else f"{label:g}"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", fontsize=font_size)
