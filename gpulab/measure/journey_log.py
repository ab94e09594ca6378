"""Journeys that were timed together: live on a GPU, or else read from journeys.json."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpulab.measure import memory, recordings
from gpulab.measure.journey import SAMPLES, STAGES, Journey, Network, Route, bytes_to_travel, travel
from gpulab.measure.machine import Machine, origin_of, this_machine
from gpulab.measure.progress import with_progress
from gpulab.measure.tables import Table, Tabular, figure
from gpulab.runtime import gpu
from gpulab.runtime.module import default_device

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
        return next((each for each in self.journeys if each.identity == identity), None)


@dataclass(frozen=True, repr=False)
class JourneyTable(Tabular):
    _routes: Sequence[Route]
    _log: Log
    _cut: str  # Says so if a batch is smaller than was asked for.

    def _table(self) -> Table:
        journeys = [self._log.find(route) for route in self._routes]
        rows = [
            [route.network.name, f"{route.batch:,}", route.memory, str(route.chunks), *_cells(each)]
            for route, each in zip(self._routes, journeys, strict=True)
        ]
        notes = [f"{self._log.origin}{self._cut}. GPU clock; the median of {SAMPLES} journeys."]
        return Table(
            title="From the host's memory and back (times in µs)",
            header=("network", "batch", "memory", "chunks", *STAGES, "total", "an image", "right"),
            rows=rows,
            text_columns=frozenset({0, 2}),
            notes=notes + [NOT_RECORDED] * (None in journeys),
        )


def _cells(journey: Journey | None) -> list[str]:
    if journey is None:
        return [""] * (len(STAGES) + 3)
    each_image = journey.total / journey.identity["batch"]
    times = [*map(journey.time_in, STAGES), journey.total, each_image]
    return [*map(figure, times), f"{journey.accuracy:.2%}"]


def runs_on_gpu(networks: Iterable[Network]) -> bool:
    if default_device().type == "cpu":
        return False
    return all(gpu.architecture() >= network.oldest_architecture for network in networks)


def table_of(routes: Sequence[Route]) -> JourneyTable:
    """Live on a GPU, with one limit on the batch for all rows, and else recorded."""
    if not runs_on_gpu(route.network for route in routes):
        return JourneyTable(routes, recorded_log(routes), "")
    wanted = max(route.batch for route in routes)

    def measure_up_to(batch: int) -> JourneyTable:
        fitting = list(dict.fromkeys(route.limited_to(batch) for route in routes))
        return JourneyTable(fitting, measure(fitting), memory.describe_cut(batch, wanted))

    return memory.with_a_batch_that_fits(wanted, bytes_to_travel, measure_up_to)


def recorded_log(routes: Sequence[Route]) -> Log:
    logs = filter(None, map(load, recordings.default_folders()))
    empty = Log(None, (), recorded=True)
    return max(logs, key=lambda log: sum(bool(log.find(each)) for each in routes), default=empty)


def measure(routes: Sequence[Route]) -> Log:
    journeys = tuple(map(travel, with_progress(routes, "journeys")))
    return Log(this_machine(), journeys, recorded=False)


def save(log: Log, folder: Path) -> None:
    assert log.machine is not None
    recordings.write(folder / _FILE, log.machine, list(map(dataclasses.asdict, log.journeys)))


def load(folder: Path) -> Log | None:
    content = recordings.read(folder / _FILE)
    if content is None:
        return None
    try:
        journeys = tuple(Journey(**each) for each in content["results"])
        return Log(Machine(**content["machine"]), journeys, recorded=True)
    except (KeyError, TypeError) as error:
        raise recordings.damaged(folder / _FILE, error) from None
