"""Looks up the requests that a trace kept: which lanes of which warp touched which bytes."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpulab.emulator.tracing.tables import WARP_SIZE, Buffer, Tables

Rows = NDArray[np.void]
Integers = NDArray[np.int64]


class Touches:
    """One entry for each active lane of some requests."""

    def __init__(self, tables: Tables, requests: Rows) -> None:
        is_active = (requests["lanes"][:, None] >> np.arange(WARP_SIZE, dtype=np.uint32)) & 1
        self.request, self.lane = np.nonzero(is_active)
        # A request keeps touches only for its active lanes, in their order.
        rank = is_active.cumsum(axis=1, dtype=np.int64)[self.request, self.lane] - 1
        rows = tables.touches[requests["first_touch"][self.request] + rank]
        self.buffer = rows["buffer"].astype(np.int64)
        self.offset = rows["offset"].astype(np.int64)
        self.bytes = rows["bytes"].astype(np.int64)
        access_of_site = np.array([site.access for site in tables.sites])
        self.access = access_of_site[requests["site"][self.request]]

    def elements(self, chosen: NDArray[np.bool_], element_bytes: int) -> Integers:
        """The indices of all elements that the chosen entries cover."""
        first = self.offset[chosen] // element_bytes
        last = (self.offset[chosen] + self.bytes[chosen] - 1) // element_bytes
        counts = last - first + 1
        # Each entry becomes a run of `counts` numbers that starts at `first`.
        run_starts = counts.cumsum() - counts
        place_in_run = np.arange(counts.sum()) - np.repeat(run_starts, counts)
        return np.asarray(np.repeat(first, counts) + place_in_run, np.int64)


class LaunchRequests:
    def __init__(self, tables: Tables, number: int) -> None:
        launch = tables.launches[number]
        end_of_buffers = len(tables.buffers)
        if number + 1 < len(tables.launches):
            end_of_buffers = tables.launches[number + 1].first_buffer
        self.grid, self.block_size = tuple(launch.grid), tuple(launch.block)
        self.threads = math.prod(self.block_size)
        self.is_cut_short = bool(launch.is_cut_short)
        self.buffers: Sequence[Buffer] = tables.buffers[launch.first_buffer : end_of_buffers]
        self.rows: Rows = tables.requests[tables.requests["launch"] == number]

    def overruns(self, touches: Touches) -> NDArray[np.bool_]:
        """Which of the entries lie outside their buffer, in part or whole."""
        sizes = np.array([buffer.bytes for buffer in self.buffers], np.int64)
        is_past_end = touches.offset + touches.bytes > sizes[touches.buffer]
        return np.asarray((touches.offset < 0) | is_past_end)

    def block_index(self, number: int) -> tuple[int, ...]:
        return _position(number, self.grid)

    def thread_index(self, number: int) -> tuple[int, ...]:
        return _position(number, self.block_size)


def _position(number: int, size: Sequence[int]) -> tuple[int, ...]:
    return number % size[0], number // size[0] % size[1], number // (size[0] * size[1])
