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
        active = requests["lanes"][:, None] >> np.arange(WARP_SIZE, dtype=np.uint32) & 1
        self.request, self.lane = np.nonzero(active)
        rank = active.cumsum(axis=1, dtype=np.int64)[self.request, self.lane] - 1
        rows = tables.touches[requests["first_touch"][self.request] + rank]
        self.buffer, self.offset, self.bytes = (
            rows[name].astype(np.int64) for name in ("buffer", "offset", "bytes")
        )
        self.access = np.array([each.access for each in tables.sites])[requests["site"]][
            self.request
        ]

    def elements(self, chosen: NDArray[np.bool_], element_bytes: int) -> Integers:
        """The indices of all elements that the chosen entries cover."""
        first = self.offset[chosen] // element_bytes
        counts = -(-(self.offset + self.bytes)[chosen] // element_bytes) - first
        starts = np.repeat(first - (counts.cumsum() - counts), counts)
        return np.asarray(starts + np.arange(len(starts)), np.int64)


class LaunchRequests:
    def __init__(self, tables: Tables, number: int) -> None:
        launch = tables.launches[number]
        following = [each.first_buffer for each in tables.launches[number + 1 : number + 2]]
        self.grid, self.block_size = tuple(launch.grid), tuple(launch.block)
        self.threads = math.prod(self.block_size)
        self.is_cut_short = bool(launch.is_cut_short)
        self.buffers: Sequence[Buffer] = tables.buffers[
            launch.first_buffer : next(iter(following), None)
        ]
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
