"""`max_pool2d` and `avg_pool2d`: their arguments, and their place in PyTorch's dispatcher."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gpulab.ops import arguments
from gpulab.ops.arguments import Axis, Sizes
from gpulab.ops.calls import Call, cached_call, form_of, remembering
from gpulab.ops.plan import ELEMENTS, Plan, Target
from gpulab.ops.pooling import planner as pool_plans

Planner = Callable[[pool_plans.Pooling, Target], Plan]


class Options(NamedTuple):
    window: Sequence[int]
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    ceil_mode: bool
    average: bool = False
    count_padding: bool = True
    divisor: int = 0  # Zero for none.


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
    given = (kernel_size, stride, padding, dilation, ceil_mode)
    if not arguments.needs_dispatcher(input):
        return (_with_indices if return_indices else _pool)(input, _read_max(*given))
    arguments.require_tensor("input", input)
    options = tuple(max_options(*given))  # torch 2.8 cannot compile a slice of a named tuple.
    if return_indices or (input.requires_grad and torch.is_grad_enabled()):
        values, indices = torch.ops.gpulab.max_pool2d_with_indices(input, *options[:5])
        return (values, indices) if return_indices else values
    return torch.ops.gpulab.pool2d(input, *options)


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
    given = (kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
    if not arguments.needs_dispatcher(input):
        return _pool(input, _read_average(*given))
    arguments.require_tensor("input", input)
    pooled: Tensor = torch.ops.gpulab.pool2d(input, *_average_options(*given))
    return pooled


def max_options(
    kernel_size: Sizes, stride: Sizes | None, padding: Sizes, dilation: Sizes, ceil_mode: bool
) -> Options:
    window = arguments.pair("kernel_size", kernel_size)
    has_no_stride = stride is None or (isinstance(stride, (tuple, list)) and not stride)
    return Options(
        window,
        window if has_no_stride else arguments.pair("stride", stride),
        arguments.four_sides(padding),
        arguments.pair("dilation", dilation),
        bool(ceil_mode),
    )


def _average_options(
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> Options:
    if divisor is not None and arguments.integer("divisor_override", divisor) == 0:
        raise RuntimeError("divisor_override must not be zero")
    window, strides, sides, dilation, ceil, *_ = max_options(
        kernel_size, stride, padding, 1, ceil_mode
    )
    averaging = True, bool(count_include_pad), int(divisor or 0)
    return Options(window, strides, sides, dilation, ceil, *averaging)


_read_max, _read_average = remembering(max_options), remembering(_average_options)


def _axes(x: Tensor, options: Options) -> tuple[Axis, Axis]:
    arguments.require_images(x, ELEMENTS)
    axes = arguments.axes(x.shape, *options[:5])
    for axis in axes:
        if max(axis.before, axis.after) > axis.window // 2:
            raise RuntimeError(
                f"padding must be at most half of kernel_size, but {max(axis.before, axis.after)} "
                f"is more than half of {axis.window}"
            )
    return axes


def _out_shape(x: Tensor, options: Options) -> tuple[int, ...]:
    return (*x.shape[:-2], *(axis.out_size for axis in _axes(x, options)))


def prepare(x: Tensor, options: Options, planner: Planner = pool_plans.choose) -> Call:
    layout = arguments.layout_of(x)
    inner = x.shape[-3] if layout == torch.channels_last else 1
    alignment = arguments.alignment_in(x, layout)
    rows, columns = _axes(x, options)
    pooling = pool_plans.Pooling(rows, columns, inner, x.dtype, alignment, *options[5:])
    plan = planner(pooling, Target.of(x.device))
    return Call(plan, x, layout, _out_shape(x, options), math.prod(x.shape[:-2]) // inner)


def _call(x: Tensor, options: Options, planner: Planner) -> Call:
    return cached_call((form_of(x), options, planner), prepare, x, options, planner)


def _pool(x: Tensor, options: Options) -> Tensor:
    return _call(x, options, pool_plans.choose).run(x)


def _with_indices(x: Tensor, options: Options) -> tuple[Tensor, Tensor]:
    call = _call(x, options, pool_plans.with_indices)
    indices = x.new_empty_strided(call.out_shape, call.out_strides, dtype=torch.int64)
    return call.run(x, indices), indices


def _hashable(*options: Any) -> Options:
    """The dispatcher hands sizes over as lists."""
    return Options._make(
        tuple(each) if isinstance(each, list) else each for each in Options(*options)
    )


_GEOMETRY = "int[] window, int[] stride, int[] padding, int[] dilation, bool ceil_mode"
_OPTIONS = f"{_GEOMETRY}, bool average, bool count_padding, int divisor"


@torch.library.custom_op(
    "gpulab::pool2d", mutates_args=(), schema=f"(Tensor x, {_OPTIONS}) -> Tensor"
)
def _pool_op(x: Tensor, *options: Any) -> Tensor:
    return _pool(x, _hashable(*options))


@torch.library.custom_op(
    "gpulab::max_pool2d_with_indices",
    mutates_args=(),
    schema=f"(Tensor x, {_GEOMETRY}) -> (Tensor, Tensor)",
)
def _with_indices_op(x: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
    return _with_indices(x, _hashable(*options))


@torch.library.custom_op(
    "gpulab::pool2d_backward",
    mutates_args=(),
    schema=f"(Tensor grad_y, Tensor? indices, SymInt[] shape, bool channels_last, {_OPTIONS})"
    " -> Tensor",
)
def _backward_op(
    grad_y: Tensor, indices: Tensor | None, shape: list[int], channels_last: bool, *options: Any
) -> Tensor:
    grad_x: Tensor = _fake_backward(grad_y, indices, shape, channels_last)
    call = _call(grad_x, _hashable(*options), pool_plans.backward)
    if arguments.alignment_in(grad_y, call.layout) < 16:
        grad_y = grad_y.clone()
    indices = None if indices is None else indices.contiguous(memory_format=call.layout)
    call.launch(grad_y.contiguous(memory_format=call.layout), indices, grad_x)
    return grad_x


@_pool_op.register_fake
def _fake_pool(x: Tensor, *options: Any) -> Tensor:
    shape = _out_shape(x, Options(*options))
    return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=arguments.layout_of(x))


@_with_indices_op.register_fake
def _fake_with_indices(x: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
    y = _fake_pool(x, *options)
    return y, torch.empty_like(y, dtype=torch.int64)


@_backward_op.register_fake
def _fake_backward(
    grad_y: Tensor, indices: Tensor | None, shape: list[int], channels_last: bool, *options: Any
) -> Tensor:
    layout = torch.channels_last if channels_last else torch.contiguous_format
    return torch.empty(shape, dtype=grad_y.dtype, device=grad_y.device, memory_format=layout)


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor | tuple[Tensor, Tensor]) -> None:
    x, *ctx.options = inputs
    ctx.shape, ctx.channels_last = x.shape, arguments.layout_of(x) == torch.channels_last
    ctx.save_for_backward(None if isinstance(output, Tensor) else output[1])
    ctx.set_materialize_grads(False)  # The indices would get a gradient of zeros, as large as they.


def _differentiate(ctx: Any, grad_y: Tensor | None, *_: Tensor) -> tuple[Tensor | None, ...]:
    (indices,), options = ctx.saved_tensors, Options(*ctx.options)
    if indices is None and not options.average:
        raise RuntimeError("the gradient of a maximum needs gpulab::max_pool2d_with_indices")
    grad_x = None
    if grad_y is not None:
        grad_x = _backward_op(grad_y, indices, ctx.shape, ctx.channels_last, *options)
    return grad_x, *[None] * len(ctx.options)


_pool_op.register_autograd(_differentiate, setup_context=_remember)
_with_indices_op.register_autograd(_differentiate, setup_context=_remember)
