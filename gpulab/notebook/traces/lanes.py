"""Draws one request of a warp: its 32 lanes, and the sectors or banks that serve them."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from gpulab.checking.trace import Trace
from gpulab.emulator.tracing.requests import LaunchRequests, Rows, Touches
from gpulab.emulator.tracing.tables import (
    BANK_BYTES,
    BANK_COUNT,
    SECTOR_BYTES,
    WARP_SIZE,
    Access,
    Buffer,
    Space,
    frames_of,
)
from gpulab.notebook.picture import COLOURS, DPI, WIDTH_INCHES, Picture
from gpulab.notebook.traces.stepping import (
    Stepper,
    buffer_names,
    launch_of,
    quoted,
    requests_that_touch,
)
from gpulab.tables import counted

_HEIGHT_INCHES = 3.3
_USEFUL, _WASTED, _IDLE, _OUTSIDE = "#8cc0dc", "#f4d48c", "#f0f0f0", "#e06a3b"
_LANES_TOP, _LANES_BOTTOM, _MEMORY_TOP, _BOTTOM = 9.2, 8.2, 5.6, 0.0
_VERBS = {Access.READ: "read", Access.WRITE: "write", Access.ATOMIC: "update"}
_SECTORS_KEY = (
    "Each outlined box is a 32-byte sector. Blue bytes are wanted, and orange ones are not."
)
_BANKS_KEY = (
    "Each row is a wavefront, in which a bank serves one word. "
    "A word shows its lane (+ and others). Orange words wait."
)


class _Box(NamedTuple):
    left: float
    bottom: float
    width: float
    height: float
    colour: str

    @property
    def corners(self) -> list[tuple[float, float]]:
        right, top = self.left + self.width, self.bottom + self.height
        return [(self.left, self.bottom), (right, self.bottom), (right, top), (self.left, top)]


@dataclass(frozen=True)
class _Lane:
    """What one lane asks for."""

    number: int
    buffer: int
    address: int
    overruns: bool

    @property
    def sector(self) -> tuple[int, int]:
        return self.buffer, self.address // SECTOR_BYTES

    @property
    def word(self) -> tuple[int, int]:
        return self.buffer, self.address // BANK_BYTES

    @property
    def bank(self) -> int:
        return self.address // BANK_BYTES % BANK_COUNT

    @property
    def colour(self) -> str:
        return _OUTSIDE if self.overruns else _USEFUL


class _Word(NamedTuple):
    """A word of shared memory that some lanes ask for."""

    lanes: list[_Lane]
    wavefront: int
    waits: bool  # For another word of its bank.


def draw_lanes(
    report: Trace,
    *,
    buffer: str | None = None,
    line: int | None = None,
    launch: int = 0,
    block: int = 0,
    warp: int = 0,
    step: int = 0,
) -> Lanes:
    """Maps a warp's lanes to sectors of global memory, or to the banks of shared memory.

    A step is one load or store of the warp. `buffer` and `line` keep only the steps that touch that
    array or stand on that line. `block`, `warp` and `step` say where the sliders start.
    """
    requests, tables = launch_of(report, launch), report._traced.tables
    rows = requests.rows[requests.rows["lanes_at_once"] > 0]
    if buffer is not None:
        names = buffer_names(requests)
        if buffer not in names:
            raise ValueError(f"the launch touches no {buffer!r}, only {', '.join(names)}")
        rows = requests_that_touch(report, rows, [names.index(buffer)])
    if line is not None:
        lines = [report._traced.symbols.line(frames_of(site)) for site in tables.sites]
        rows = rows[np.array(lines)[rows["site"]] == line]
    return Lanes(report, requests, rows, block=block, warp=warp, step=step)


class Lanes(Stepper):
    def _draw_at(self, of_block: Rows, steps: Sequence[int]) -> Picture:
        figure = Figure(figsize=(WIDTH_INCHES, _HEIGHT_INCHES), dpi=DPI)
        axes = figure.add_axes((0.065, 0.03, 0.925, 0.76), xlim=(0, WARP_SIZE), ylim=(-1.6, 9.3))
        axes.set_axis_off()
        step = self._position()["step"]
        heading = f"{self._place()}, step {step}: "
        if step < len(steps):
            request = of_block[steps[step] : steps[step] + 1]
            heading += self._draw_request(axes, request)
            code = quoted(self._report, self._line_of(request[0]))
            figure.text(0.01, 0.84, code, family="monospace", size=9)
        else:
            heading += f"this warp has only {counted(len(steps), 'step')}"
        figure.text(0.01, 0.93, heading, size=10.5)
        return Picture.of(figure, heading)

    def _draw_request(self, axes: Axes, request: Rows) -> str:
        """Draws a request, and returns a sentence on what its lanes do and what that costs."""
        touches = Touches(self._report._traced.tables, request)
        lanes, width = self._lanes_of(touches), int(touches.bytes[0])
        cost = int(request[0]["cost"])

        colours = {lane.number: lane.colour for lane in lanes}
        row = [
            _Box(number, _LANES_BOTTOM, 1, 1, colours.get(number, _IDLE))
            for number in range(WARP_SIZE)
        ]
        _draw_boxes(axes, row)
        _label_columns(axes, "lane", (_LANES_TOP + _LANES_BOTTOM) / 2)
        if self._launch.buffers[lanes[0].buffer].space == Space.SHARED:
            targets = _draw_banks(axes, lanes, width, int(request[0]["lanes_at_once"]))
            conflicts = cost - int(request[0]["least_cost"])
            price = f"{counted(cost, 'wavefront')}, {counted(conflicts, 'bank conflict')}"
        else:
            targets = _draw_sectors(axes, lanes, width, self._launch)
            wanted_bytes = width * len({(lane.buffer, lane.address) for lane in lanes})
            price = f"{counted(cost, 'sector')}, {wanted_bytes / (cost * SECTOR_BYTES):.0%} used"
        wires = [
            [(lane.number + 0.5, _LANES_BOTTOM), (targets[lane], _MEMORY_TOP)] for lane in lanes
        ]
        wire_colours = [_OUTSIDE if lane.overruns else COLOURS[0] for lane in lanes]
        axes.add_collection(LineCollection(wires, colors=wire_colours, linewidths=0.7))

        names = buffer_names(self._launch)
        arrays = " and ".join(dict.fromkeys(names[lane.buffer] for lane in lanes))
        verb = _VERBS[touches.access[0]]
        subject = f"1 lane {verb}s" if len(lanes) == 1 else f"{len(lanes)} lanes {verb}"
        sentence = f"{subject} {width} bytes each of {arrays} → {price}"
        if overruns := sum(lane.overruns for lane in lanes):
            sentence += f"; {overruns} out of bounds (red)"
        return sentence

    def _lanes_of(self, touches: Touches) -> list[_Lane]:
        lanes = []
        for index, overruns in enumerate(self._launch.overruns(touches)):
            buffer = int(touches.buffer[index])
            address = _start_of(self._launch.buffers[buffer]) + int(touches.offset[index])
            lanes.append(_Lane(int(touches.lane[index]), buffer, address, bool(overruns)))
        return lanes


def _start_of(buffer: Buffer) -> int:
    """A buffer's address. A __device__ variable counts as aligned, wherever the linker put it."""
    return 0 if buffer.space == Space.VARIABLE else int(buffer.begin)


def _draw_sectors(
    axes: Axes, lanes: Sequence[_Lane], width: int, launch: LaunchRequests
) -> dict[_Lane, float]:
    """Draws the sectors that the lanes ask for, and returns the middle of each lane's bytes."""
    sectors = sorted({lane.sector for lane in lanes})
    slots = [0.0]
    for (owner, sector), following in itertools.pairwise(sectors):
        is_neighbour = following == (owner, sector + 1)
        slots.append(slots[-1] + (1 if is_neighbour else 1.35))
    size = WARP_SIZE / max(slots[-1] + 1, 4)
    lefts = {sector: slot * size for sector, slot in zip(sectors, slots, strict=True)}
    byte, height = size / SECTOR_BYTES, 2.2
    bottom = _MEMORY_TOP - height

    places = {lane: lefts[lane.sector] + lane.address % SECTOR_BYTES * byte for lane in lanes}
    _draw_boxes(axes, [_Box(left, bottom, size, height, _WASTED) for left in lefts.values()])
    wanted = [
        _Box(left, bottom, width * byte, height, lane.colour) for lane, left in places.items()
    ]
    _draw_boxes(axes, wanted, edge="white" if width * byte > 0.3 else "none")
    outlines = [_Box(left, bottom, size, height, "none") for left in lefts.values()]
    _draw_boxes(axes, outlines, edge="#444")

    names = buffer_names(launch)
    for (owner, sector), left in lefts.items():
        buffer = launch.buffers[owner]
        element = (sector * SECTOR_BYTES - _start_of(buffer)) // buffer.element_bytes
        label = f"{names[owner][:12]}[{element}]"
        axes.text(left, bottom - 0.2, label, va="top", size=8, rotation=90 if size < 3 else 0)
    axes.text(-0.2, bottom + height / 2, "sector", ha="right", va="center", size=9)
    _caption(axes, _SECTORS_KEY)
    return {lane: left + width * byte / 2 for lane, left in places.items()}


def _draw_banks(axes: Axes, lanes: Sequence[_Lane], width: int, at_once: int) -> dict[_Lane, float]:
    """Draws a row of words for each wavefront, and returns the middle of each lane's words."""
    words_wide = max(1, width // BANK_BYTES)
    words = _words_by_wavefront(lanes, at_once)
    rows = max(word.wavefront for word in words) + 1
    _draw_boxes(axes, [_Box(bank, _MEMORY_TOP - 0.9, 1, 0.9, "#ddd") for bank in range(BANK_COUNT)])
    _label_columns(axes, "bank", _MEMORY_TOP - 0.45)
    top_edge = _MEMORY_TOP - 1
    height = min(1.0, (top_edge - _BOTTOM) / rows)
    boxes = [_Box(0.0, top_edge - (row + 1) * height, 32.0, height, _IDLE) for row in range(rows)]
    for word in words:
        lane, *others = word.lanes
        bottom = top_edge - (word.wavefront + 1) * height
        colour = _WASTED if word.waits and not lane.overruns else lane.colour
        boxes.append(_Box(lane.bank, bottom, words_wide, height, colour))
        if height > 0.5:
            label = f"{lane.number}+" if others else str(lane.number)
            middle = (lane.bank + words_wide / 2, bottom + height / 2)
            axes.text(*middle, label, ha="center", va="center", size=7)
    _draw_boxes(axes, boxes, edge="white" if height > 0.2 else "none")
    _caption(axes, _BANKS_KEY)
    return {lane: lane.bank + words_wide / 2 for lane in lanes}


def _words_by_wavefront(lanes: Sequence[_Lane], at_once: int) -> list[_Word]:
    """Serves `at_once` lanes at a time. Lanes share a word, and words of one bank take turns."""
    words: list[_Word] = []
    for first in range(0, WARP_SIZE, at_once):
        lanes_by_word: dict[tuple[int, int], list[_Lane]] = {}
        for lane in lanes:
            if first <= lane.number < first + at_once:
                lanes_by_word.setdefault(lane.word, []).append(lane)
        first_wavefront = max((word.wavefront + 1 for word in words), default=0)
        served: Counter[int] = Counter()  # Words, by bank.
        for sharing in lanes_by_word.values():
            bank = sharing[0].bank
            words.append(_Word(sharing, first_wavefront + served[bank], waits=served[bank] > 0))
            served[bank] += 1
    return words


def _draw_boxes(axes: Axes, boxes: Sequence[_Box], edge: str = "white") -> None:
    corners = [box.corners for box in boxes]
    colours = [box.colour for box in boxes]
    axes.add_collection(PolyCollection(corners, facecolors=colours, edgecolors=edge, clip_on=False))


def _label_columns(axes: Axes, name: str, y: float) -> None:
    axes.text(-0.2, y, name, ha="right", va="center", size=9)
    for column in range(WARP_SIZE):
        axes.text(column + 0.5, y, str(column), ha="center", va="center", size=8)


def _caption(axes: Axes, text: str) -> None:
    axes.text(0, -1.4, text, size=9, color="#555")
