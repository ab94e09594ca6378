"""Chooses the tile of conv_rolling.cu."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

from gpulab.ops.convolution.description import Convolution
from gpulab.ops.convolution.rolling_layout import SCHEDULERS, Rolling, Tile
from gpulab.ops.plan import BYTES_IN_A_CYCLE, Plan, Target, divide_up, even_share, round_up

_MOST_UNROLLED_PRODUCTS = 600  # In one slide down. More would outgrow the instruction cache.
_MOST_GRID_ROWS = 65_535
_FEW_PRODUCTS = 8  # For a row of outputs.

# What the search for a tile tries.
_WIDEST_TILES = (16, 32, 64, 128, 256)
_SEGMENT_COUNTS = range(1, 7)
_IMAGE_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16)
_MOST_WARPS = (4, 8)


def cheapest(conv: Convolution, target: Target) -> Plan | None:
    """The plan with the cheapest tile, or None if no tile fits."""
    rolling = Rolling(conv, target)
    fitting = [tile for tile in _candidate_tiles(rolling) if rolling.resident_blocks(tile)]
    if not fitting:
        return None
    best = min(fitting, key=lambda tile: _cycles(rolling, tile))
    # A new block has to gather its filters again. That is free only while memory sets the pace.
    is_memory_bound = _cycles(rolling, best) < 1.5 * _memory_cycles(conv)
    return rolling.plan(best, short_lived=is_memory_bound and rolling.products <= _FEW_PRODUCTS)


def _candidate_tiles(rolling: Rolling) -> Iterator[Tile]:
    """Every tile worth costing, whether or not it fits in a multiprocessor."""
    conv = rolling.conv
    if conv.groups * divide_up(conv.maps, rolling.block_maps) > _MOST_GRID_ROWS:
        return
    pool_height, pool_width = conv.pool_size
    result_height, result_width = conv.result_size
    # The part of the convolution's output that is needed.
    height = result_height * pool_height
    width = round_up(min(conv.columns.out_size, result_width * pool_width), rolling.phases)

    width_unit = math.lcm(8, rolling.phases, pool_width)
    widths = {min(width, round_up(even_share(width, most), width_unit)) for most in _WIDEST_TILES}
    longest = min(48 if conv.pool else 24, height, _MOST_UNROLLED_PRODUCTS // rolling.products)
    lengths = range(pool_height, longest + 1, pool_height)
    for tile_width, length, segments in itertools.product(sorted(widths), lengths, _SEGMENT_COUNTS):
        if segments > divide_up(height, length):
            continue
        if (length - pool_height) * segments >= even_share(height, segments * length):
            continue  # Shorter segments would make no more tiles.
        covers_image = segments * length >= height and tile_width == width
        image_counts = _IMAGE_COUNTS if covers_image else (1,)
        for images, most_warps in itertools.product(image_counts, _MOST_WARPS):
            tile = Tile(images, segments, length, tile_width, column_warps=1)
            warps = even_share(rolling.strips(tile), most_warps // rolling.map_warps)
            yield tile._replace(column_warps=warps)


def _cycles(rolling: Rolling, tile: Tile) -> float:
    """A multiprocessor's cycles for one image. It is rough, and only has to rank tiles."""
    blocks = rolling.resident_blocks(tile)
    warps = blocks * rolling.map_warps * tile.column_warps
    # The busiest scheduler sets the pace.
    slides_of_a_warp = divide_up(rolling.strips(tile), tile.column_warps)
    slides = slides_of_a_warp * round_up(warps, SCHEDULERS) / blocks
    work = (
        slides * _sliding_cycles(rolling, tile)
        + _staging_cycles(rolling, tile)
        + _writing_cycles(rolling, tile)
    )
    # Few warps, or few blocks, leave nothing to do while others wait for memory or at a barrier.
    tile_cycles = work * (1 + 4 / warps + 0.5 / blocks) + 1500 / blocks
    return tile_cycles * rolling.tiles_in_image(tile) / tile.images


def _sliding_cycles(rolling: Rolling, tile: Tile) -> int:
    """The cycles in which a warp slides down one strip."""
    cycles_of_a_product = 2 if rolling.in_registers else 4
    multiplying = tile.segment * (rolling.products * cycles_of_a_product + 4)
    loading = 2 * rolling.conv.rows.reach(tile.segment) * rolling.steps
    return multiplying + loading + 20


def _staging_cycles(rolling: Rolling, tile: Tile) -> float:
    """The cycles in which a tile's inputs reach shared memory."""
    conv = rolling.conv
    pixels = tile.images * conv.rows.reach(tile.height) * conv.columns.reach(tile.width)
    pieces = pixels * rolling.padded_channels // (rolling.chunk * rolling.pixels)
    return pieces * (rolling.chunk + 6) / 128


def _writing_cycles(rolling: Rolling, tile: Tile) -> float:
    """The cycles in which a tile's outputs leave shared memory."""
    conv = rolling.conv
    maps = min(rolling.block_maps, conv.maps)
    outputs = tile.images * tile.height * tile.width * maps
    stores = outputs / (rolling.layout(tile).outputs.vector * math.prod(conv.pool_size))
    cycles = stores * 24 / 128
    if conv.channels_last:
        return cycles
    # Memory is slow to take short runs, and runs that share a line with another block's.
    if tile.width < conv.columns.out_size:
        cycles += outputs / tile.width * 8
    is_ragged = tile.height * tile.width * conv.dtype.itemsize % 64 != 0
    if is_ragged and tile.height < conv.rows.out_size and not conv.pool:
        cycles += maps * 100
    return cycles


def _memory_cycles(conv: Convolution) -> float:
    """The cycles that one image's bytes take, in the terms of `_cycles`."""
    inputs = conv.channels * conv.rows.size * conv.columns.size
    outputs = conv.maps * math.prod(conv.result_size)
    return (inputs + outputs) * conv.dtype.itemsize / BYTES_IN_A_CYCLE
