"""Plans a convolution for some tensors, and launches its kernel."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from gpulab.ops.arguments import alignment_in, layout_of
from gpulab.ops.calls import Call, cached_call, form_of
from gpulab.ops.convolution import layouts, planner
from gpulab.ops.convolution.arguments import Options, checked_geometry, output_shape
from gpulab.ops.convolution.description import Convolution
from gpulab.ops.plan import Plan, Target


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
        images=math.prod(x.shape[:-3]),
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


def call_with(plan: Plan, x: Tensor, weight: Tensor, out_shape: Sequence[int]) -> Call:
    """A call that runs this plan on tensors like these."""
    kind = Call
    if plan.strategy in planner.ONLY_CHANNELS_LAST:
        kind = _ChannelsLastCall
    elif plan.strategy == "conv_planes":
        kind = _AlignedCall
    return kind(plan, x, layout_of(x, weight), out_shape, math.prod(x.shape[:-3]))


class _AlignedCall(Call):
    """For a kernel that takes only dense and aligned tensors."""

    def run(self, x: Tensor, *others: Tensor | None) -> Tensor:
        weight, bias = others
        assert weight is not None
        y = x.new_empty_strided(self.out_shape, self.out_strides)
        x, weight = (layouts.dense_and_aligned(tensor, self.layout) for tensor in (x, weight))
        self.launch(x, weight, bias, y)
        return y


class _ChannelsLastCall(Call):
    """For a kernel that takes only aligned channels-last tensors. NCHW is transposed both ways."""

    def run(self, x: Tensor, *others: Tensor | None) -> Tensor:
        weight, bias = others
        assert weight is not None
        y = x.new_empty_strided(self.out_shape, self.out_strides)
        is_direct = layouts.has_channels_last(y)
        result = y if is_direct else layouts.empty_channels_last(y)
        # Windows are too small for the tiles of transpose.cu.
        weight = layouts.dense_and_aligned(weight, torch.channels_last)
        self.launch(layouts.with_channels_last(x), weight, bias, result)
        if not is_direct:
            layouts.copy_to_planes(result, y)
        return y


def _prepare(x: Tensor, weight: Tensor, bias: Tensor | None, options: Options) -> Call:
    plan = planner.choose(describe(x, weight, bias, options), Target.of(x.device))
    return call_with(plan, x, weight, output_shape(x, weight, bias, options))
