"""Names the code that a convolution would launch, so that a recording of it can be recognised."""

from __future__ import annotations

from torch import Tensor

from gpulab.ops.arguments import Sizes, pair
from gpulab.ops.convolution import planner
from gpulab.ops.convolution.arguments import plain_options
from gpulab.ops.convolution.launches import describe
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
    """A digest of the source and the flags of the plan for Hopper.

    It is Hopper's on any machine, so that a laptop can tell whether a recording is current.
    """
    options = plain_options(stride, padding, dilation, groups, precision)
    if pool is not None:
        options = options._replace(pool=pair("pool", pool))
    program = planner.choose(describe(x, weight, None, options), HOPPER).program
    return digest([program.source.fingerprint, *program.flags])
