"""Draws an array on its own grid, with some of its cells shaded."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from gpulab.emulator.tracing.requests import Integers
from gpulab.emulator.tracing.tables import WARP_SIZE, Buffer, Space

_MOST_PLANES, _MOST_ROWS, _MOST_COLUMNS = 3, 32, 72
_SHORTEST_ROW = 8  # Shorter rows of a shared array would make a sliver, so they are run together.
_GAP, _UNTOUCHED, _FIRST_SHADE = 0, 1, 2


@dataclass(frozen=True)
class ArrayView:
    """An array in memory order, as planes of rows. Of a large one, only a part is in view."""

    name: str
    is_shared: bool
    planes: tuple[int, ...]
    rows: int
    columns: int
    row_name: str = "row"
    column_name: str = "column"

    @classmethod
    def of(cls, buffer: Buffer, tensor: torch.Tensor | None) -> ArrayView:
        """Takes the shape from the tensor, or else from the declaration, or else makes one up."""
        name = buffer.name.decode()
        is_shared = buffer.space == Space.SHARED
        count = buffer.bytes // buffer.element_bytes
        if tensor is not None and tensor.dim() > 1 and tensor.numel() == count and not is_shared:
            if tensor.is_contiguous():
                *planes, rows, columns = tensor.shape
                return cls(name, False, tuple(planes), rows, columns)
            batch, channels, height, width = tensor.shape
            return cls(name, False, (batch,), height * width, channels, "pixel", "channel")
        if buffer.row_length >= _SHORTEST_ROW:
            return cls(name, is_shared, (), count // buffer.row_length, buffer.row_length)
        longest_row = 2 * WARP_SIZE if count > 512 else WARP_SIZE
        columns = max(1, min(count, longest_row))
        label = f"index, {columns} to a row"
        return cls(name, is_shared, (), math.ceil(count / columns), columns, column_name=label)

    @property
    def cells_down(self) -> int:
        return min(self.rows, _MOST_ROWS)

    @property
    def cells_across(self) -> int:
        return (self._planes_across - 1) * self._pitch + self._width

    @property
    def _width(self) -> int:
        return min(self.columns, _MOST_COLUMNS)

    @property
    def _pitch(self) -> int:
        """The cells from one drawn plane to the next, with the gap between them."""
        return self._width + math.ceil(self._width / 12)

    @property
    def _planes_across(self) -> int:
        return min(math.prod(self.planes), _MOST_PLANES, max(1, _MOST_COLUMNS // self._width))

    def draw(
        self,
        axes: Axes,
        cell_points: float,
        shaded: Sequence[tuple[str, Integers]],
        dotted: Integers,
    ) -> None:
        """Shades each (colour, elements) in turn, and puts a dot on the `dotted` elements.

        Later colours cover earlier ones. The view follows the dots, or else the last colour.
        """
        by_interest = np.concatenate([dotted, *(elements for _, elements in reversed(shaded))])
        planes, rows, columns = self._locate(by_interest if len(by_interest) else np.array([0]))
        _, firsts = np.unique(planes, return_index=True)
        shown = sorted(planes[np.sort(firsts)[: self._planes_across]].tolist())
        height, width = self.cells_down, self._width
        top = _start_of_view(int(rows[0]), height, self.rows)
        left = _start_of_view(int(columns[0]), width, self.columns)

        def on_canvas(elements: Integers) -> tuple[Integers, Integers]:
            plane, row, column = self._locate(elements)
            row, column = row - top, column - left
            seen = np.isin(plane, shown) & (row >= 0) & (row < height)
            seen &= (column >= 0) & (column < width)
            return row[seen], np.searchsorted(shown, plane[seen]) * self._pitch + column[seen]

        canvas = np.full((height, self.cells_across), _GAP)
        for slot in range(len(shown)):
            canvas[:, slot * self._pitch : slot * self._pitch + width] = _UNTOUCHED
        for shade, (_, elements) in enumerate(shaded, _FIRST_SHADE):
            canvas[on_canvas(elements)] = shade
        palette = ListedColormap(["white", "#e8e8e8", *(colour for colour, _ in shaded)])
        edges = "white" if cell_points >= 8 else "none"  # Lines would wash small cells out.
        axes.pcolormesh(canvas, cmap=palette, vmin=0, vmax=palette.N, edgecolors=edges, lw=0.3)
        dot_rows, dot_columns = on_canvas(dotted)
        size = min(6.0, max(3.6, 0.6 * cell_points))
        axes.plot(dot_columns + 0.5, dot_rows + 0.5, "o", ms=size, mfc="k", mec="w", mew=0.6)

        axes.set_title(self._title(shown, len(firsts)), loc="left", size=10)
        axes.set(xlim=(0, self.cells_across), ylim=(height, 0), frame_on=False)
        axes.set_xticks([0.5, width - 0.5], [str(left), str(left + width - 1)], size=8)
        axes.set_yticks([0.5, height - 0.5], [str(top), str(top + height - 1)], size=8)
        fits_between_ticks = width * cell_points > 150
        axes.set_xlabel(self.column_name, size=9, labelpad=-8 if fits_between_ticks else 0)
        axes.set_ylabel(self.row_name if height > 2 else "", size=9, labelpad=0)

    def _locate(self, elements: Integers) -> tuple[Integers, Integers, Integers]:
        """The plane, row and column of each element."""
        rows, columns = np.divmod(elements, self.columns)
        return rows // self.rows, rows % self.rows, columns

    def _title(self, shown: Sequence[int], touched_planes: int) -> str:
        title = self.name
        if self.planes:
            indices = [np.array(np.unravel_index(plane, self.planes)).tolist() for plane in shown]
            title = ", ".join(f"{self.name}{index}" for index in indices)
        if touched_planes > len(shown):
            title += f" and {touched_planes - len(shown)} more"
        if self.is_shared:
            title += " (shared)"
        if self.cells_down < self.rows or self._width < self.columns:
            title += f", part of {self.rows}×{self.columns}"
        return title


def _start_of_view(centre: int, length: int, size: int) -> int:
    """The first of `length` cells around `centre`. It moves in leaps, to keep the view calm."""
    leap = max(1, length // 2)
    return min(max(0, (centre - leap // 2) // leap * leap), size - length)
