"""Chooses a depthwise kernel and its tile. The `Tile` of depthwise.cuh states the rules."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import NamedTuple

from gpulab.ops.convolution.description import Convolution
from gpulab.ops.plan import Grid, Plan, Target, divide_up, even_share

_MOST_TAPS = 81
_MOST_SPAN = 15  # A thread's row of inputs, and its unfinished rows, must fit in registers.
_FILTER_REGISTERS = 50
_THREADS = 128
_MOST_UNROLLED_TAPS = 9
_BUSY_THREADS = 256  # In a multiprocessor. With fewer, smaller tiles are faster.


class Tile(NamedTuple):
    height: int
    width: int
    vector: int
    slides: bool = False  # In a loop, as conv_depthwise_sliding.cu does.


def can_run(conv: Convolution, target: Target) -> bool:
    rows, columns = conv.rows, conv.columns
    return (
        conv.channels == 1
        and conv.groups > conv.maps  # With more maps to a channel, tensor cores pay.
        and conv.taps <= _MOST_TAPS
        and max(rows.span, columns.span, rows.stride, columns.stride) <= _MOST_SPAN
    )


def candidates(conv: Convolution, target: Target) -> list[Tile]:
    widths = sorted({even_share(conv.columns.out_size, most) for most in (1, 2, 4, 7)})
    tiles = [
        Tile(even_share(conv.rows.out_size, most), width, vector, slides)
        for slides, heights in ((False, (2, 4, 8, 14)), (True, (14, 64)))
        for most, width, vector in itertools.product(heights, widths, _vectors(conv)[-2:])
    ]
    return [tile for tile in dict.fromkeys(tiles) if _registers(conv, tile) <= 200]


def plan(conv: Convolution, target: Target, tile: Tile | None = None) -> Plan:
    """The plan with this tile, or with the usual one for such a layer."""
    if tile is None:
        tile = _usual_tile(conv, target)
    vectors = conv.groups * conv.maps // tile.vector
    if conv.channels_last:
        slab = _slab(vectors)
        tiles_in_block = divide_up(_THREADS, slab)
        threads = slab * tiles_in_block
        blocks = divide_up(_tiles(conv, tile), tiles_in_block) * divide_up(vectors, slab)
    else:
        slab, threads = 1, _THREADS
        blocks = divide_up(_tiles(conv, tile) * vectors, threads)
    constants = {
        "THREADS": threads,
        "RESIDENT_BLOCKS": max(1, 512 // _registers(conv, tile) * 4 // divide_up(threads, 32)),
        "TILE_HEIGHT": tile.height,
        "TILE_WIDTH": tile.width,
        "VECTOR": tile.vector,
        "SLAB": slab,
    }
    grid = Grid(work_in_group=blocks, items_in_group=max(conv.images, 1))
    strategy = "conv_depthwise_sliding" if tile.slides else "conv_depthwise"
    return replace(conv, tf32=False).plan(strategy, target, constants, grid)


def _usual_tile(conv: Convolution, target: Target) -> Tile:
    # In a tile that is a whole small image, the compiler leaves out all products with padding.
    slides = conv.taps > _MOST_UNROLLED_TAPS and conv.rows.size > 7
    if slides:
        height, width, vector = 64, 7, 1
    elif conv.taps > _MOST_UNROLLED_TAPS:
        height, width, vector = 7, 7, 1
    elif conv.columns.stride > 1 and conv.rows.size > 14:
        height, width, vector = 7, 2, _vectors(conv)[-1]
    else:
        height, width, vector = 7, 7, min(_vectors(conv)[-1], 2)
    if not conv.channels_last:  # There a wide tile moves a warp's loads apart.
        width = max(conv.columns.window // 2, 2)
    height, width = even_share(conv.rows.out_size, height), even_share(conv.columns.out_size, width)
    tile = Tile(height, width, vector, slides)
    while tile.width > 1 and _registers(conv, tile) > 168:
        tile = tile._replace(width=divide_up(tile.width, 2))

    enough = _BUSY_THREADS * target.multiprocessors
    while _tiles(conv, tile) * conv.groups * conv.maps // vector < enough:
        if tile.height > max(2 * tile.width, 4):
            tile = tile._replace(height=divide_up(tile.height, 2))
        elif tile.width > 2:
            tile = tile._replace(width=divide_up(tile.width, 2))
        else:
            break
    return tile


def _vectors(conv: Convolution) -> list[int]:
    """The numbers of channels that one load can take, and whose filters fit in registers."""
    if not conv.channels_last or conv.maps > 1:
        return [1]
    return [1] + [
        vector
        for vector in (2, 4)
        if conv.groups % vector == 0
        and vector * conv.dtype.itemsize <= conv.alignment
        and vector * conv.taps <= _FILTER_REGISTERS
    ]


def _slab(vectors: int) -> int:
    """The threads side by side along the channels: a warp, or a number that wastes none."""
    return next((slab for slab in (32, 16, 24) if vectors % slab == 0), even_share(vectors, 64))


def _tiles(conv: Convolution, tile: Tile) -> int:
    down = divide_up(conv.rows.out_size, tile.height)
    return conv.images * down * divide_up(conv.columns.out_size, tile.width)


def _registers(conv: Convolution, tile: Tile) -> int:
    """An estimate of one thread's registers, with two more steps' inputs on their way."""
    open_rows = divide_up(conv.rows.span, conv.rows.stride)
    inputs = conv.columns.reach(tile.width)
    if tile.slides:
        inputs *= conv.rows.stride
    else:
        open_rows = min(open_rows, tile.height)
    loading = 2 * inputs * divide_up(tile.vector * conv.dtype.itemsize, 4)
    others = 48 if tile.slides and not conv.channels_last else 24
    return tile.vector * (conv.taps + open_rows * tile.width + inputs) + loading + others
