"""`conv2d` and `conv2d_relu_pool`."""

from __future__ import annotations

import torch
from torch import Tensor

import gpulab.ops.convolution.registration  # noqa: F401 (it defines torch.ops.gpulab's convolutions)
from gpulab.ops.arguments import Sizes, needs_dispatcher
from gpulab.ops.calls import cached_if_hashable
from gpulab.ops.convolution.arguments import (
    fused_options,
    named_padding,
    plain_options,
    require_tensors,
)
from gpulab.ops.convolution.launches import convolve

# For direct launches. torch.compile traces the uncached functions.
_cached_plain_options = cached_if_hashable(plain_options)
_cached_fused_options = cached_if_hashable(fused_options)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    *,
    precision: str | None = None,
) -> Tensor:
    """As `F.conv2d`, on tensor cores with float sums.

    float32 operands are rounded to TF32, or with `precision="half"` to half, which is faster but
    overflows past 65,504.
    """
    if isinstance(padding, str):
        padding = named_padding(padding, weight, stride, dilation)
    if not needs_dispatcher(input, weight, input if bias is None else bias):
        options = _cached_plain_options(stride, padding, dilation, groups, precision)
        return convolve(input, weight, bias, options)

    require_tensors(input, weight, bias)
    options = plain_options(stride, padding, dilation, groups, precision)
    y: Tensor = torch.ops.gpulab.conv2d(
        input,
        weight,
        bias,
        options.stride,
        options.padding,
        options.dilation,
        options.groups,
        options.half,
    )
    return y


def conv2d_relu_pool(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    pool: Sizes,
    ceil_mode: bool = False,
    precision: str | None = None,
) -> Tensor:
    """`max_pool2d(relu(conv2d(x, weight, bias)), pool)` in one kernel. It has no gradient."""
    if not needs_dispatcher(x, weight, x if bias is None else bias):
        return convolve(x, weight, bias, _cached_fused_options(pool, ceil_mode, precision))

    require_tensors(x, weight, bias)
    options = fused_options(pool, ceil_mode, precision)
    y: Tensor = torch.ops.gpulab.conv2d_relu_pool(
        x, weight, bias, options.half, options.pool, options.ceil_mode
    )
    return y
