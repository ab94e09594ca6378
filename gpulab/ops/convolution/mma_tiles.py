"""Chooses the tile of conv_mma.cu, whose `Tile` states the rules."""

from __future__ import annotations

import math
from typing import NamedTuple

from gpulab.ops.convolution import implicit_gemm
from gpulab.ops.convolution.description import Convolution
from gpulab.ops.plan import Plan, Target, divide_up

can_run = implicit_gemm.can_run

_THREADS = 128
# Pixels, maps, and the warps that share the pixels.
_SHAPES = ((128, 128, 2), (128, 96, 2), (128, 64, 2), (128, 32, 4), (64, 64, 2), (32, 32, 2))
_MOST_COPIES = 8  # Of a thread's pixels in a slice. Each takes three registers.
_COPIED_BYTES_IN_A_CYCLE = 40  # From L2 into one multiprocessor.
_SLICE_LATENCY = 700


class Tile(NamedTuple):
    pixels: int
    maps: int
    warps_down: int
    depth_bytes: int
    stages: int


def candidates(conv: Convolution, target: Target) -> list[Tile]:
    copy_bytes = _vector(conv, conv.channels) * conv.dtype.itemsize
    row_bytes = conv.taps * conv.channels * conv.dtype.itemsize
    tiles = []
    for pixels, maps, warps_down in _SHAPES:
        for depth_bytes in (32, 64, 128):
            copies = pixels * depth_bytes / copy_bytes / _THREADS
            if not 1 <= copies <= _MOST_COPIES or depth_bytes >= 4 * max(row_bytes, 32):
                continue
            # Without cp.async nothing is on its way, and a third stage would only wait.
            is_deep = target.architecture >= 80 and row_bytes > 2 * depth_bytes
            stages = (3 if pixels * depth_bytes > 8192 else 4) if is_deep else 2
            tile = Tile(pixels, maps, warps_down, depth_bytes, stages)
            if _shared_bytes(conv, tile) <= target.shared_bytes:
                tiles.append(tile)
    return tiles


def plan(conv: Convolution, target: Target, tile: Tile | None = None) -> Plan:
    """The plan with this tile, or with the cheapest."""
    if tile is None:
        tile = min(candidates(conv, target), key=lambda tile: _cycles(conv, target, tile))
    constants = {
        "THREADS": _THREADS,
        "RESIDENT_BLOCKS": _resident_blocks(conv, target, tile),
        "TILE_PIXELS": tile.pixels,
        "TILE_MAPS": tile.maps,
        "WARPS_DOWN": tile.warps_down,
        "WARPS_ACROSS": _THREADS // 32 // tile.warps_down,
        "DEPTH_BYTES": tile.depth_bytes,
        "STAGES": tile.stages,
        "IN_VECTOR": _vector(conv, conv.channels),
        "OUT_VECTOR": _vector(conv, conv.maps),
        "SHARED_BYTES": _shared_bytes(conv, tile),
    }
    blocks = implicit_gemm.count_tiles(conv, tile.pixels, tile.maps)
    return implicit_gemm.plan("conv_mma", conv, target, constants, blocks)


def _vector(conv: Convolution, count: int) -> int:
    """The values that one access can take from rows of `count`."""
    return math.gcd(count, 16 // conv.dtype.itemsize)


def _shared_bytes(conv: Convolution, tile: Tile) -> int:
    stages = tile.stages * (tile.pixels + tile.maps) * tile.depth_bytes
    return max(stages, tile.pixels * (tile.maps + 8) * conv.dtype.itemsize)


def _resident_blocks(conv: Convolution, target: Target, tile: Tile) -> int:
    registers = tile.pixels * tile.maps // _THREADS + 96
    by_registers = 65_536 // (registers * _THREADS)
    by_shared = target.blocks_that_fit(_shared_bytes(conv, tile))
    return min(by_registers, max(by_shared, 1))


def _cycles(conv: Convolution, target: Target, tile: Tile) -> float:
    """The busiest multiprocessor's cycles. It is rough, and only has to rank tiles."""
    size = conv.dtype.itemsize
    slices = divide_up(conv.taps * conv.channels * size, tile.depth_bytes)
    multiplying = tile.pixels * tile.maps * tile.depth_bytes / 2560
    stage_bytes = (tile.pixels + tile.maps) * tile.depth_bytes
    copy_bytes = _vector(conv, conv.channels) * size
    copying = stage_bytes / min(_COPIED_BYTES_IN_A_CYCLE, 8 * copy_bytes)
    writing = tile.pixels * tile.maps * size / 64
    working = slices * (max(multiplying, copying) + 40) + writing + 300

    tiles = implicit_gemm.count_tiles(conv, tile.pixels, tile.maps)
    rounds = divide_up(tiles, target.multiprocessors)
    waves = divide_up(rounds, _resident_blocks(conv, target, tile))
    latency = _SLICE_LATENCY * (2 + slices / (tile.stages - 1))
    in_dram = implicit_gemm.memory_cycles(conv) / target.multiprocessors
    return math.hypot(rounds * working, waves * latency, in_dram)
