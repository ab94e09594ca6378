"""Names the code that a convolution would launch, so that a recording of it can be recognised."""

from __future__ import annotations

from torch import Tensor

from gpulab.ops import arguments
from gpulab.ops.arguments import Sizes
from gpulab.ops.convolution import operators, planner
from gpulab.ops.plan import HOPPER
from gpulab.runtime.source import digest


def fingerprint_on_hopper(
    x: Tensor,
    weight: Tensor,
    *,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    groups: int,
    precision: str | None,
    pool: Sizes | None,
) -> str:
    """Always of the plan for Hopper, so that a laptop can tell whether a recording is current."""
    options = operators.Options(
        stride=arguments.pair("stride", stride),
        padding=arguments.four_sides(padding),
        dilation=arguments.pair("dilation", dilation),
        groups=groups,
        half=precision == "half",
        pool=() if pool is None else arguments.pair("pool", pool),
    )
    program = planner.choose(operators.describe(x, weight, None, options), HOPPER).program
    return digest([program.source.fingerprint, *program.flags])
