"""Draws one request of a warp: its 32 lanes, and the sectors or banks that serve them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from gpulab.emulator.requests import Rows, Touches
from gpulab.emulator.tables import (
    BANK_BYTES,
    BANK_COUNT,
    SECTOR_BYTES,
    WARP_SIZE,
    Access,
    Space,
    frames_of,
)
from gpulab.measure.tables import counted
from gpulab.measure.trace import Trace
from gpulab.notebook.picture import COLOURS, DPI, WIDTH_INCHES, Picture
from gpulab.notebook.stepping import Stepper, launch_of, quoted

_HEIGHT_INCHES = 3.3
_USEFUL, _WASTED, _IDLE = "#8cc0dc", "#f4d48c", "#f0f0f0"
_LANES_TOP, _LANES_BOTTOM, _MEMORY_TOP, _BOTTOM = 9.2, 8.2, 5.6, 0.0
_VERBS = {Access.READ: "read", Access.WRITE: "write", Access.ATOMIC: "update"}
_SECTORS_KEY = (
    "Each outlined box is a 32-byte sector. Blue bytes are wanted, and orange ones are not."
)
_BANKS_KEY = (
    "Each row is a wavefront, in which a bank serves one word. "
    "A word shows its lane (+ and others). Orange words wait."
)

Box = tuple[float, float, float, float, str]  # Left, bottom, width, height and colour.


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
        names = np.array([each.name.decode() for each in requests.buffers])
        if buffer not in names:
            raise ValueError(f"the launch touches no {buffer!r}, only {', '.join(names)}")
        rows = rows[names[tables.touches["buffer"][rows["first_touch"]]] == buffer]
    if line is not None:
        lines = [report._traced.symbols.line(frames_of(each)) for each in tables.sites]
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
            figure.text(0.01, 0.84, code, family="monospace", size=9, parse_math=False)
        else:
            heading += f"this warp has only {counted(len(steps), 'step')}"
        figure.text(0.01, 0.93, heading, size=10.5, parse_math=False)
        return Picture.of(figure, heading)

    def _draw_request(self, axes: Axes, request: Rows) -> str:
        touches = Touches(self._report._traced.tables, request)
        buffers = [self._launch.buffers[each] for each in touches.buffer]
        starts = [0 if each.space == Space.VARIABLE else each.begin for each in buffers]
        addresses = [int(each) for each in touches.offset + starts]
        lanes, width = (
            dict(zip(touches.lane.tolist(), addresses, strict=True)),
            int(touches.bytes[0]),
        )
        cost, least, at_once = (int(request[0][n]) for n in ("cost", "least_cost", "lanes_at_once"))

        boxes = [
            (lane, _LANES_BOTTOM, 1, 1, _USEFUL if lane in lanes else _IDLE)
            for lane in range(WARP_SIZE)
        ]
        _draw_boxes(axes, boxes)
        _label_columns(axes, "lane", (_LANES_TOP + _LANES_BOTTOM) / 2)
        name = buffers[0].name.decode()
        if buffers[0].space == Space.SHARED:
            targets = _draw_banks(axes, lanes, width, at_once)
            price = f"{counted(cost, 'wavefront')}, {counted(cost - least, 'bank conflict')}"
        else:
            element_bytes = buffers[0].element_bytes
            targets = _draw_sectors(axes, lanes, width, name, starts[0], element_bytes)
            used = len(set(addresses)) * width / (cost * SECTOR_BYTES)
            price = f"{counted(cost, 'sector')}, {used:.0%} used"
        wires = [[(lane + 0.5, _LANES_BOTTOM), (x, _MEMORY_TOP)] for lane, x in targets.items()]
        axes.add_collection(LineCollection(wires, colors=COLOURS[0], linewidths=0.7))
        verb = _VERBS[touches.access[0]] + "s" * (len(lanes) == 1)
        return f"{counted(len(lanes), 'lane')} {verb} {width} bytes each of {name} → {price}"


def _draw_sectors(
    axes: Axes, lanes: dict[int, int], width: int, name: str, start: int, element_bytes: int
) -> dict[int, float]:
    """Returns where each lane's bytes are drawn. Sectors that nobody asks for are left out."""
    sectors = np.unique(np.array(list(lanes.values())) // SECTOR_BYTES)
    gaps = np.concatenate([[0], np.where(np.diff(sectors) > 1, 0.35, 0).cumsum()])
    size = WARP_SIZE / max(len(sectors) + gaps[-1], 4)
    lefts = dict(zip(sectors.tolist(), (np.arange(len(sectors)) + gaps) * size, strict=True))
    byte, height = size / SECTOR_BYTES, 2.2
    bottom = _MEMORY_TOP - height

    places = {lane: lefts[a // SECTOR_BYTES] + a % SECTOR_BYTES * byte for lane, a in lanes.items()}
    _draw_boxes(axes, [(left, bottom, size, height, _WASTED) for left in lefts.values()])
    wanted = [(left, bottom, width * byte, height, _USEFUL) for left in places.values()]
    _draw_boxes(axes, wanted, edge="white" if width * byte > 0.3 else "none")
    _draw_boxes(
        axes, [(left, bottom, size, height, "none") for left in lefts.values()], edge="#444"
    )
    for sector, left in lefts.items():
        label = f"{name[:12]}[{(sector * SECTOR_BYTES - start) // element_bytes}]"
        axes.text(left, bottom - 0.2, label, va="top", size=8, rotation=90 * (size < 3))
    axes.text(-0.2, bottom + height / 2, "sector", ha="right", va="center", size=9)
    _caption(axes, _SECTORS_KEY)
    return {lane: left + width * byte / 2 for lane, left in places.items()}


def _draw_banks(axes: Axes, lanes: dict[int, int], width: int, at_once: int) -> dict[int, float]:
    """A row is a wavefront. Words of one bank pile up, and lanes that want one word share it."""
    words_wide = max(1, width // BANK_BYTES)
    cells: list[tuple[int, int, bool, list[int]]] = []  # Row, bank, whether it waits, and lanes.
    for first in range(0, WARP_SIZE, at_once):
        askers: dict[int, list[int]] = {}
        for lane in range(first, first + at_once):
            if lane in lanes:
                askers.setdefault(lanes[lane] // BANK_BYTES, []).append(lane)
        top = max((row + 1 for row, *_ in cells), default=0)
        piles: Counter[int] = Counter()
        for word, who in askers.items():
            bank = word % BANK_COUNT
            cells.append((top + piles[bank], bank, piles[bank] > 0, who))
            piles[bank] += 1

    rows = max(row for row, *_ in cells) + 1
    _draw_boxes(axes, [(bank, _MEMORY_TOP - 0.9, 1, 0.9, "#ddd") for bank in range(BANK_COUNT)])
    _label_columns(axes, "bank", _MEMORY_TOP - 0.45)
    top_edge = _MEMORY_TOP - 1
    height = min(1.0, (top_edge - _BOTTOM) / rows)
    boxes = [(0.0, top_edge - (row + 1) * height, 32.0, height, _IDLE) for row in range(rows)]
    for row, bank, waits, who in cells:
        bottom = top_edge - (row + 1) * height
        boxes.append((bank, bottom, words_wide, height, _WASTED if waits else _USEFUL))
        if height > 0.5:
            label = f"{who[0]}{'+' * (len(who) > 1)}"
            axes.text(
                bank + words_wide / 2, bottom + height / 2, label, ha="center", va="center", size=7
            )
    _draw_boxes(axes, boxes, edge="white" if height > 0.2 else "none")
    _caption(axes, _BANKS_KEY)
    return {lane: a // BANK_BYTES % BANK_COUNT + words_wide / 2 for lane, a in lanes.items()}


def _draw_boxes(axes: Axes, boxes: Sequence[Box], edge: str = "white") -> None:
    corners = [[(x, y), (x + w, y), (x + w, y + h), (x, y + h)] for x, y, w, h, _ in boxes]
    colours = [box[-1] for box in boxes]
    axes.add_collection(PolyCollection(corners, facecolors=colours, edgecolors=edge, clip_on=False))


def _label_columns(axes: Axes, name: str, y: float) -> None:
    axes.text(-0.2, y, name, ha="right", va="center", size=9)
    for column in range(WARP_SIZE):
        axes.text(column + 0.5, y, str(column), ha="center", va="center", size=8)


def _caption(axes: Axes, text: str) -> None:
    axes.text(0, -1.4, text, size=9, color="#555")
