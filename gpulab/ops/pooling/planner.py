"""Chooses a pooling kernel, and the sizes of its tiles and blocks."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch

from gpulab.ops.arguments import Axis, axis_constants
from gpulab.ops.plan import Grid, Plan, Target, divide_up, even_share, round_up

_LARGE_WINDOW = 50  # Cells. From here on, windows that hardly overlap go to teams.
_LONGEST_UNROLLED = 32  # Cells along one side of a window.
_TALLEST_TILE = 24
_STAGED_BYTES = 32 * 1024  # Small enough for many blocks, at different stages, on a multiprocessor.
_MOST_STAGED_BYTES = 64 * 1024
_MOST_STAGING_THREADS = 256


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


class Tile(NamedTuple):
    """The outputs of one thread."""

    height: int
    width: int
    lanes: int = 1  # Neighbouring channels, which one load brings.


class _StagedBytes(NamedTuple):
    """The shared memory of one block of pool_staged.cu."""

    inputs: int
    outputs: int

    @property
    def total(self) -> int:
        return self.inputs + self.outputs


def choose(pooling: Pooling, target: Target) -> Plan:
    """The fastest plan for a pooling that needs no indices."""
    rows, columns, element_bytes = pooling.rows, pooling.columns, pooling.dtype.itemsize
    cells = rows.window * columns.window
    windows_over_a_cell = cells * rows.out_size * columns.out_size / (rows.size * columns.size)
    is_too_long = max(rows.span, columns.span) > _LONGEST_UNROLLED
    if is_too_long or (cells >= _LARGE_WINDOW and windows_over_a_cell <= 2):
        return teams(pooling, target)

    if pooling.inner > 1 and pooling.lanes(pooling.inner) * element_bytes >= 8:
        return direct(pooling, target, _tile_of_packs(pooling), threads=128)

    tile = _tile_of_values(pooling)
    # With a stride of 2, four-byte loads already keep enough bytes under way.
    if element_bytes >= 4 and (rows.stride, columns.stride) == (2, 2) and cells <= 9:
        if element_bytes == 8:
            # Doubles need half the rows for as many bytes, and taller tiles are 2% slower.
            tile = tile._replace(height=min(tile.height, 2))
        return direct(pooling, target, tile, threads=256)

    plan = staged(pooling, target, tile)
    if plan["SHARED_BYTES"] > _MOST_STAGED_BYTES:
        return direct(pooling, target, tile, threads=256)
    return plan


def direct(pooling: Pooling, target: Target, tile: Tile, threads: int) -> Plan:
    """A thread for each tile, which reads straight from global memory."""
    tiles_down = divide_up(pooling.rows.out_size, tile.height)
    tiles_across = divide_up(pooling.columns.out_size, tile.width)
    tiles_in_plane = tiles_down * tiles_across * pooling.inner // tile.lanes
    constants = {
        "LANES": tile.lanes,
        "TILE_HEIGHT": tile.height,
        "TILE_WIDTH": tile.width,
        "THREADS": threads,
    }
    grid = Grid(work_in_group=tiles_in_plane, work_in_block=threads)
    return _plan("pool_direct", pooling, target, constants, grid)


def staged(pooling: Pooling, target: Target, tile: Tile) -> Plan:
    """A block stages as many whole planes as fit in shared memory, or else a band of one plane."""
    rows, columns = pooling.rows, pooling.columns
    pixel_bytes = pooling.inner * pooling.dtype.itemsize
    tiles_down = divide_up(rows.out_size, tile.height)

    def bytes_for(planes: int, band_tiles: int) -> _StagedBytes:
        output_rows = min(band_tiles * tile.height, rows.out_size)
        input_rows = rows.size
        if band_tiles != tiles_down:
            input_rows = min(rows.reach(band_tiles * tile.height), rows.size)
        return _StagedBytes(
            inputs=_with_room_to_align(planes * input_rows * columns.size * pixel_bytes),
            outputs=_with_room_to_align(planes * output_rows * columns.out_size * pixel_bytes),
        )

    planes = _STAGED_BYTES // bytes_for(1, tiles_down).total
    band_tiles = tiles_down
    if planes == 0:
        tallest = max(_STAGED_BYTES // (tile.height * pixel_bytes * columns.size), 1)
        bands = range(1, tallest + 1)
        fitting = [band for band in bands if bytes_for(1, band).total <= _STAGED_BYTES]
        planes = 1
        band_tiles = even_share(tiles_down, max(fitting, default=1))

    shared = bytes_for(planes, band_tiles)
    tiles_in_block = planes * band_tiles * divide_up(columns.out_size, tile.width) * pooling.inner
    constants = {
        "TILE_HEIGHT": tile.height,
        "TILE_WIDTH": tile.width,
        "BLOCK_PLANES": planes,
        "BAND_TILES": band_tiles,
        "INPUT_BYTES": shared.inputs,
        "SHARED_BYTES": shared.total,
        "THREADS": max(64, round_up(even_share(tiles_in_block, _MOST_STAGING_THREADS), 32)),
    }
    grid = Grid(work_in_group=divide_up(tiles_down, band_tiles), items_in_group=planes)
    return _plan("pool_staged", pooling, target, constants, grid)


def teams(pooling: Pooling, target: Target) -> Plan:
    """A team of threads shares each window."""
    rows, columns = pooling.rows, pooling.columns
    cells = rows.window * columns.window
    if pooling.inner == 1:  # A load takes neighbouring cells of one window.
        lanes = _lanes_along_a_row(pooling)
        loads, packs = cells // lanes, 1
    else:  # A load takes neighbouring channels, which belong to different windows.
        lanes = pooling.lanes(pooling.inner)
        loads, packs = cells, pooling.inner // lanes

    threads = 512 if loads >= 1024 else 256
    # About eight loads each, but with channels last, eight neighbouring packs still share a block.
    packs_in_block = min(8, _power_of_two_up_to(packs))
    team = min(_power_of_two_up_to(max(loads // 6, 1)), threads // packs_in_block)
    constants = {"LANES": lanes, "TEAM": team, "THREADS": threads}
    windows = rows.out_size * columns.out_size * packs
    grid = Grid(work_in_group=windows, work_in_block=threads // team)
    return _plan("pool_teams", pooling, target, constants, grid)


def with_indices(pooling: Pooling, target: Target) -> Plan:
    pixels = pooling.rows.out_size * pooling.columns.out_size
    return _thread_for_each_pixel("pool_indices", pixels, pooling, target)


def backward(pooling: Pooling, target: Target) -> Plan:
    pixels = pooling.rows.size * pooling.columns.size
    return _thread_for_each_pixel("pool_backward", pixels, pooling, target)


def _thread_for_each_pixel(strategy: str, pixels: int, pooling: Pooling, target: Target) -> Plan:
    lanes = pooling.lanes(pooling.inner, 4)  # Four indices fill a sector.
    threads = 256
    grid = Grid(work_in_group=pixels * pooling.inner // lanes, work_in_block=threads)
    return _plan(strategy, pooling, target, {"LANES": lanes, "THREADS": threads}, grid)


def _lanes_along_a_row(pooling: Pooling) -> int:
    """How many cells a load can take, if it must be aligned and lie within a window."""
    columns = pooling.columns
    overhangs = columns.reach(columns.out_size) > columns.size
    if columns.dilation != 1 or columns.before != 0 or overhangs:
        return 1
    if columns.out_size == 1:
        return pooling.lanes(columns.size, columns.window)
    return pooling.lanes(columns.size, columns.window, columns.stride)


def _overlaps(axis: Axis) -> bool:
    """Whether neighbouring windows share cells."""
    return axis.dilation == 1 and axis.window > axis.stride


def _slides(axis: Axis) -> bool:
    """Whether neighbouring windows share all but one of their cells."""
    return axis.stride == 1 and _overlaps(axis)


def _tile_of_values(pooling: Pooling) -> Tile:
    """The tile of a thread that loads one value at a time.

    It is tall, so that its windows share rows. It is one column wide, which keeps lanes in their
    own banks, unless the windows are wide or two values fit in a bank.
    """
    rows, columns = pooling.rows, pooling.columns
    has_16_bits = pooling.dtype.itemsize == 2
    if not _slides(rows):
        height = 4
    elif rows.out_size <= _TALLEST_TILE:
        height = rows.out_size  # Then which rows are padding is known when compiling.
    else:
        height = min(max(16 if has_16_bits else 8, 2 * rows.window - 2), _TALLEST_TILE)

    if _slides(columns) and columns.window > 8:
        width = 5
    elif _slides(columns) and has_16_bits:
        width = 2
    else:
        width = 1
    return Tile(even_share(rows.out_size, height), even_share(columns.out_size, width))


def _tile_of_packs(pooling: Pooling) -> Tile:
    """The tile of a thread that loads several channels at a time.

    Larger windows trade lanes for rows, to stay in registers.
    """
    rows, columns = pooling.rows, pooling.columns
    if not _slides(rows):
        height = 2 if _overlaps(rows) and rows.window <= 3 else 1
        return Tile(height, width=1, lanes=pooling.lanes(pooling.inner))

    if rows.window <= 3:
        registers, height = 4, rows.window + 1
    elif rows.window <= 7:
        registers, height = 2, rows.window + 1
    else:
        registers, height = 1, _TALLEST_TILE
    values_in_register = 2 if pooling.dtype.itemsize == 2 and not pooling.average else 1
    width = 4 // registers if _slides(columns) else 1
    return Tile(
        height=even_share(rows.out_size, height),
        width=even_share(columns.out_size, width),
        lanes=pooling.lanes(pooling.inner, registers * values_in_register),
    )


def _with_room_to_align(size: int) -> int:
    """The bytes that a run of `size` needs, if it may start anywhere within 16 bytes."""
    return round_up(size, 16) + 16


def _power_of_two_up_to(number: int) -> int:
    return 1 << (number.bit_length() - 1)


def _plan(
    strategy: str, pooling: Pooling, target: Target, constants: dict[str, int], grid: Grid
) -> Plan:
    common = axis_constants(pooling.rows, pooling.columns) | {
        "INNER": pooling.inner,
        "AVERAGE": pooling.average,
        "COUNT_PADDING": pooling.count_padding,
        "DIVISOR": pooling.divisor,
        "TILE_HEIGHT": 1,
        "TILE_WIDTH": 1,
    }
    return Plan.make(strategy, pooling.dtype, target, common | constants, grid)
