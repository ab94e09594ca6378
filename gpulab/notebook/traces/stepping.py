"""Sliders over the blocks of a traced launch, their warps, and each warp's requests in order."""

from __future__ import annotations

import abc
import math
import textwrap
from collections import Counter
from collections.abc import Sequence

import ipywidgets
import numpy as np

from gpulab.checking.trace import Trace
from gpulab.emulator.tracing.requests import LaunchRequests, Rows, Touches
from gpulab.emulator.tracing.tables import WARP_SIZE, frames_of
from gpulab.notebook.picture import Picture
from gpulab.notebook.sliding import SlidingPicture
from gpulab.tables import counted

_CODE_COLUMNS = 105
_FAULTS_THAT_STOP_THREADS = ("out-of-bounds", "misaligned", "division-by-zero", "assertion")


def require_trace(report: object) -> None:
    if not isinstance(report, Trace):
        raise TypeError(f"expected what gpulab.trace returns, not {type(report).__name__}")


def quoted(report: Trace, line: int | None) -> str:
    return textwrap.shorten(f"line {line}: {report._code_at(line)}", _CODE_COLUMNS, placeholder="…")


def launch_of(report: Trace, number: int) -> LaunchRequests:
    require_trace(report)
    count = len(report._traced.tables.launches)
    if not 0 <= number < count:
        why = f" It stopped at {report.findings[0]}" if report.findings and not count else ""
        raise ValueError(
            f"the trace has {counted(count, 'launch')}, so none has the number {number}.{why}"
        )
    return LaunchRequests(report._traced.tables, number)


def buffer_names(launch: LaunchRequests) -> list[str]:
    """Each buffer's name, with a number where several have the same, as those of cudaMalloc do."""
    names: list[str] = []
    seen: Counter[str] = Counter()
    for buffer in launch.buffers:
        name = buffer.name.decode()
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def requests_that_touch(report: Trace, rows: Rows, buffers: Sequence[int]) -> Rows:
    """The requests in which any lane touches one of these buffers."""
    touches = Touches(report._traced.tables, rows)
    return rows[np.unique(touches.request[np.isin(touches.buffer, buffers)])]


class Stepper(SlidingPicture):
    """A picture of some requests, with a slider for each name in `start`."""

    def __init__(self, report: Trace, launch: LaunchRequests, rows: Rows, **start: int) -> None:
        if not len(rows):
            why = f" It stopped at {report.findings[0]}" if report.findings else ""
            raise ValueError(f"the trace has no such load or store to draw.{why}")
        self._report, self._launch, self._rows = report, launch, rows
        warps = math.ceil(launch.threads / WARP_SIZE)
        warp_numbers = rows["block"].astype(int) * warps + rows["warp"]
        _, steps_of_warps = np.unique(warp_numbers, return_counts=True)
        counts = {
            "block": int(rows["block"].max()) + 1,
            "warp": warps,
            "lane": min(WARP_SIZE, launch.threads),
            "step": int(steps_of_warps.max()),
        }
        for name, value in start.items():
            if not 0 <= value < counts[name]:
                raise ValueError(f"{name} must be from 0 to {counts[name] - 1}, not {value}")
        super().__init__(
            {
                name: ipywidgets.IntSlider(value, 0, counts[name] - 1)
                for name, value in start.items()
            }
        )

    @abc.abstractmethod
    def _draw_at(self, of_block: Rows, steps: Sequence[int]) -> Picture:
        """Draws one block's requests. `steps` are the indices among them of the chosen warp's."""

    def _draw(self) -> tuple[Picture, Sequence[str]]:
        at = self._position()
        of_block = self._rows[self._rows["block"] == at["block"]]
        picture = self._draw_at(of_block, np.flatnonzero(of_block["warp"] == at["warp"]).tolist())
        remarks = []
        if self._launch.is_cut_short:
            remarks.append(
                "Only the launch's first million accesses are kept for drawing. All are counted."
            )
        for finding in self._report.findings:
            if finding.kind in _FAULTS_THAT_STOP_THREADS:
                remarks.append(
                    f"The trace has {finding._headline()}. A thread that a fault has stopped is "
                    "drawn as idle from there on."
                )
        return picture, remarks

    def _line_of(self, request: np.void) -> int | None:
        traced = self._report._traced
        return traced.symbols.line(frames_of(traced.tables.sites[request["site"]]))

    def _place(self) -> str:
        at = self._position()
        return f"Block {self._launch.block_index(at['block'])}, warp {at['warp']}"
