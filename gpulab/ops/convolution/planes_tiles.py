"""Chooses the tile of conv_planes.cu, whose `Tile` states the rules."""

from __future__ import annotations

import math
from typing import NamedTuple

from gpulab.ops.convolution import implicit_gemm
from gpulab.ops.convolution.description import Convolution
from gpulab.ops.plan import Plan, Target

_PIXELS = 128
_OTHER_REGISTERS = 60  # Those that a thread needs beside its sums.
_MOST_REUSE = 300  # Products for each value of x and y. With more, the transposes matter little.


class Tile(NamedTuple):
    maps: int
    warps: int
    depth_bytes: int
    stages: int


def can_run(conv: Convolution, target: Target) -> bool:
    """Whether this is a plain 1×1 layer in NCHW, whose planes and filters allow wide copies."""
    is_pointwise = all(
        (axis.window, axis.stride, axis.before, axis.after) == (1, 1, 0, 0)
        for axis in (conv.rows, conv.columns)
    )
    return (
        is_pointwise
        and not conv.channels_last
        and implicit_gemm.can_run(conv, target)
        and _vector(conv) * conv.dtype.itemsize >= 8
        and conv.channels * conv.dtype.itemsize % 16 == 0
        and conv.channels * conv.maps <= _MOST_REUSE * (conv.channels + conv.maps)
    )


def plan(conv: Convolution, target: Target, tile: Tile | None = None) -> Plan:
    """The plan with this tile, or with the usual one for such a layer."""
    if tile is None:
        tile = _usual_tile(conv, target)
    threads, shared_bytes = 32 * tile.warps, _shared_bytes(conv, tile)
    registers = tile.maps * _PIXELS // threads + _OTHER_REGISTERS
    constants = {
        "THREADS": threads,
        "RESIDENT_BLOCKS": min(
            65_536 // (registers * threads), target.blocks_that_fit(shared_bytes)
        ),
        "TILE_PIXELS": _PIXELS,
        "TILE_MAPS": tile.maps,
        "DEPTH_BYTES": tile.depth_bytes,
        "STAGES": tile.stages,
        "VECTOR": _vector(conv),
        "SHARED_BYTES": shared_bytes,
    }
    blocks = implicit_gemm.count_tiles(conv, _PIXELS, tile.maps)
    return implicit_gemm.plan("conv_planes", conv, target, constants, blocks)


def _usual_tile(conv: Convolution, target: Target) -> Tile:
    is_deep = conv.channels * conv.dtype.itemsize > 128
    if not is_deep or conv.maps <= 64:  # Memory sets the pace, and small blocks keep it busy.
        tile = Tile(32 if conv.maps <= 32 else 64, 4, 128 if is_deep else 64, stages=3)
    else:
        # Narrow copies take more instructions, and then a third stage gains nothing.
        tile = Tile(128, 8, 128, stages=3 if _vector(conv) * conv.dtype.itemsize == 16 else 2)
    if target.blocks_that_fit(_shared_bytes(conv, tile)) < 2:
        return Tile(min(tile.maps, 64), 4, 64, stages=3 if target.architecture >= 80 else 2)
    return tile


def _vector(conv: Convolution) -> int:
    """The pixels that one access can take. None then straddles two planes."""
    return math.gcd(conv.rows.size * conv.columns.size, 16 // conv.dtype.itemsize)


def _shared_bytes(conv: Convolution, tile: Tile) -> int:
    stages = tile.stages * (tile.maps + _PIXELS + 8) * tile.depth_bytes
    return max(stages, tile.maps * (_PIXELS + 8) * conv.dtype.itemsize)
