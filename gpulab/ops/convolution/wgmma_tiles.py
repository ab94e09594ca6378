"""Chooses the tile of conv_wgmma.cu, whose `Tile` states the rules."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

from gpulab.ops.arguments import Axis
from gpulab.ops.convolution import implicit_gemm
from gpulab.ops.convolution.description import Convolution
from gpulab.ops.plan import Plan, Target, divide_up, round_up

_PIXELS = (64, 128, 192)
_MAPS = (32, 64, 96, 128, 160, 192, 256)
_FEWEST_STAGES, _MOST_STAGES = 3, 8
_OUT_BOXES = 2
_ALIGNMENT_BYTES = 1024
_BARRIER_BYTES = 16 * _MOST_STAGES
_OTHER_REGISTERS = 32  # Those that a thread needs beside its sums.

# Fitted to the times of benchmarks/convolution_tiles.py on an H200.
_COPY_LATENCY = 1600
_L2_BYTES_IN_A_CYCLE = 8000  # To all multiprocessors.
_CYCLES_IN_A_QUEUE = 9  # For each block that asks L2 for the same slice of the filters.


class Tile(NamedTuple):
    pixels: int
    maps: int
    depth_bytes: int
    resident_blocks: int
    keeps_filters: bool = False

    @property
    def warps(self) -> int:
        """Those that multiply."""
        return self.pixels // 16

    @property
    def stage_bytes(self) -> int:
        rows = self.pixels if self.keeps_filters else self.pixels + self.maps
        return rows * self.depth_bytes


def can_run(conv: Convolution, target: Target) -> bool:
    """Whether tensor maps can describe the layer."""
    size = conv.dtype.itemsize
    # Past the last channel the engine reads zeros, but past a group's it reads the next group.
    channel_unit = 16 if conv.groups == 1 else 32
    return (
        target.wgmma
        and implicit_gemm.can_run(conv, target)
        and conv.channels * size % channel_unit == 0
        and conv.maps * size % 16 == 0
        and _fits_a_map(conv.rows)
        and _fits_a_map(conv.columns)
    )


def candidates(conv: Convolution, target: Target) -> list[Tile]:
    choices = itertools.product(_PIXELS, _MAPS, [_depth_bytes(conv)], (1, 2), (False, True))
    tiles = itertools.starmap(Tile, choices)
    return [
        tile
        for tile in tiles
        if tile.maps < 2 * round_up(conv.maps, 32)
        # Two blocks pay only where one cannot ask for its narrow slices fast enough.
        and (tile.resident_blocks == 1 or (tile.pixels, tile.maps) == (128, 32))
        and _has_registers(tile)
        and _stages(conv, target, tile) >= _FEWEST_STAGES
        and (not tile.keeps_filters or 0 < _blocks(conv, target, tile) < _tiles(conv, tile))
    ]


def plan(conv: Convolution, target: Target, tile: Tile | None = None) -> Plan:
    """The plan with this tile, or with the cheapest."""
    if tile is None:
        tile = min(candidates(conv, target), key=lambda tile: _cycles(conv, target, tile))
    stages = _stages(conv, target, tile)
    shared_bytes = _ALIGNMENT_BYTES + stages * tile.stage_bytes + _output_bytes(conv, tile)
    if tile.keeps_filters:  # They get all that is left, so that other depths need no other build.
        shared_bytes = _room(target, tile)
    constants = {
        "THREADS": 32 * (tile.warps + 1),
        "RESIDENT_BLOCKS": tile.resident_blocks,
        "TILE_PIXELS": tile.pixels,
        "TILE_MAPS": tile.maps,
        "DEPTH_BYTES": tile.depth_bytes,
        "STAGES": stages,
        "OUT_BOXES": _OUT_BOXES,
        "KEEPS_FILTERS": tile.keeps_filters,
        "SHARED_BYTES": shared_bytes,
    }
    return implicit_gemm.plan("conv_wgmma", conv, target, constants, _blocks(conv, target, tile))


def _tiles(conv: Convolution, tile: Tile) -> int:
    return implicit_gemm.count_tiles(conv, tile.pixels, tile.maps)


def _blocks(conv: Convolution, target: Target, tile: Tile) -> int:
    most = target.multiprocessors * tile.resident_blocks
    if tile.keeps_filters:  # Each of a block's tiles must have the same maps.
        most -= most % (conv.groups * divide_up(conv.maps, tile.maps))
    return min(_tiles(conv, tile), most)


def _slices(conv: Convolution, tile: Tile) -> int:
    return conv.taps * divide_up(conv.channels * conv.dtype.itemsize, tile.depth_bytes)


def _fits_a_map(axis: Axis) -> bool:
    return axis.stride <= 8 and max(axis.before, axis.after, axis.span) <= 127


def _depth_bytes(conv: Convolution) -> int:
    """The deepest slice that wastes at most a quarter on zeros, or with groups none."""
    row = conv.channels * conv.dtype.itemsize
    most = row if conv.groups > 1 else row * 4 // 3
    return next((depth for depth in (128, 64) if round_up(row, depth) <= most), 32)


def _has_registers(tile: Tile) -> bool:
    warps_in_scheduler = divide_up(tile.warps + 1, 4) * tile.resident_blocks
    return tile.maps // 2 + _OTHER_REGISTERS <= 512 // warps_in_scheduler // 8 * 8


def _output_bytes(conv: Convolution, tile: Tile) -> int:
    box_row_bytes = 128 if tile.maps * conv.dtype.itemsize % 128 == 0 else 64
    return tile.pixels * _OUT_BOXES * box_row_bytes


def _room(target: Target, tile: Tile) -> int:
    return target.shared_bytes_for(tile.resident_blocks) - _BARRIER_BYTES


def _stages(conv: Convolution, target: Target, tile: Tile) -> int:
    room = _room(target, tile) - _ALIGNMENT_BYTES - _output_bytes(conv, tile)
    if tile.keeps_filters:
        room -= _slices(conv, tile) * tile.maps * tile.depth_bytes
    return min(room // tile.stage_bytes, _MOST_STAGES)


def _cycles(conv: Convolution, target: Target, tile: Tile) -> float:
    """The kernel's cycles. It is rough, and only has to rank tiles."""
    blocks = max(_blocks(conv, target, tile), 1)  # An empty batch has none.
    products = (
        tile.pixels // 64 * tile.depth_bytes // 32 * divide_up(blocks, target.multiprocessors)
    )
    # A narrow product waits for its operands to be read from shared memory.
    multiplying = products * max(tile.maps / 2, 16 + tile.maps / 4)
    waiting = _COPY_LATENCY / _stages(conv, target, tile)
    rows, queueing = min(tile.pixels, conv.pixels), 0.0
    if not tile.keeps_filters:
        rows += min(tile.maps, conv.maps)
        filter_slices = conv.groups * divide_up(conv.maps, tile.maps) * _slices(conv, tile)
        queueing = _CYCLES_IN_A_QUEUE * blocks / filter_slices
    copying = blocks * rows * tile.depth_bytes / _L2_BYTES_IN_A_CYCLE
    # The longest of these sets the pace, and one that comes close to it adds a little.
    slice_cycles: float = sum(part**4 for part in (multiplying, waiting, copying, queueing)) ** 0.25

    writing = 500 + tile.pixels * tile.maps * conv.dtype.itemsize / 120
    working = divide_up(_tiles(conv, tile), blocks) * (_slices(conv, tile) * slice_cycles + writing)
    in_dram = implicit_gemm.memory_cycles(conv) / target.multiprocessors
    starting = (tile.pixels + tile.maps) * tile.depth_bytes / 30
    return math.hypot(working, in_dram) + starting
