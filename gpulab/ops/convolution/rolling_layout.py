"""How conv_rolling.cu lays a problem out in registers and shared memory.

The names are those of that kernel and of its headers, which explain them.
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

from gpulab.ops.convolution.description import Convolution
from gpulab.ops.plan import Grid, Plan, Target, divide_up, even_share, round_up

_MOST_FILTER_REGISTERS = 144
_REGISTERS_IN_A_SCHEDULER = 16_384
SCHEDULERS = 4  # In a multiprocessor. Each has its own registers and tensor core.

# Which of a lane's four sums lie side by side: the distance between their indices.
_NOT_PAIRED = 0
_PAIRED_COLUMNS = 1  # Of two columns of B.
_PAIRED_ROWS = 2  # Of two rows of A.


class Tile(NamedTuple):
    images: int
    segments: int
    segment: int  # Rows.
    width: int
    column_warps: int

    @property
    def height(self) -> int:
        return self.segments * self.segment


class Outputs(NamedTuple):
    """Where a tile's outputs wait in shared memory, in elements, and how they leave it."""

    image_pitch: int
    map_pitch: int
    pixel_pitch: int
    vector: int  # The elements in one store to global memory.
    paired: int
    is_bulk: bool = False
    is_joined: bool = False


class Layout(NamedTuple):
    """A block's shared memory: the staged inputs, then the outputs, and then any filters."""

    row_pitch: int
    outputs: Outputs
    staged_bytes: int
    output_bytes: int
    filter_bytes: int

    @property
    def shared_bytes(self) -> int:
        return self.staged_bytes + self.output_bytes + self.filter_bytes


class Rolling:
    """What holds for a problem whatever the tile, and what follows from each choice of tile."""

    def __init__(self, conv: Convolution, target: Target) -> None:
        self.conv = conv
        self.target = target
        self.layout = functools.cache(self._layout)
        element_bytes = conv.dtype.itemsize
        self.widest_vector = 16 // element_bytes

        # The staged inputs.
        self.operand_bytes = 4 if conv.tf32 else 2
        self.depth = 32 // self.operand_bytes
        self.padded_channels = _pad_channels(conv.channels)
        self.pixel_bytes = self.padded_channels * self.operand_bytes
        self.pixel_pitch = self.padded_channels
        if self.pixel_bytes % 64 == 0:  # That pitch would put the columns of B in the same banks.
            self.pixel_pitch += self.depth

        # The products.
        self.phases = self._fewest_phases()
        self.steps = divide_up(conv.columns.reach(self.phases) * self.padded_channels, self.depth)
        self.map_warps = even_share(divide_up(conv.maps * self.phases, 16), 4)
        self.block_maps = self.map_warps * 16 // self.phases
        self.products = conv.rows.window * self.steps  # For each row of outputs.
        self.in_registers = 4 * self.products <= _MOST_FILTER_REGISTERS

        # The loads from global memory.
        self.chunk = min(self.padded_channels, 16 // max(element_bytes, self.operand_bytes))
        self.wide_loads = (
            conv.channels_last
            and conv.channels == self.padded_channels
            and self.chunk * element_bytes <= conv.alignment
        )
        self.pixels = max(pixels for pixels in (1, 2, 4, 8) if self._can_load_together(pixels))
        self.skew = -conv.columns.before % self.pixels

    def _fewest_phases(self) -> int:
        """Enough to fill more than half of A, and to start each column of B on 8 bytes."""
        stride_bytes = self.conv.columns.stride * self.pixel_bytes
        return min(
            phases
            for phases in (1, 2, 4, 8, 16)
            if phases * stride_bytes % 8 == 0 and phases * self.conv.maps > 8
        )

    def _can_load_together(self, pixels: int) -> bool:
        if pixels == 1:
            return True
        conv = self.conv
        are_neighbours = not conv.channels_last or conv.channels * conv.groups == 1
        skew = -conv.columns.before % pixels
        return (
            are_neighbours
            and pixels * self.pixel_bytes <= 16
            and pixels * conv.dtype.itemsize <= conv.alignment
            and conv.columns.size % pixels == 0
            and skew * self.pixel_bytes % 8 == 0
        )

    def strips(self, tile: Tile) -> int:
        """Groups of 8 columns of B. A warp slides down one at a time."""
        return divide_up(tile.images * tile.segments * tile.width // self.phases, 8)

    def tiles_in_image(self, tile: Tile) -> int:
        result_height, result_width = self.conv.result_size
        pool_height, pool_width = self.conv.pool_size
        down = divide_up(result_height, divide_up(tile.height, pool_height))
        across = divide_up(result_width, divide_up(tile.width, pool_width))
        return down * across

    def resident_blocks(self, tile: Tile) -> int:
        """How many blocks a multiprocessor holds, or 0 if not even one fits."""
        shared_bytes = self.layout(tile).shared_bytes
        if shared_bytes > self.target.shared_bytes:
            return 0
        by_shared = self.target.blocks_that_fit(shared_bytes)
        warps = self.map_warps * tile.column_warps
        warps_in_scheduler = _REGISTERS_IN_A_SCHEDULER // (32 * self._registers())
        by_registers = warps_in_scheduler * SCHEDULERS // warps
        return min(by_registers, by_shared, 32 // warps, 16)

    def _registers(self) -> int:
        """An estimate of one thread's registers."""
        rows = self.conv.rows
        filters = 4 * self.products if self.in_registers else 0
        sums = 4 * (divide_up(rows.span, rows.stride) + 1)
        others = 48 if self.conv.pool else 32
        # With a stride a thread stages more inputs at once, and fewer registers would spill.
        fewest = 80 if rows.stride > 1 else 0
        return min(255, max(round_up(filters + sums + others, 8), fewest))

    def _layout(self, tile: Tile) -> Layout:
        conv = self.conv
        row_pitch = self._row_pitch(tile)
        outputs = self._outputs_by_pixel(tile) if conv.channels_last else self._outputs_by_map(tile)
        staged_rows = tile.images * conv.rows.reach(tile.height)
        return Layout(
            row_pitch,
            outputs,
            staged_bytes=staged_rows * row_pitch * self.operand_bytes,
            output_bytes=round_up(tile.images * outputs.image_pitch * conv.dtype.itemsize, 16),
            filter_bytes=0 if self.in_registers else self.products * self.map_warps * 32 * 16,
        )

    def _row_pitch(self, tile: Tile) -> int:
        """The operands in a staged row: all that is stored there, and all that is read."""
        columns = self.conv.columns
        stored = round_up(columns.reach(tile.width) + self.skew, self.pixels) * self.pixel_pitch
        last_column = (tile.width - self.phases) * columns.stride + self.skew
        read = last_column * self.pixel_pitch + self.steps * self.depth
        return round_up(max(stored, read), 16 // self.operand_bytes)

    def _output_pixels(self, tile: Tile) -> int:
        """The pixels of one map. If fused, they are pooled down the rows but not yet across."""
        pool_height, _ = self.conv.pool_size
        return tile.height // pool_height * tile.width

    def _outputs_by_pixel(self, tile: Tile) -> Outputs:
        conv, widest = self.conv, self.widest_vector
        pixel_pitch = round_up(self.block_maps, 2 * widest) + widest
        return Outputs(
            image_pitch=self._output_pixels(tile) * pixel_pitch,
            map_pitch=1,
            pixel_pitch=pixel_pitch,
            vector=1 if conv.pool else math.gcd(widest, conv.maps, self.block_maps),
            paired=_PAIRED_ROWS if self.block_maps % 2 == 0 else _NOT_PAIRED,
        )

    def _outputs_by_map(self, tile: Tile) -> Outputs:
        conv, widest = self.conv, self.widest_vector
        height, width = conv.result_size
        pixels = self._output_pixels(tile)

        # The gap after a map puts the maps that one store writes into different banks.
        if self.phases == 1:
            map_pitch = round_up(pixels, 2 * widest) + widest
            paired = _PAIRED_COLUMNS if tile.width % 2 == 0 else _NOT_PAIRED
        else:
            gap = widest if self.phases == 4 else 2 * widest
            map_pitch = round_up(pixels, 8 * widest) + gap
            paired = _PAIRED_ROWS

        if conv.pool:
            vector = 1
        elif tile.width == width:  # The tile's rows are one run in y.
            vector = math.gcd(widest, pixels, height * width)
        else:
            vector = math.gcd(widest, tile.width, width)

        # Whole images leave room for few blocks, so their warps cannot afford to wait for stores.
        covers_image = tile.height >= height and tile.width == width
        is_bulk = self.target.architecture >= 90 and covers_image and vector == widest
        # Runs that start within a line of 128 bytes are slow, so such maps leave as one run.
        is_joined = is_bulk and height * width * conv.dtype.itemsize % 128 != 0
        if is_joined:
            map_pitch = height * width
        return Outputs(
            image_pitch=self.block_maps * map_pitch,
            map_pitch=map_pitch,
            pixel_pitch=1,
            vector=vector,
            paired=paired,
            is_bulk=is_bulk,
            is_joined=is_joined,
        )

    def _pool_vector(self, tile: Tile) -> int:
        """The outputs that one load takes when a fused kernel pools across a row."""
        if self.conv.channels_last:
            return 1
        _, pool_width = self.conv.pool_size
        return math.gcd(self.widest_vector, pool_width, tile.width, self.conv.columns.out_size)

    def _pieces_in_flight(self) -> int:
        """How many pieces a thread can load into 32 registers before it stores any."""
        if self.wide_loads:
            loads, channels_in_load = 1, self.chunk
        else:
            loads, channels_in_load = min(self.chunk, self.conv.channels), 1
        load_bytes = channels_in_load * self.pixels * self.conv.dtype.itemsize
        return 32 // (loads * divide_up(load_bytes, 4))

    def plan(self, tile: Tile, *, short_lived: bool) -> Plan:
        layout = self.layout(tile)
        constants = {
            "ROW_PITCH": layout.row_pitch,
            "OUT_IMAGE_PITCH": layout.outputs.image_pitch,
            "OUT_MAP_PITCH": layout.outputs.map_pitch,
            "OUT_PIXEL_PITCH": layout.outputs.pixel_pitch,
            "OUT_VECTOR": layout.outputs.vector,
            "POOL_VECTOR": self._pool_vector(tile),
            "PAIRED": layout.outputs.paired,
            "STAGED_BYTES": layout.staged_bytes,
            "OUTPUT_BYTES": layout.output_bytes,
            "BULK": layout.outputs.is_bulk,
            "MAPS_JOINED": layout.outputs.is_joined,
            "SHARED_BYTES": layout.shared_bytes,
            "THREADS": 32 * self.map_warps * tile.column_warps,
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
            "PIECES_IN_FLIGHT": self._pieces_in_flight(),
        }
        grid = Grid(work_in_group=self.tiles_in_image(tile), items_in_group=tile.images)
        return self.conv.plan("conv_rolling", self.target, constants, grid)


def _pad_channels(channels: int) -> int:
    """Rounds up to 1, 2, 4 or a multiple of 8."""
    if channels < 8:
        return 1 << (channels - 1).bit_length()
    return round_up(channels, 8)
