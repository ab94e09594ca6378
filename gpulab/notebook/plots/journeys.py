"""The network's way from the host's memory and back, as a table and on a timeline."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets
from matplotlib.figure import Figure
from torch import Tensor

from gpulab import tables
from gpulab.course import journey_log
from gpulab.course.journey import RECORDED, STAGES, Network, Route, bytes_needed
from gpulab.course.journey_log import NOT_RECORDED, JourneyTable, Log
from gpulab.course.networks import NETWORKS
from gpulab.measure.memory import Limit, with_a_limit_that_fits
from gpulab.notebook.picture import COLOURS, DPI, WIDTH_INCHES, Picture
from gpulab.notebook.sliding import SlidingPicture

Choice = str | Callable[[Tensor], Tensor]  # A network's name, or a function from images to scores.


def journeys(
    network: Choice | Sequence[Choice],
    *,
    batch: int | Sequence[int] = 10_000,
    memory: str | Sequence[str] = "pageable",
    chunks: int | Sequence[int] = 1,
    gpu: str | None = None,
) -> JourneyTable:
    """Times lesson 11's network with its copies. A list for any argument gives a row for each.

    `network` is "PyTorch", "lessons", "fused" or your own function from images to scores, and
    `memory` is "pageable" or "pinned". Times are live on a GPU. Without one, or with
    `gpu="H100"`, they are recorded.
    """
    networks = [_network(choice) for choice in _as_list(network)]
    rows = itertools.product(networks, _as_list(batch), _as_list(memory), _as_list(chunks))
    return journey_log.table_of([Route(*row) for row in rows], gpu)


def draw_journey(
    network: Choice,
    *,
    batch: int = 10_000,
    memory: str = "pageable",
    chunks: int = 1,
    gpu: str | None = None,
) -> JourneyPicture:
    """One row of `journeys` on a timeline, with a slider for each argument."""
    start = Route(_network(network), batch, memory, chunks)
    wanted = max(*RECORDED["batch"], batch)
    whole = Limit("batch", wanted, wanted)
    if gpu is not None or not journey_log.runs_on_gpu(NETWORKS.values()):
        return JourneyPicture(start, whole, lambda routes: journey_log.recorded_log(routes, gpu))
    return with_a_limit_that_fits(
        whole, bytes_needed, lambda limit: JourneyPicture(start, limit, journey_log.measure)
    )


def _as_list(given: Any) -> Sequence[Any]:
    return given if isinstance(given, list | tuple) else [given]


def _network(choice: object) -> Network:
    if callable(choice):
        name = getattr(choice, "__name__", "yours")
        # Its identity is that of the function itself, so no recording can match it.
        return Network(name, lambda images, _: choice(images), lambda: f"function {id(choice)}")
    if choice not in NETWORKS:
        raise ValueError(f"network must be one of {tuple(NETWORKS)} or a function, not {choice!r}")
    return NETWORKS[str(choice)]


class JourneyPicture(SlidingPicture):
    def __init__(self, start: Route, limit: Limit, log_of: Callable[[list[Route]], Log]) -> None:
        self._log_of = functools.cache(lambda route: log_of([route]))
        self._networks = NETWORKS | {start.network.name: start.network}
        self._limit = limit
        start = start.limited_to(limit.most)
        batches = {min(batch, limit.most) for batch in (*RECORDED["batch"], start.batch)}
        super().__init__(
            {
                "network": _slider(list(self._networks), start.network.name),
                "batch": _slider(sorted(batches), start.batch),
                "memory": _slider(RECORDED["memory"], start.memory),
                "chunks": _slider(sorted({*RECORDED["chunks"], start.chunks}), start.chunks),
            }
        )

    def _draw(self) -> tuple[Picture, Sequence[str]]:
        position = self._position()
        network = self._networks[position.pop("network")]
        route = Route(network, **position)
        log = self._log_of(route)
        origin = log.origin
        if route.batch == self._limit.most:
            origin += self._limit.remark
        journey = log.find(route)
        title = (
            f"{route.network.name}: {route.batch:,} images from {route.memory} memory, "
            f"in {route.chunks} {'chunk' if route.chunks == 1 else 'chunks'}"
        )

        figure = Figure(figsize=(WIDTH_INCHES, 2.9), dpi=DPI)
        figure.text(0.09, 0.92, title, size=10, weight="bold")
        figure.text(0.09, 0.85, origin, size=9)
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
            in_all = tables.figure(journey.time_in(stage) / 1e3, " ms")
            axes.text(1.01, row, in_all, va="center", size=9, transform=axes.get_yaxis_transform())
        axes.set(xlim=(0, journey.total / 1e3))
        figure.text(
            0.878, 0.92, tables.figure(journey.total / 1e3, " ms in all"), size=9, weight="bold"
        )
        return Picture.of(figure, f"timeline of {title}. {origin}"), []


def _slider(values: Sequence[object], start: object) -> ipywidgets.SelectionSlider:
    return ipywidgets.SelectionSlider(
        options=[(str(value), value) for value in values], value=start
    )
