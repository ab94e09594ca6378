"""Journeys that were timed together: live on a GPU, or else read from journeys.json."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm.auto import tqdm

from gpulab.measure import recordings
from gpulab.measure.journey import SAMPLES, STAGES, Journey, Route, travel
from gpulab.measure.machine import Machine, origin_of, this_machine
from gpulab.measure.tables import Table, Tabular, figure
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

    def _table(self) -> Table:
        journeys = [self._log.find(route) for route in self._routes]
        rows = [
            [route.network.name, f"{route.batch:,}", route.memory, str(route.chunks), *_cells(each)]
            for route, each in zip(self._routes, journeys, strict=True)
        ]
        notes = [f"{self._log.origin}. GPU clock; the median of {SAMPLES} journeys."]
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


def log_of(routes: Sequence[Route]) -> Log:
    if default_device().type == "cuda":
        return measure(routes)
    logs = filter(None, map(load, recordings.default_folders()))
    empty = Log(None, (), recorded=True)
    return max(logs, key=lambda log: sum(bool(log.find(each)) for each in routes), default=empty)


def measure(routes: Sequence[Route]) -> Log:
    journeys = tuple(map(travel, tqdm(routes, "journeys", delay=2, leave=False)))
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
