"""Chooses a pooling kernel, and the sizes of its tiles and blocks."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch

from gpulab.ops.arguments import Axis, axis_constants
from gpulab.ops.plan import Plan, Target, divide_up, even_share, round_up

_THREADS = 128
_LARGE_WINDOW = 50  # Cells. From here on, windows that hardly overlap go to teams.
_LONGEST_UNROLLED = 32  # Cells along one side of a window.
_STAGED_BYTES = 32 * 1024  # Small enough for many blocks, at different stages, on a multiprocessor.
_MOST_STAGED_BYTES = 64 * 1024


@dataclass(frozen=True)
class Pooling:
    """All that a pooling kernel is specialised for. See kernels/pooling.cuh for `inner`."""

    rows: Axis
    columns: Axis
    inner: int
    dtype: torch.dtype
    alignment: int
    average: bool = False
    count_padding: bool = True
    divisor: int = 0

    def lanes(self, *sizes: int) -> int:
        """How many values a load can take, if it must divide these sizes."""
        return math.gcd(self.alignment // self.dtype.itemsize, *sizes)


def choose(pooling: Pooling, target: Target) -> Plan:
    rows, columns = pooling.rows, pooling.columns
    cells = rows.window * columns.window
    windows_over_a_cell = cells * rows.out_size * columns.out_size / (rows.size * columns.size)
    too_long = max(rows.span, columns.span) > _LONGEST_UNROLLED
    if too_long or (cells >= _LARGE_WINDOW and windows_over_a_cell <= 2):
        return teams(pooling, target)
    if pooling.lanes(pooling.inner) * pooling.dtype.itemsize >= 8 and pooling.inner > 1:
        return direct(pooling, target, *_tile_of_packs(pooling))
    tile = _tile_of_values(pooling)
    plan = staged(pooling, target, *tile)
    # With a stride of 2, four-byte loads already keep enough bytes under way.
    is_light = (
        pooling.dtype.itemsize >= 4 and (rows.stride, columns.stride) == (2, 2) and cells <= 9
    )
    if is_light or plan["SHARED_BYTES"] > _MOST_STAGED_BYTES:
        # Doubles need half the rows for as many bytes, and taller tiles are 2% slower.
        height = min(tile[0], 2) if is_light and pooling.dtype.itemsize == 8 else tile[0]
        return direct(pooling, target, 1, height, tile[1], threads=256)
    return plan


def direct(
    pooling: Pooling, target: Target, lanes: int, height: int, width: int, threads: int = _THREADS
) -> Plan:
    tiles = divide_up(pooling.rows.out_size, height) * divide_up(pooling.columns.out_size, width)
    constants = {"LANES": lanes, "TILE_HEIGHT": height, "TILE_WIDTH": width, "THREADS": threads}
    work = {"work_in_group": tiles * pooling.inner // lanes, "work_in_block": threads}
    return _plan("pool_direct", pooling, target, constants, **work)


def staged(
    pooling: Pooling,
    target: Target,
    height: int,
    width: int,
    budget: int = _STAGED_BYTES,
    most_threads: int = 256,
) -> Plan:
    rows, columns = pooling.rows, pooling.columns
    pixel_bytes = pooling.inner * pooling.dtype.itemsize
    tiles_down = divide_up(rows.out_size, height)

    def run_bytes(planes: int, band: int) -> tuple[int, int]:
        rows_in = rows.size if band == tiles_down else min(rows.reach(band * height), rows.size)
        rows_out = min(band * height, rows.out_size)
        cells = (rows_in * columns.size, rows_out * columns.out_size)
        inputs, outputs = (round_up(planes * each * pixel_bytes, 16) + 16 for each in cells)
        return inputs, outputs

    planes, band = budget // sum(run_bytes(1, tiles_down)), tiles_down
    if planes == 0:
        most = max(budget // (height * pixel_bytes * columns.size), 1)
        fitting = [each for each in range(1, most + 1) if sum(run_bytes(1, each)) <= budget]
        planes, band = 1, even_share(tiles_down, max(fitting, default=1))
    tiles = planes * band * divide_up(columns.out_size, width) * pooling.inner
    constants = {
        "TILE_HEIGHT": height,
        "TILE_WIDTH": width,
        "BLOCK_PLANES": planes,
        "BAND_TILES": band,
        "INPUT_BYTES": run_bytes(planes, band)[0],
        "SHARED_BYTES": sum(run_bytes(planes, band)),
        "THREADS": max(64, round_up(even_share(tiles, most_threads), 32)),
    }
    work = {"work_in_group": divide_up(tiles_down, band), "items_in_group": planes}
    return _plan("pool_staged", pooling, target, constants, **work)


def teams(pooling: Pooling, target: Target) -> Plan:
    rows, columns = pooling.rows, pooling.columns
    along_rows = pooling.inner == 1
    if along_rows and columns.dilation == 1 and columns.before == 0:
        overhangs = columns.reach(columns.out_size) > columns.size
        stride = columns.stride if columns.out_size > 1 else 0
        lanes = 1 if overhangs else pooling.lanes(columns.size, columns.window, stride)
    else:
        lanes = pooling.lanes(pooling.inner)
    loads = rows.window * columns.window // (lanes if along_rows else 1)
    threads = 512 if loads >= 1024 else 256
    packs = 1 if along_rows else pooling.inner // lanes
    # About eight loads each, but with channels last, eight neighbouring packs still share a block.
    team = min(
        1 << max(loads // 6, 1).bit_length() - 1, threads // min(8, 1 << packs.bit_length() - 1)
    )
    constants = {"LANES": lanes, "TEAM": team, "THREADS": threads}
    work = {
        "work_in_group": rows.out_size * columns.out_size * packs,
        "work_in_block": threads // team,
    }
    return _plan("pool_teams", pooling, target, constants, **work)


def with_indices(pooling: Pooling, target: Target) -> Plan:
    pixels = pooling.rows.out_size * pooling.columns.out_size
    return _thread_for_each(pixels, "pool_indices", pooling, target)


def backward(pooling: Pooling, target: Target) -> Plan:
    pixels = pooling.rows.size * pooling.columns.size
    return _thread_for_each(pixels, "pool_backward", pooling, target)


def _thread_for_each(pixels: int, strategy: str, pooling: Pooling, target: Target) -> Plan:
    lanes = pooling.lanes(pooling.inner, 4)  # Four indices fill a sector.
    work = {"work_in_group": pixels * pooling.inner // lanes, "work_in_block": 256}
    return _plan(strategy, pooling, target, {"LANES": lanes, "THREADS": 256}, **work)


def _overlaps(axis: Axis) -> bool:
    return axis.dilation == 1 and axis.window > axis.stride


def _tile_of_values(pooling: Pooling) -> tuple[int, int]:
    """Tall, to share rows; one column wide to keep lanes in their own banks, unless windows are."""
    rows, columns = pooling.rows, pooling.columns
    height = (
        max(8 if pooling.dtype.itemsize > 2 else 16, 2 * rows.window - 2)
        if rows.stride == 1 and _overlaps(rows)
        else 4
    )
    if height > 4 and rows.out_size <= 24:
        height = rows.out_size  # Then which rows are padding is known when compiling.
    width = 1
    if columns.stride == 1 and _overlaps(columns):
        width = 5 if columns.window > 8 else 2 if pooling.dtype.itemsize == 2 else 1
    return even_share(rows.out_size, min(height, 24)), even_share(columns.out_size, width)


def _tile_of_packs(pooling: Pooling) -> tuple[int, int, int]:
    """Lanes, height and width. Larger windows trade lanes for rows, to stay in registers."""
    rows, columns = pooling.rows, pooling.columns
    if rows.stride > 1 or not _overlaps(rows):
        return pooling.lanes(pooling.inner), 2 if _overlaps(rows) and rows.window <= 3 else 1, 1
    in_a_register = 2 if pooling.dtype.itemsize == 2 and not pooling.average else 1
    registers = 4 if rows.window <= 3 else 2 if rows.window <= 7 else 1
    lanes = pooling.lanes(pooling.inner, registers * in_a_register)
    width = 4 // registers if columns.stride == 1 and _overlaps(columns) else 1
    height = even_share(rows.out_size, 24 if registers == 1 else rows.window + 1)
    return lanes, height, even_share(columns.out_size, width)


def _plan(
    strategy: str, pooling: Pooling, target: Target, constants: dict[str, int], **work: int
) -> Plan:
    common = axis_constants(pooling.rows, pooling.columns) | {
        "INNER": pooling.inner,
        "AVERAGE": pooling.average,
        "COUNT_PADDING": pooling.count_padding,
        "DIVISOR": pooling.divisor,
        "TILE_HEIGHT": 1,
        "TILE_WIDTH": 1,
    }
    return Plan.make(strategy, pooling.dtype, target, common | constants, **work)
