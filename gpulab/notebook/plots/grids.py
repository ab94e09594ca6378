"""Draws tiny tensors as grids of coloured, labelled cells."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from gpulab.notebook.picture import COLOURS, DPI, WIDTH_INCHES, Box, Picture, add_axes

_LARGEST_CELL_INCHES = 0.38
_MARGIN_INCHES = 0.15
_TITLE_LINE_INCHES = 0.2
_GAP_CELLS = 1.5


@dataclass(frozen=True)
class Grid:
    """`groups` gives each cell a colour by number, or -1 for none. `labels` are written in them."""

    title: str
    groups: ArrayLike
    labels: ArrayLike | None = None


def draw_grids(*grids: Grid, stacked: bool = False) -> Picture:
    """Draws grids side by side, or one above the other, with cells of one size."""
    shapes = [_as_table(grid.groups).shape for grid in grids]
    widths = [columns for _, columns in shapes]
    cells_across = max(widths) if stacked else sum(widths) + _GAP_CELLS * (len(grids) - 1)
    cell = min(_LARGEST_CELL_INCHES, (WIDTH_INCHES - 2 * _MARGIN_INCHES) / cells_across)
    title_lines = max(len(grid.title.splitlines()) for grid in grids)
    heading = _MARGIN_INCHES + _TITLE_LINE_INCHES * title_lines
    heights = [rows * cell + heading for rows, _ in shapes]
    figure_height = (sum(heights) if stacked else max(heights)) + _MARGIN_INCHES

    figure = Figure(figsize=(WIDTH_INCHES, figure_height), dpi=DPI)
    left, top = _MARGIN_INCHES, figure_height
    for grid, (rows, columns), height in zip(grids, shapes, heights, strict=True):
        box = Box(left, top - height, columns * cell, rows * cell)
        _draw(add_axes(figure, box), grid, font_size=min(10, 30 * cell))
        if stacked:
            top -= height
        else:
            left += (columns + _GAP_CELLS) * cell
    titles = [" ".join(grid.title.split()) for grid in grids]
    return Picture.of(figure, "; ".join(titles))


def _draw(axes: Axes, grid: Grid, font_size: float) -> None:
    groups = _as_table(grid.groups).astype(int)
    tints = 0.55 * np.array([to_rgb(colour) for colour in COLOURS]) + 0.45
    colours = np.where(groups[..., None] < 0, 0.95, tints[groups % len(tints)])
    axes.pcolormesh(colours, edgecolors="white", linewidth=min(1.0, font_size / 6))
    axes.invert_yaxis()
    axes.set_axis_off()
    axes.set_title(grid.title, loc="left", fontsize=10, pad=4)
    if grid.labels is not None:
        for (row, column), label in np.ndenumerate(_as_table(grid.labels)):
            text = _text_of(label)
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", fontsize=font_size)


def _as_table(values: ArrayLike) -> NDArray[Any]:
    return np.atleast_2d(np.asarray(values))


def _text_of(label: str | float) -> str:
    if isinstance(label, str):
        return label
    return "" if np.isnan(label) else f"{label:g}"
