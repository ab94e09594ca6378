"""Chooses a convolution kernel, and the size of its tiles."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

from gpulab.ops.convolution.description import Convolution
from gpulab.ops.convolution.rolling_layout import SCHEDULERS, Rolling, Tile
from gpulab.ops.plan import Plan, Target, divide_up, even_share, round_up

_MOST_UNROLLED_PRODUCTS = 600  # In one slide down. More would outgrow the instruction cache.
_MOST_GRID_ROWS = 65_535
_FEW_PRODUCTS = 8  # For a row of outputs.
_BYTES_IN_A_CYCLE = 13  # A multiprocessor's share of an H100's bandwidth.


def choose(conv: Convolution, target: Target) -> Plan:
    """The rolling kernel with its cheapest tile, or if no tile fits, the general one."""
    rolling = Rolling(conv, target)
    fitting = filter(rolling.resident_blocks, _tiles(rolling))
    tile = min(fitting, key=lambda each: _cost(rolling, each), default=None)
    if tile is None:
        return gather(conv, target)
    # A new block has to gather its filters again. That is free only while memory sets the pace.
    is_cheap = rolling.products <= _FEW_PRODUCTS and _cost(rolling, tile) < 1.5 * _floor(conv)
    return rolling.plan(tile, short_lived=is_cheap)


def gather(conv: Convolution, target: Target) -> Plan:
    pixels = math.prod(conv.result_size)
    images = divide_up(32, pixels)  # A warp takes 32 pixels, of several images if they are small.
    warps = divide_up(images * pixels, 32) * divide_up(conv.maps, 16) * conv.groups
    work = {"work_in_group": warps, "work_in_block": 4, "items_in_group": images}
    return conv.plan("conv_gather", target, {"THREADS": 128}, **work)


def _tiles(rolling: Rolling) -> Iterator[Tile]:
    conv = rolling.conv
    if conv.groups * divide_up(conv.maps, rolling.block_maps) > _MOST_GRID_ROWS:
        return
    (pool_height, pool_width), (result_height, result_width) = conv.pool_size, conv.result_size
    height = result_height * pool_height
    width = round_up(min(conv.columns.out_size, result_width * pool_width), rolling.phases)
    unit = math.lcm(8, rolling.phases, pool_width)
    widths = {min(width, round_up(even_share(width, 16 << each), unit)) for each in range(5)}
    longest = min(48 if conv.pool else 24, height, _MOST_UNROLLED_PRODUCTS // rolling.products)
    lengths = range(pool_height, longest + 1, pool_height)
    for tile_width, segment, segments in itertools.product(sorted(widths), lengths, range(1, 7)):
        if segments > divide_up(height, segment):
            continue
        if (segment - pool_height) * segments >= even_share(height, segments * segment):
            continue  # Shorter segments would make no more tiles.
        is_whole = segments * segment >= height and tile_width == width
        for images in (1, 2, 3, 4, 6, 8, 12, 16) if is_whole else (1,):
            tile = Tile(images, segments, segment, tile_width, column_warps=1)
            for most_warps in (4, 8):
                warps = even_share(rolling.strips(tile), most_warps // rolling.map_warps)
                yield tile._replace(column_warps=warps)


def _cost(rolling: Rolling, tile: Tile) -> float:
    """A multiprocessor's cycles for one image. It is rough, and only has to rank tiles."""
    conv, blocks = rolling.conv, rolling.resident_blocks(tile)
    warps = blocks * rolling.map_warps * tile.column_warps
    # The busiest scheduler sets the pace.
    slides = (
        divide_up(rolling.strips(tile), tile.column_warps) * round_up(warps, SCHEDULERS) / blocks
    )
    row = rolling.products * (2 if rolling.in_registers else 4) + 4
    multiplying = slides * (
        tile.segment * row + 2 * conv.rows.reach(tile.segment) * rolling.steps + 20
    )

    staged = tile.images * conv.rows.reach(tile.height) * conv.columns.reach(tile.width)
    pieces = staged * rolling.padded_channels // (rolling.chunk * rolling.pixels)
    staging = pieces * (rolling.chunk + 6) / 128

    # Few warps, or few blocks, leave nothing to do while others wait for memory or at a barrier.
    busy = (multiplying + staging + _writing(rolling, tile)) * (1 + 4 / warps + 0.5 / blocks)
    return (busy + 1500 / blocks) * rolling.tiles_in_image(tile) / tile.images


def _floor(conv: Convolution) -> float:
    """The cycles that one image's bytes take, in the terms of `_cost`."""
    inputs = conv.channels * conv.rows.size * conv.columns.size
    outputs = conv.maps * math.prod(conv.result_size)
    return (inputs + outputs) * conv.dtype.itemsize / _BYTES_IN_A_CYCLE


def _writing(rolling: Rolling, tile: Tile) -> float:
    conv, maps = rolling.conv, min(rolling.block_maps, rolling.conv.maps)
    outputs = tile.images * tile.height * tile.width * maps
    cycles = outputs / (rolling.layout(tile)["OUT_VECTOR"] * math.prod(conv.pool_size)) * 24 / 128
    if conv.channels_last:
        return cycles
    # Memory is slow to take short runs, and runs that share a line with another block's.
    if tile.width < conv.columns.out_size:
        cycles += outputs / tile.width * 8
    is_ragged = tile.height * tile.width * conv.dtype.itemsize % 64 != 0
    if is_ragged and tile.height < conv.rows.out_size and not conv.pool:
        cycles += maps * 100
    return cycles
