"""Plans a convolution for some tensors, and launches its kernel."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from gpulab.ops.arguments import alignment_in, layout_of
from gpulab.ops.calls import Call, cached_call, form_of
from gpulab.ops.convolution import planner
from gpulab.ops.convolution.arguments import Options, checked_geometry, output_shape
from gpulab.ops.convolution.description import Convolution
from gpulab.ops.plan import Target


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, options: Options) -> Tensor:
    if x.is_cpu:  # The kernels take any strides, but the emulator copies a tensor as one run.
        weight = weight.contiguous(memory_format=layout_of(weight))
    if bias is not None and not bias.is_contiguous():
        bias = bias.contiguous()
    key = (
        (form_of(x), options),
        (weight.shape, weight.stride(), weight.dtype, weight.get_device()),
        None if bias is None else (bias.shape, bias.dtype, bias.get_device()),
    )
    return cached_call(key, _prepare, x, weight, bias, options).run(x, weight, bias)


def describe(x: Tensor, weight: Tensor, bias: Tensor | None, options: Options) -> Convolution:
    geometry = checked_geometry(x, weight, bias, options)
    layout = layout_of(x, weight)
    return Convolution(
        rows=geometry.rows,
        columns=geometry.columns,
        channels=weight.shape[1],
        maps=weight.shape[0] // options.groups,
        groups=options.groups,
        weight_strides=weight.stride(),
        dtype=x.dtype,
        tf32=x.dtype == torch.float32 and not options.half,
        channels_last=layout == torch.channels_last,
        alignment=alignment_in(x, layout),
        pool=geometry.pool,
    )


def _prepare(x: Tensor, weight: Tensor, bias: Tensor | None, options: Options) -> Call:
    plan = planner.choose(describe(x, weight, bias, options), Target.of(x.device))
    images = math.prod(x.shape[:-3])
    return Call(plan, x, layout_of(x, weight), output_shape(x, weight, bias, options), images)
