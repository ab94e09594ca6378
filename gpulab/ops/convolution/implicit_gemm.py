"""What the plans of the matrix products share: the layer as gemm.cuh takes it."""

from __future__ import annotations

import torch

from gpulab.ops.arguments import Axis
from gpulab.ops.convolution.description import Convolution
from gpulab.ops.plan import BYTES_IN_A_CYCLE, Grid, Plan, Target, divide_up

_MOST_PIXELS = 2**30  # They are numbered with an int, and so are those of the padding.
_MOST_IN_A_ROW = 2**22  # Of a filter's values, or a pixel's. An int spans a tile of such rows.


def can_run(conv: Convolution, target: Target) -> bool:
    rows, columns = conv.rows, conv.columns
    height = rows.before + rows.size + rows.after
    width = columns.before + columns.size + columns.after
    return (
        conv.pool is None
        and target.multiplies(conv.dtype)
        and conv.images * height * width <= _MOST_PIXELS
        and max(conv.taps * conv.channels, conv.groups * conv.maps) <= _MOST_IN_A_ROW
    )


def count_tiles(conv: Convolution, pixels: int, maps: int) -> int:
    return divide_up(conv.pixels, pixels) * conv.groups * divide_up(conv.maps, maps)


def memory_cycles(conv: Convolution) -> float:
    """The cycles that x and y would take at one multiprocessor's share of DRAM's bandwidth."""
    pixels_read = min(conv.taps, conv.rows.stride * conv.columns.stride)
    values = conv.pixels * conv.groups * (pixels_read * conv.channels + conv.maps)
    return values * conv.dtype.itemsize / BYTES_IN_A_CYCLE


def plan(
    strategy: str, conv: Convolution, target: Target, constants: dict[str, int], blocks: int
) -> Plan:
    sizes = (conv.groups, conv.channels, conv.maps, *_sizes(conv.rows), *_sizes(conv.columns))
    return Plan.make(
        strategy,
        conv.dtype,
        target,
        {"TF32": conv.dtype == torch.float32} | constants,
        Grid(work_in_group=blocks, items_in_group=max(conv.images, 1)),
        sizes=sizes,
        emulated_gpu=target.emulated_gpu,
    )


def _sizes(axis: Axis) -> tuple[int, ...]:
    return (
        axis.size,
        axis.window,
        axis.stride,
        axis.dilation,
        axis.before,
        axis.after,
        axis.out_size,
    )
