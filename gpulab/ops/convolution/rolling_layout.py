"""How conv_rolling.cu lays a problem out in registers and shared memory.

The names are those of that kernel and of its headers, which explain them.
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

from gpulab.ops.convolution.description import Convolution
from gpulab.ops.plan import Plan, Target, divide_up, even_share, round_up

_MOST_FILTER_REGISTERS = 144
_REGISTERS_IN_A_SCHEDULER = 16_384
SCHEDULERS = 4  # In a multiprocessor. Each has its own registers and tensor core.


class Tile(NamedTuple):
    images: int
    segments: int
    segment: int  # Rows.
    width: int
    column_warps: int

    @property
    def height(self) -> int:
        return self.segments * self.segment


class Rolling:
    """What holds for a problem whatever the tile, and what follows from each choice of tile."""

    def __init__(self, conv: Convolution, target: Target) -> None:
        self.conv, self.target = conv, target
        self.layout = functools.cache(self._layout)
        self.operand_bytes = 4 if conv.tf32 else 2
        self.depth = 32 // self.operand_bytes
        channels = conv.channels
        self.padded_channels = (
            1 << (channels - 1).bit_length() if channels < 8 else round_up(channels, 8)
        )
        pixel_bytes = self.padded_channels * self.operand_bytes
        # Pixels 64 bytes apart would put the columns of B in the same banks.
        self.pixel_pitch = self.padded_channels + self.depth * (pixel_bytes % 64 == 0)
        self.phases = next(
            each
            for each in (1, 2, 4, 8, 16)
            if each * conv.columns.stride * pixel_bytes % 8 == 0 and each * conv.maps > 8
        )
        self.steps = divide_up(conv.columns.reach(self.phases) * self.padded_channels, self.depth)
        self.map_warps = even_share(divide_up(conv.maps * self.phases, 16), 4)
        self.block_maps = self.map_warps * 16 // self.phases
        self.products = conv.rows.window * self.steps  # For each row of outputs.
        self.in_registers = 4 * self.products <= _MOST_FILTER_REGISTERS

        size = conv.dtype.itemsize
        self.chunk = min(self.padded_channels, 16 // max(size, self.operand_bytes))
        self.wide_loads = (
            conv.channels_last
            and channels == self.padded_channels
            and self.chunk * size <= conv.alignment
        )
        self.pixels = next(each for each in (8, 4, 2, 1) if self._can_load_together(each))
        self.skew = -conv.columns.before % self.pixels

    def _can_load_together(self, pixels: int) -> bool:
        conv, pixel_bytes = self.conv, self.padded_channels * self.operand_bytes
        is_one_run = not conv.channels_last or conv.channels * conv.groups == 1
        return pixels == 1 or (
            is_one_run
            and pixels * pixel_bytes <= 16
            and pixels * conv.dtype.itemsize <= conv.alignment
            and conv.columns.size % pixels == 0
            and -conv.columns.before % pixels * pixel_bytes % 8 == 0
        )

    def strips(self, tile: Tile) -> int:
        """Groups of 8 columns of B. A warp slides down one at a time."""
        return divide_up(tile.images * tile.segments * tile.width // self.phases, 8)

    def tiles_in_image(self, tile: Tile) -> int:
        sizes = zip(
            self.conv.result_size, (tile.height, tile.width), self.conv.pool_size, strict=True
        )
        return math.prod(divide_up(result, divide_up(side, pool)) for result, side, pool in sizes)

    def resident_blocks(self, tile: Tile) -> int:
        """How many blocks a multiprocessor holds, or 0 if not even one fits."""
        shared = self.layout(tile)["SHARED_BYTES"]
        if shared > self.target.shared_bytes:
            return 0
        rows, warps = self.conv.rows, self.map_warps * tile.column_warps
        filters = 4 * self.products * self.in_registers
        sums = 4 * (divide_up(rows.span, rows.stride) + 1)
        registers = min(255, round_up(filters + sums + (48 if self.conv.pool else 32), 8))
        by_registers = _REGISTERS_IN_A_SCHEDULER // (32 * registers) * SCHEDULERS // warps
        by_shared = (self.target.shared_bytes + 1024) // (shared + 1024)  # CUDA keeps 1 KB of each.
        return min(by_registers, by_shared, 32 // warps, 16)

    def _layout(self, tile: Tile) -> dict[str, int]:
        conv, size = self.conv, self.conv.dtype.itemsize
        last_column = (tile.width - self.phases) * conv.columns.stride + self.skew
        row_pitch = max(
            round_up(conv.columns.reach(tile.width) + self.skew, self.pixels) * self.pixel_pitch,
            last_column * self.pixel_pitch + self.steps * self.depth,
        )
        row_pitch = round_up(row_pitch, 16 // self.operand_bytes)
        staged = tile.images * conv.rows.reach(tile.height) * row_pitch * self.operand_bytes

        pixels, wide = tile.height // conv.pool_size[0] * tile.width, 16 // size
        height, width = conv.result_size
        if conv.channels_last:
            map_pitch, pixel_pitch = 1, round_up(self.block_maps, 2 * wide) + wide
            image_pitch = pixels * pixel_pitch
            vector = math.gcd(wide, conv.maps, self.block_maps)
            paired = 2 if self.block_maps % 2 == 0 else 0
        else:
            # The gap puts the maps that one store writes into different banks.
            map_pitch, pixel_pitch = round_up(pixels, 2 * wide) + wide, 1
            if self.phases > 1:
                map_pitch = round_up(pixels, 8 * wide) + wide * (1 if self.phases == 4 else 2)
            image_pitch = self.block_maps * map_pitch
            runs = (pixels, height * width) if tile.width == width else (tile.width, width)
            vector = math.gcd(wide, *runs)
            paired = 2 if self.phases > 1 else 1 if tile.width % 2 == 0 else 0

        # Whole images leave room for few blocks, so their warps cannot afford to wait for stores.
        is_whole = tile.height >= height and tile.width == width
        has_wide_runs = vector == wide and not conv.channels_last and not conv.pool
        is_bulk = self.target.architecture >= 90 and is_whole and has_wide_runs
        # Runs that start within a line of 128 bytes are slow, so such maps leave as one run.
        is_joined = is_bulk and height * width * size % 128 != 0
        if is_joined:
            map_pitch, image_pitch = height * width, self.block_maps * height * width

        outputs = round_up(tile.images * image_pitch * size, 16)
        filters = 0 if self.in_registers else self.products * self.map_warps * 32 * 16
        pool_vector = math.gcd(wide, conv.pool_size[1], tile.width, conv.columns.out_size)
        return {
            "ROW_PITCH": row_pitch,
            "OUT_IMAGE_PITCH": image_pitch,
            "OUT_MAP_PITCH": map_pitch,
            "OUT_PIXEL_PITCH": pixel_pitch,
            "OUT_VECTOR": 1 if conv.pool else vector,
            "POOL_VECTOR": 1 if conv.channels_last else pool_vector,
            "PAIRED": paired,
            "STAGED_BYTES": staged,
            "OUTPUT_BYTES": outputs,
            "BULK": is_bulk,
            "MAPS_JOINED": is_joined,
            "SHARED_BYTES": staged + outputs + filters,
        }

    def plan(self, tile: Tile, *, short_lived: bool) -> Plan:
        conv, layout = self.conv, self.layout(tile)
        threads = 32 * self.map_warps * tile.column_warps
        loads = 1 if self.wide_loads else min(self.chunk, conv.channels)
        load_bytes = (self.chunk if self.wide_loads else 1) * self.pixels * conv.dtype.itemsize
        constants = layout | {
            "THREADS": threads,
            "RESIDENT_BLOCKS": self.resident_blocks(tile),
            "SHORT_LIVED": short_lived,
            "TILE_IMAGES": tile.images,
            "TILE_HEIGHT": tile.height,
            "TILE_WIDTH": tile.width,
            "SEGMENT": tile.segment,
            "PHASES": self.phases,
            "STEPS": self.steps,
            "MAP_WARPS": self.map_warps,
            "PADDED_CHANNELS": self.padded_channels,
            "PIXEL_PITCH": self.pixel_pitch,
            "FILTERS_IN_REGISTERS": self.in_registers,
            "CHUNK": self.chunk,
            "PIXELS": self.pixels,
            "SKEW": self.skew,
            "WIDE_LOADS": self.wide_loads,
            "PIECES_IN_FLIGHT": 32 // (loads * divide_up(load_bytes, 4)),
        }
        work = {"work_in_group": self.tiles_in_image(tile), "items_in_group": tile.images}
        return conv.plan("conv_rolling", self.target, constants, **work)
