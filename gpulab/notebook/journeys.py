"""The network's way from the host's memory and back, as a table and on a timeline."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import ipywidgets
from matplotlib.figure import Figure

from gpulab.measure.journey import RECORDED, STAGES, Route
from gpulab.measure.journey_log import NOT_RECORDED, JourneyTable, Log, log_of
from gpulab.measure.tables import figure as number
from gpulab.notebook.picture import COLOURS, DPI, WIDTH_INCHES, Picture
from gpulab.notebook.sliding import SlidingPicture
from gpulab.ops.entrants import NETWORKS


def journeys(
    network: str | Sequence[str],
    *,
    batch: int | Sequence[int] = 10_000,
    memory: str | Sequence[str] = "pageable",
    chunks: int | Sequence[int] = 1,
) -> JourneyTable:
    """Times lesson 11's network with its copies. A list for any argument gives a row for each.

    `network` is "PyTorch", "lessons" or "fused", and `memory` is "pageable" or "pinned".
    Times are live on a GPU, and else recorded.
    """
    given = (network, batch, memory, chunks)
    choices = (each if isinstance(each, list | tuple) else [each] for each in given)
    routes = [_route(*each) for each in itertools.product(*choices)]
    return JourneyTable(routes, log_of(routes))


def draw_journey(
    network: str, *, batch: int = 10_000, memory: str = "pageable", chunks: int = 1
) -> JourneyPicture:
    """One row of `journeys` on a timeline, with a slider for each argument."""
    _route(network, batch, memory, chunks)
    return JourneyPicture({"network": network, "batch": batch, "memory": memory, "chunks": chunks})


def _route(network: Any, batch: Any, memory: Any, chunks: Any) -> Route:
    if network not in NETWORKS:
        raise ValueError(f"network must be one of {tuple(NETWORKS)}, not {network!r}")
    return Route(NETWORKS[network], batch, memory, chunks)


class JourneyPicture(SlidingPicture):
    def __init__(self, start: dict[str, Any]) -> None:
        self._logs: dict[Route, Log] = {}
        sliders = {}
        for name, values in ({"network": tuple(NETWORKS)} | RECORDED).items():
            offered = values if start[name] in values else sorted([*values, start[name]])
            options = [(str(value), value) for value in offered]
            sliders[name] = ipywidgets.SelectionSlider(options=options, value=start[name])
        super().__init__(sliders)

    def _draw(self) -> tuple[Picture, Sequence[str]]:
        route = _route(**self._position())
        if route not in self._logs:
            self._logs[route] = log_of([route])
        log = self._logs[route]
        journey = log.find(route)
        title = (
            f"{route.network.name}: {route.batch:,} images from {route.memory} memory, "
            f"in {route.chunks} chunk{'s' * (route.chunks > 1)}"
        )

        figure = Figure(figsize=(WIDTH_INCHES, 2.9), dpi=DPI)
        figure.text(0.09, 0.92, title, size=10, weight="bold")
        figure.text(0.09, 0.85, log.origin, size=9)
        axes = figure.add_axes((0.09, 0.17, 0.78, 0.63))
        axes.set(yticks=range(len(STAGES)), yticklabels=STAGES, ylim=(len(STAGES) - 0.5, -0.5))
        axes.set(xlabel="time (ms)")
        axes.spines[["top", "right", "left"]].set_visible(False)
        if journey is None:
            return Picture.of(figure, title), [NOT_RECORDED]

        for row, (stage, colour) in enumerate(zip(STAGES, COLOURS, strict=False)):
            spans = [(start, end) for name, start, end in journey.spans if name == stage]
            bars = [(start / 1e3, (end - start) / 1e3) for start, end in spans]
            axes.broken_barh(bars, (row - 0.35, 0.7), facecolor=colour, edgecolor="black", lw=0.5)
            in_all = number(journey.time_in(stage) / 1e3, " ms")
            axes.text(1.01, row, in_all, va="center", size=9, transform=axes.get_yaxis_transform())
        axes.set(xlim=(0, journey.total / 1e3))
        figure.text(0.878, 0.85, number(journey.total / 1e3, " ms in all"), size=9, weight="bold")
        return Picture.of(figure, f"timeline of {title}. {log.origin}"), []
