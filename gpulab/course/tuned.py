"""`gpulab.ops.conv2d`, as the last two lessons time it."""

from __future__ import annotations

import functools

import torch
from torch import Tensor

from gpulab import ops
from gpulab.checking.candidates import Operator
from gpulab.errors import UnsupportedInput
from gpulab.ops.convolution.fingerprint import fingerprint_on_hopper
from gpulab.problems.convolution import Conv
from gpulab.problems.problem import Problem
from gpulab.problems.tensors import Tensors
from gpulab.runtime.gpu import OLDEST_WITH_MMA


def _convolve(problem: Problem, inputs: Tensors) -> Tensor:
    assert isinstance(problem, Conv)
    return ops.conv2d(
        inputs["x"],
        inputs["weight"],
        stride=problem.stride,
        padding=problem.padding,
        dilation=problem.dilation,
        groups=problem.groups,
        precision=problem.precision,
    )


@functools.cache
def fingerprint(problem: Problem, pool: int | None = None) -> str:
    """Names the kernel for this problem, or with `pool` for it fused with a ReLU and a pooling."""
    if not isinstance(problem, Conv) or problem.dtype not in (torch.float16, torch.float32):
        raise UnsupportedInput("takes only convolutions of float16 or float32")
    blanks = problem._blank_inputs()
    return fingerprint_on_hopper(
        blanks["x"],
        blanks["weight"],
        stride=problem.stride,
        padding=problem.padding,
        dilation=problem.dilation,
        groups=problem.groups,
        precision=problem.precision,
        pool=pool,
    )


tuned = Operator("gpulab.ops", _convolve, fingerprint, OLDEST_WITH_MMA)
