"""Reads and checks the arguments of `max_pool2d` and `avg_pool2d`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from gpulab.ops.arguments import Axis, Sizes, axes, four_sides, integer, pair, require_images
from gpulab.ops.plan import ELEMENTS


class Options(NamedTuple):
    """A pooling's arguments other than its input, in the order of `torch.ops.gpulab.pool2d`."""

    window: Sequence[int]
    stride: Sequence[int]
    padding: Sequence[int]  # Left, right, top and bottom.
    dilation: Sequence[int]
    ceil_mode: bool
    average: bool = False
    count_padding: bool = True
    divisor: int = 0  # Zero for none.


def max_options(
    kernel_size: Sizes, stride: Sizes | None, padding: Sizes, dilation: Sizes, ceil_mode: bool
) -> Options:
    window = pair("kernel_size", kernel_size)
    return Options(
        window=window,
        stride=_stride_or_window(stride, window),
        padding=four_sides(padding),
        dilation=pair("dilation", dilation),
        ceil_mode=bool(ceil_mode),
    )


def average_options(
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Options:
    if divisor_override is not None and integer("divisor_override", divisor_override) == 0:
        raise RuntimeError("divisor_override must not be zero")
    window = pair("kernel_size", kernel_size)
    return Options(
        window=window,
        stride=_stride_or_window(stride, window),
        padding=four_sides(padding),
        dilation=(1, 1),
        ceil_mode=bool(ceil_mode),
        average=True,
        count_padding=bool(count_include_pad),
        divisor=int(divisor_override or 0),
    )


def _stride_or_window(stride: Sizes | None, window: tuple[int, int]) -> tuple[int, int]:
    """PyTorch takes both None and an empty list to mean the window's size."""
    if stride is None or (isinstance(stride, (tuple, list)) and not stride):
        return window
    return pair("stride", stride)


def checked_axes(x: Tensor, options: Options) -> tuple[Axis, Axis]:
    """The rows and columns of the pooling. Raises if the input does not suit the options."""
    require_images(x, ELEMENTS)
    rows, columns = axes(
        x.shape,
        options.window,
        options.stride,
        options.padding,
        options.dilation,
        options.ceil_mode,
    )
    for axis in (rows, columns):
        padding = max(axis.before, axis.after)
        if padding > axis.window // 2:
            raise RuntimeError(
                f"padding must be at most half of kernel_size, but {padding} "
                f"is more than half of {axis.window}"
            )
    return rows, columns


def output_shape(x: Tensor, options: Options) -> tuple[int, ...]:
    rows, columns = checked_axes(x, options)
    return (*x.shape[:-2], rows.out_size, columns.out_size)
