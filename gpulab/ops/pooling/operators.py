"""`max_pool2d` and `avg_pool2d`."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

import gpulab.ops.pooling.registration  # noqa: F401 (it defines torch.ops.gpulab's poolings)
from gpulab.ops.arguments import Sizes, needs_dispatcher, require_tensor
from gpulab.ops.calls import cached_if_hashable
from gpulab.ops.pooling.arguments import average_options, max_options
from gpulab.ops.pooling.launches import pool, pool_with_indices

# For direct launches. torch.compile traces the uncached functions.
_cached_max_options = cached_if_hashable(max_options)
_cached_average_options = cached_if_hashable(average_options)


def max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """As `F.max_pool2d`. `padding` may also be (left, right, top, bottom)."""
    if not needs_dispatcher(input):
        options = _cached_max_options(kernel_size, stride, padding, dilation, ceil_mode)
        return pool_with_indices(input, options) if return_indices else pool(input, options)

    require_tensor("input", input)
    options = max_options(kernel_size, stride, padding, dilation, ceil_mode)
    needs_gradient = input.requires_grad and torch.is_grad_enabled()
    if not (return_indices or needs_gradient):
        return torch.ops.gpulab.pool2d(input, *options)
    values, indices = torch.ops.gpulab.max_pool2d_with_indices(
        input, options.window, options.stride, options.padding, options.dilation, options.ceil_mode
    )
    return (values, indices) if return_indices else values


def avg_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """As `F.avg_pool2d`. `padding` may also be (left, right, top, bottom)."""
    if not needs_dispatcher(input):
        options = _cached_average_options(
            kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
        )
        return pool(input, options)

    require_tensor("input", input)
    options = average_options(
        kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )
    pooled: Tensor = torch.ops.gpulab.pool2d(input, *options)
    return pooled
