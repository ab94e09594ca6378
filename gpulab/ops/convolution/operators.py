"""`conv2d` and `conv2d_relu_pool`: their arguments, and their place in PyTorch's dispatcher."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gpulab.ops import arguments
from gpulab.ops.arguments import Axis, Sizes
from gpulab.ops.calls import Call, cached_call, form_of, remembering
from gpulab.ops.convolution import planner as conv_plans
from gpulab.ops.convolution.description import Convolution
from gpulab.ops.plan import Target

DTYPES = (torch.float16, torch.float32)
_ONES, _NO_PADDING = (1, 1), (0, 0, 0, 0)


class Options(NamedTuple):
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    groups: int
    half: bool
    pool: Sequence[int] = ()  # Empty unless fused.
    ceil_mode: bool = False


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
        padding = _named_padding(padding, weight, stride, dilation)
    given = (stride, padding, dilation, groups, precision)
    if not arguments.needs_dispatcher(input, weight, input if bias is None else bias):
        return _convolve(input, weight, bias, _read_plain(*given))
    _require_tensors(input, weight, bias)
    options = tuple(_plain_options(*given))  # torch 2.8 cannot compile a slice of a named tuple.
    y: Tensor = torch.ops.gpulab.conv2d(input, weight, bias, *options[:5])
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
    given = (pool, ceil_mode, precision)
    if not arguments.needs_dispatcher(x, weight, x if bias is None else bias):
        return _convolve(x, weight, bias, _read_fused(*given))
    _require_tensors(x, weight, bias)
    options = tuple(_fused_options(*given))
    y: Tensor = torch.ops.gpulab.conv2d_relu_pool(x, weight, bias, *options[4:])
    return y


def _plain_options(
    stride: Sizes, padding: Sizes, dilation: Sizes, groups: int, precision: str | None
) -> Options:
    return Options(
        arguments.pair("stride", stride),
        arguments.four_sides(padding),
        arguments.pair("dilation", dilation),
        arguments.integer("groups", groups),
        _is_half(precision),
    )


def _fused_options(pool: Sizes, ceil_mode: bool, precision: str | None) -> Options:
    return _fused(_is_half(precision), arguments.pair("pool", pool), bool(ceil_mode))


_read_plain, _read_fused = remembering(_plain_options), remembering(_fused_options)


def _require_tensors(x: object, weight: object, bias: object) -> None:
    arguments.require_tensor("input", x)
    arguments.require_tensor("weight", weight)
    if bias is not None:
        arguments.require_tensor("bias", bias)


def _is_half(precision: str | None) -> bool:
    if precision is not None and precision != "half":
        raise ValueError(f'precision must be None or "half", not {precision!r}')
    return precision is not None


def _named_padding(name: str, weight: Tensor, stride: Sizes, dilation: Sizes) -> tuple[int, ...]:
    arguments.require_tensor("weight", weight)
    strides, dilations = arguments.pair("stride", stride), arguments.pair("dilation", dilation)
    if name not in ("same", "valid"):
        raise RuntimeError(f'padding must be "same", "valid" or integers, not {name!r}')
    if name == "valid" or weight.dim() != 4:
        return _NO_PADDING
    if strides != _ONES:
        raise RuntimeError(f'padding="same" needs a stride of 1, not {strides}')
    down, across = dilations[0] * (weight.shape[2] - 1), dilations[1] * (weight.shape[3] - 1)
    return across // 2, across - across // 2, down // 2, down - down // 2


def _axes(
    x: Tensor, weight: Tensor, bias: Tensor | None, options: Options
) -> tuple[tuple[Axis, Axis], tuple[Axis, Axis] | None]:
    """The convolution's, and the pool's if there is one."""
    arguments.require_images(x, DTYPES)
    shape, groups = tuple(weight.shape), options.groups
    if weight.dim() != 4 or weight.numel() == 0:
        raise RuntimeError(f"weight must have 4 dimensions, none of them empty, not shape {shape}")
    if groups < 1 or shape[0] % groups:
        raise RuntimeError(f"groups must be positive and divide {shape[0]} filters, not {groups}")
    if x.shape[-3] != shape[1] * groups:
        raise RuntimeError(
            f"weight of shape {shape} with groups={groups} needs an input with "
            f"{shape[1] * groups} channels, not {x.shape[-3]}"
        )
    if bias is not None and tuple(bias.shape) != shape[:1]:
        raise RuntimeError(f"bias must have shape {shape[:1]}, not {tuple(bias.shape)}")
    for name, each in (("weight", weight), ("bias", bias)):
        if each is not None and (each.dtype, each.device) != (x.dtype, x.device):
            raise RuntimeError(
                f"{name} is {each.dtype} on {each.device}, but input is {x.dtype} on {x.device}"
            )
    axes = arguments.axes(x.shape, shape[2:], *options[:3])
    if not options.pool:
        return axes, None
    size = [axis.out_size for axis in axes]
    try:
        pool = options.pool
        return axes, arguments.axes(size, pool, pool, _NO_PADDING, _ONES, options.ceil_mode)
    except RuntimeError as error:
        raise RuntimeError(str(error).replace("kernel_size", "pool")) from None


def _out_shape(x: Tensor, weight: Tensor, bias: Tensor | None, options: Options) -> tuple[int, ...]:
    axes, pool = _axes(x, weight, bias, options)
    return (*x.shape[:-3], weight.shape[0], *(axis.out_size for axis in pool or axes))


def describe(x: Tensor, weight: Tensor, bias: Tensor | None, options: Options) -> Convolution:
    axes, pool = _axes(x, weight, bias, options)
    layout = arguments.layout_of(x, weight)
    return Convolution(
        *axes,
        channels=weight.shape[1],
        maps=weight.shape[0] // options.groups,
        groups=options.groups,
        weight_strides=weight.stride(),
        dtype=x.dtype,
        tf32=x.dtype == torch.float32 and not options.half,
        channels_last=layout == torch.channels_last,
        alignment=arguments.alignment_in(x, layout),
        pool=pool,
    )


def prepare(x: Tensor, weight: Tensor, bias: Tensor | None, options: Options) -> Call:
    plan = conv_plans.choose(describe(x, weight, bias, options), Target.of(x.device))
    shape = _out_shape(x, weight, bias, options)
    return Call(plan, x, arguments.layout_of(x, weight), shape, math.prod(x.shape[:-3]))


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None, options: Options) -> Tensor:
    if x.is_cpu:  # The kernels take any strides, but the emulator copies a tensor as one run.
        weight = weight.contiguous(memory_format=arguments.layout_of(weight))
    if bias is not None and not bias.is_contiguous():
        bias = bias.contiguous()
    key = (
        (form_of(x), options),
        (weight.shape, weight.stride(), weight.dtype, weight.get_device()),
        None if bias is None else (bias.shape, bias.dtype, bias.get_device()),
    )
    return cached_call(key, prepare, x, weight, bias, options).run(x, weight, bias)


def _plain(stride: Any, padding: Any, dilation: Any, groups: int, half: bool) -> Options:
    return Options(tuple(stride), tuple(padding), tuple(dilation), groups, half)


def _fused(half: bool, pool: Any, ceil_mode: bool) -> Options:
    return Options(_ONES, _NO_PADDING, _ONES, 1, half, tuple(pool), ceil_mode)


def _register(name: str, schema: str, read_options: Any) -> Any:
    def run(x: Tensor, weight: Tensor, bias: Tensor | None, *options: Any) -> Tensor:
        return _convolve(x, weight, bias, read_options(*options))

    def fake(x: Tensor, weight: Tensor, bias: Tensor | None, *options: Any) -> Tensor:
        shape = _out_shape(x, weight, bias, read_options(*options))
        layout = arguments.layout_of(x, weight)
        return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=layout)

    schema = f"(Tensor x, Tensor weight, Tensor? bias, {schema}) -> Tensor"
    operator = torch.library.custom_op(f"gpulab::{name}", run, mutates_args=(), schema=schema)
    operator.register_fake(fake)
    return operator


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.options = _plain(*inputs[3:])


def _differentiate(ctx: Any, grad_y: Tensor) -> tuple[Tensor | None, ...]:
    """PyTorch's own backward pass. It pads evenly, so what is uneven is padded beforehand."""
    (x, weight), (stride, padding, dilation, groups, *_) = ctx.saved_tensors, ctx.options
    left, right, top, bottom = padding
    down, across = min(top, bottom), min(left, right)
    uneven = (left - across, right - across, top - down, bottom - down)
    padded = F.pad(x, uneven) if any(uneven) else x
    if x.dim() == 3:
        padded, grad_y = padded[None], grad_y[None]
    grad_x, grad_weight, grad_bias = torch.ops.aten.convolution_backward(
        *(grad_y, padded, weight, weight.shape[:1], stride, (down, across), dilation),
        *(False, (0, 0), groups, ctx.needs_input_grad[:3]),
    )
    if grad_x is not None:
        grad_x = F.pad(grad_x, [-each for each in uneven]) if any(uneven) else grad_x
        grad_x = grad_x[0] if x.dim() == 3 else grad_x
    return grad_x, grad_weight, grad_bias if ctx.needs_input_grad[2] else None, *[None] * 5


_register(
    "conv2d", "int[] stride, int[] padding, int[] dilation, int groups, bool half", _plain
).register_autograd(_differentiate, setup_context=_remember)
_register("conv2d_relu_pool", "bool half, int[] pool, bool ceil_mode", _fused)
