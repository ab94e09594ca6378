"""Chooses a convolution's kernel by the class of its shape. The kernel's module picks the tile."""

from __future__ import annotations

import math
from dataclasses import replace

from gpulab.ops.convolution import (
    depthwise_tiles,
    grouped_tiles,
    mma_tiles,
    planes_tiles,
    rolling_tiles,
    wgmma_tiles,
)
from gpulab.ops.convolution.description import Convolution
from gpulab.ops.plan import Grid, Plan, Target, divide_up

ONLY_CHANNELS_LAST = {"conv_grouped", "conv_mma", "conv_wgmma"}


def choose(conv: Convolution, target: Target) -> Plan:
    if conv.pool is None:
        if depthwise_tiles.can_run(conv, target):
            return depthwise_tiles.plan(conv, target)
        if grouped_tiles.can_run(conv, target):
            return grouped_tiles.plan(conv, target)
        if conv.channels >= 16 and planes_tiles.can_run(conv, target):
            return planes_tiles.plan(conv, target)
        if not _suits_rolling(conv) and (plan := _matrix_product(conv, target)):
            return plan
    return rolling(conv, target) or _matrix_product(conv, target) or gather(conv, target)


def rolling(conv: Convolution, target: Target) -> Plan | None:
    return rolling_tiles.cheapest(_with_usable_operands(conv, target), target)


def gather(conv: Convolution, target: Target) -> Plan:
    """The general kernel, in which a warp takes 32 pixels of 16 maps."""
    pixels = math.prod(conv.result_size)
    images = divide_up(32, pixels)  # Small images share a warp.
    warps = divide_up(images * pixels, 32) * divide_up(conv.maps, 16) * conv.groups
    grid = Grid(work_in_group=warps, work_in_block=4, items_in_group=images)
    constants = {"THREADS": 32 * grid.work_in_block}
    return _with_usable_operands(conv, target).plan("conv_gather", target, constants, grid)


def _suits_rolling(conv: Convolution) -> bool:
    """Whether to keep the filters at hand and slide over the image, and not to stream both."""
    if math.prod(conv.result_size) == 1:
        return False
    if conv.channels < 16:
        return True
    # A warp's registers hold these filters, and each input is staged once for all the taps.
    return conv.groups == 1 and conv.taps > 1 and conv.channels * conv.maps <= 1024


def _matrix_product(conv: Convolution, target: Target) -> Plan | None:
    if wgmma_tiles.can_run(conv, target):
        return wgmma_tiles.plan(conv, target)
    if mma_tiles.can_run(conv, target):
        return mma_tiles.plan(conv, target)
    return None


def _with_usable_operands(conv: Convolution, target: Target) -> Convolution:
    """For the kernels that convert what they load. TF32 holds every bfloat16 exactly."""
    return conv if target.multiplies(conv.dtype) else replace(conv, tf32=True)
