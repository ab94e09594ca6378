"""Journeys that were timed together: live on a GPU, or else read from journeys.json."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpulab.course.journey import (
    SAMPLES,
    STAGES,
    Journey,
    Network,
    Route,
    bytes_needed,
    time_journey,
)
from gpulab.measure import memory, recordings
from gpulab.measure.machine import Machine, origin_of, this_machine
from gpulab.measure.progress import with_progress
from gpulab.runtime import gpu
from gpulab.runtime.module import default_device
from gpulab.tables import Table, Tabular, figure

_FILE = "journeys.json"
NOT_RECORDED = "Timing this needs a GPU, because it was not recorded."


@dataclass(frozen=True)
class Log:
    machine: Machine | None
    journeys: tuple[Journey, ...]
    recorded: bool

    @property
    def origin(self) -> str:
        return origin_of(self.machine, recorded=self.recorded)

    def find(self, route: Route) -> Journey | None:
        identity = route.identity
        return next((found for found in self.journeys if found.identity == identity), None)


@dataclass(frozen=True)
class _SavedLog:
    machine: Machine
    results: tuple[Journey, ...]


@dataclass(frozen=True, repr=False)
class JourneyTable(Tabular):
    _routes: Sequence[Route]
    _log: Log
    _batch_remark: str  # Says so if a batch is smaller than was asked for.

    def _table(self) -> Table:
        notes = [
            f"{self._log.origin}{self._batch_remark}. GPU clock; the median of {SAMPLES} journeys."
        ]
        rows = []
        for route in self._routes:
            journey = self._log.find(route)
            choices = [route.network.name, f"{route.batch:,}", route.memory, str(route.chunks)]
            rows.append([*choices, *_cells(journey)])
            if journey is None and NOT_RECORDED not in notes:
                notes.append(NOT_RECORDED)
        return Table(
            title="From the host's memory and back (times in µs)",
            header=("network", "batch", "memory", "chunks", *STAGES, "total", "an image", "right"),
            rows=rows,
            text_columns=frozenset({0, 2}),
            notes=notes,
        )


def _cells(journey: Journey | None) -> list[str]:
    if journey is None:
        return [""] * (len(STAGES) + 3)
    per_image = journey.total / journey.identity["batch"]
    times = [*map(journey.time_in, STAGES), journey.total, per_image]
    return [*map(figure, times), f"{journey.accuracy:.2%}"]


def runs_on_gpu(networks: Iterable[Network]) -> bool:
    if default_device().type == "cpu":
        return False
    return all(gpu.architecture() >= network.oldest_architecture for network in networks)


def table_of(routes: Sequence[Route], gpu_name: str | None) -> JourneyTable:
    """Times the routes on a GPU, with one limit on the batch for all, or else reads recordings."""
    if gpu_name is not None or not runs_on_gpu(route.network for route in routes):
        return JourneyTable(routes, recorded_log(routes, gpu_name), "")

    def measure_within(limit: memory.Limit) -> JourneyTable:
        fitting = list(dict.fromkeys(route.limited_to(limit.most) for route in routes))
        return JourneyTable(fitting, measure(fitting), limit.remark)

    wanted = max(route.batch for route in routes)
    whole = memory.Limit("batch", wanted, wanted)
    return memory.with_a_limit_that_fits(whole, bytes_needed, measure_within)


def recorded_log(routes: Sequence[Route], gpu_name: str | None = None) -> Log:
    """The one recording that has the most of these routes."""
    logs = [log for folder in recordings.folders_of(gpu_name) if (log := load(folder))]
    empty = Log(None, (), recorded=True)
    return max(logs, key=lambda log: sum(bool(log.find(route)) for route in routes), default=empty)


def measure(routes: Sequence[Route]) -> Log:
    journeys = tuple(map(time_journey, with_progress(routes, "journeys")))
    return Log(this_machine(), journeys, recorded=False)


def save(log: Log, folder: Path) -> None:
    assert log.machine is not None
    recordings.write(folder / _FILE, log.machine, log.journeys)


def load(folder: Path) -> Log | None:
    saved = recordings.read(folder / _FILE, _SavedLog)
    return Log(saved.machine, saved.results, recorded=True) if saved else None
