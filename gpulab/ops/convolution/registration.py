"""Registers the convolutions with PyTorch's dispatcher, for autograd and torch.compile."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gpulab.ops.arguments import layout_of
from gpulab.ops.convolution.arguments import Options, output_shape
from gpulab.ops.convolution.launches import convolve

# The dispatcher hands sizes over as lists. They become tuples, since options are keys of a cache.


def _plain_options_from(
    stride: Sequence[int], padding: Sequence[int], dilation: Sequence[int], groups: int, half: bool
) -> Options:
    return Options(tuple(stride), tuple(padding), tuple(dilation), groups, half)


def _fused_options_from(half: bool, pool: Sequence[int], ceil_mode: bool) -> Options:
    return Options(half=half, pool=tuple(pool), ceil_mode=ceil_mode)


def _register(name: str, parameters: str, options_from: Callable[..., Options]) -> Any:
    """Defines an operator of three tensors and these `parameters`, which `options_from` takes."""

    def run(x: Tensor, weight: Tensor, bias: Tensor | None, *fields: Any) -> Tensor:
        return convolve(x, weight, bias, options_from(*fields))

    def empty_output(x: Tensor, weight: Tensor, bias: Tensor | None, *fields: Any) -> Tensor:
        shape = output_shape(x, weight, bias, options_from(*fields))
        layout = layout_of(x, weight)
        return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=layout)

    schema = f"(Tensor x, Tensor weight, Tensor? bias, {parameters}) -> Tensor"
    operator = torch.library.custom_op(f"gpulab::{name}", run, mutates_args=(), schema=schema)
    operator.register_fake(empty_output)
    return operator


def _setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, weight, _bias, *ctx.fields = inputs
    ctx.save_for_backward(x, weight)


def _backward(ctx: Any, grad_y: Tensor) -> tuple[Tensor | None, ...]:
    """Calls PyTorch's own backward pass.

    That pads opposite sides alike and wants a batch, so the input first gets whatever padding is
    uneven, and a batch dimension if it has none. Its gradient then loses both again.
    """
    x, weight = ctx.saved_tensors
    options = _plain_options_from(*ctx.fields)
    needs_x, needs_weight, needs_bias = ctx.needs_input_grad[:3]
    left, right, top, bottom = options.padding
    even_rows, even_columns = min(top, bottom), min(left, right)
    uneven = (left - even_columns, right - even_columns, top - even_rows, bottom - even_rows)
    is_unbatched = x.dim() == 3

    if any(uneven):
        x = F.pad(x, uneven)
    if is_unbatched:
        x, grad_y = x[None], grad_y[None]
    grad_x, grad_weight, grad_bias = torch.ops.aten.convolution_backward(
        grad_y,
        x,
        weight,
        bias_sizes=weight.shape[:1],
        stride=options.stride,
        padding=(even_rows, even_columns),
        dilation=options.dilation,
        transposed=False,
        output_padding=(0, 0),
        groups=options.groups,
        output_mask=(needs_x, needs_weight, needs_bias),
    )
    if grad_x is not None and any(uneven):
        grad_x = F.pad(grad_x, [-cells for cells in uneven])
    if grad_x is not None and is_unbatched:
        grad_x = grad_x[0]
    return grad_x, grad_weight, grad_bias if needs_bias else None, *(None for _ in ctx.fields)


_conv2d = _register(
    "conv2d",
    "int[] stride, int[] padding, int[] dilation, int groups, bool half",
    _plain_options_from,
)
_conv2d.register_autograd(_backward, setup_context=_setup_context)
_register("conv2d_relu_pool", "bool half, int[] pool, bool ceil_mode", _fused_options_from)
