"""Plans a pooling for a tensor, and launches its kernel."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor

from gpulab.ops.arguments import Sizes, alignment_in, layout_of
from gpulab.ops.calls import Call, cached_call, form_of
from gpulab.ops.plan import Plan, Target
from gpulab.ops.pooling import planner
from gpulab.ops.pooling.arguments import Options, checked_axes, max_options, output_shape
from gpulab.ops.pooling.planner import Pooling

MakePlan = Callable[[Pooling, Target], Plan]


def pool(x: Tensor, options: Options) -> Tensor:
    return _call_for(x, options, planner.choose).run(x)


def pool_with_indices(x: Tensor, options: Options) -> tuple[Tensor, Tensor]:
    call = _call_for(x, options, planner.with_indices)
    indices = x.new_empty_strided(call.out_shape, call.out_strides, dtype=torch.int64)
    return call.run(x, indices), indices


def write_gradient(
    grad_y: Tensor, indices: Tensor | None, grad_x: Tensor, options: Options
) -> None:
    """Fills `grad_x`. A maximum needs its `indices`, and an average has none."""
    call = _call_for(grad_x, options, planner.backward)
    if alignment_in(grad_y, call.layout) < 16:  # The plan is for the alignment of grad_x.
        grad_y = grad_y.clone()
    if indices is not None:
        indices = indices.contiguous(memory_format=call.layout)
    call.launch(grad_y.contiguous(memory_format=call.layout), indices, grad_x)


def describe(x: Tensor, options: Options) -> Pooling:
    layout = layout_of(x)
    rows, columns = checked_axes(x, options)
    return Pooling(
        rows,
        columns,
        inner=x.shape[-3] if layout == torch.channels_last else 1,
        dtype=x.dtype,
        alignment=alignment_in(x, layout),
        average=options.average,
        count_padding=options.count_padding,
        divisor=options.divisor,
    )


def describe_launch(
    x: Tensor, window: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes, *, average: bool
) -> str:
    """Says which kernel a pooling runs, and on what grid."""
    options = max_options(window, stride, padding, dilation, ceil_mode=False)
    call = _prepare(x, options._replace(average=average), planner.choose)
    plan = call.plan
    place = torch.cuda.get_device_name() if x.is_cuda else "the emulator"
    return (
        f"{plan.strategy} on {place}: {plan.grid.blocks(call.items):,} blocks of "
        f"{plan['THREADS']} threads, {plan['SHARED_BYTES']:,} dynamic shared bytes"
    )


def _call_for(x: Tensor, options: Options, make_plan: MakePlan) -> Call:
    return cached_call((form_of(x), options, make_plan), _prepare, x, options, make_plan)


def _prepare(x: Tensor, options: Options, make_plan: MakePlan) -> Call:
    pooling = describe(x, options)
    plan = make_plan(pooling, Target.of(x.device))
    planes = math.prod(x.shape[:-2]) // pooling.inner
    return Call(plan, x, layout_of(x), output_shape(x, options), planes)
