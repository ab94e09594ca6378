"""Says which kernel a pooling runs, and on what grid."""

from __future__ import annotations

import torch

from gpulab.ops.arguments import Sizes
from gpulab.ops.pooling import operators


def describe_launch(
    x: torch.Tensor, window: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes, *, average: bool
) -> str:
    options = operators.max_options(window, stride, padding, dilation, ceil_mode=False)
    call = operators.prepare(x, options._replace(average=average))
    plan = call.plan
    place = torch.cuda.get_device_name() if x.is_cuda else "the emulator"
    return (
        f"{plan.strategy} on {place}: {plan.blocks(call.items):,} blocks of "
        f"{plan['THREADS']} threads, {plan['SHARED_BYTES']:,} dynamic shared bytes"
    )
