"""The exercises of lessons 00 to 02."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch

from gpulab.course import workloads
from gpulab.measure.machine import Machine
from gpulab.notebook.exercises.cuda_answers import require_check, require_output
from gpulab.notebook.exercises.exercise import Exercise, NotSolved
from gpulab.notebook.exercises.python_answers import Answer, Call
from gpulab.notebook.exercises.tensors import noise
from gpulab.problems.pooling import MaxPool
from gpulab.runtime.module import Function


def two_mistakes(invert: Function) -> None:
    require_check(invert, workloads.NEGATIVES)


def mirror(flip: Function) -> None:
    for rows, width in ((60, 31), (3, 300), (5, 1)):
        x = noise(rows, width)
        advice = f"With a width of {width}, column 0 of y should be column {width - 1} of x."
        require_output(flip, [x], [x.numel(), width], x.flip(1), advice)


def negative_inputs(max_pool2d: Function) -> None:
    require_check(max_pool2d, MaxPool((1, 1, 28, 28), window=2, stride=2))


def keep_the_size(same_padding: Answer) -> None:
    size = 50
    for dilation in (1, 2, 3):
        for window in (3, 1, 5, 7, 9):
            call = Call(same_padding, window=window, dilation=dilation)
            padding = call.integer()
            out_size = size + 2 * padding - dilation * (window - 1)
            if out_size != size:
                raise NotSolved(
                    f"{call} gives {padding}. With that padding a size of {size} becomes "
                    f"{out_size}, and it should stay {size}."
                )


@dataclass(frozen=True)
class ShapesAndDtype:
    """A problem without its `bytes`, which are what the learner is to work out."""

    shape: tuple[int, ...]
    output_shape: tuple[int, ...]
    dtype: torch.dtype


def floor_on_paper(floor_microseconds: Answer) -> None:
    for problem, bandwidth in (
        (workloads.KERNELBENCH_SMALL, 300),
        (workloads.HALF_RGB, 300),
        (MaxPool((2, 3, 50, 40), window=3, dtype=torch.float64), 4000),
    ):
        given = ShapesAndDtype(problem.shape, problem.output_shape, problem.dtype)
        floor = Call(floor_microseconds, problem=given, gigabytes_per_second=bandwidth).number()
        expected = problem.bytes / (bandwidth * 1000)
        if not math.isclose(floor, expected, rel_tol=1e-4):
            raise NotSolved(
                f"A {problem} reads and writes {problem.bytes:,} bytes. At {bandwidth:,} GB/s "
                f"that takes {expected:.5g} µs, and you give {floor:.5g}."
            )


def would_you_believe_it(is_possible: Answer, machine: Machine) -> None:
    # Each claim's time, and what its bytes and its FLOPs take alone, in seconds.
    for seconds, memory, arithmetic in (
        (0.8, 1, 0.001),
        (0.8, 0.001, 1),
        (1.2, 1, 1),
        (1.2, 1, 0.001),
        (1.2, 0.001, 1),
        (0.0012, 0.001, 0.0005),
        (8, 10, 9),
        (100, 1, 1),
    ):
        traffic, flops = memory * machine.bytes_per_second, arithmetic * machine.float32_flops
        call = Call(is_possible, seconds=seconds, traffic=traffic, flops=flops)
        expected = seconds >= max(memory, arithmetic)
        if call.truth() != expected:
            raise NotSolved(
                f"{call} should be {expected}. At machine.bytes_per_second those bytes take "
                f"{memory:g} s, and at machine.float32_flops those FLOPs take {arithmetic:g} s. "
                "The GPU works on both at once."
            )


EXERCISES = {
    "00.1": Exercise("careless", two_mistakes, "invert(x, y, count)"),
    "00.2": Exercise("mirror", mirror, "flip(x, y, count, width)"),
    "01.1": Exercise("optimist", negative_inputs, "max_pool2d(x, y, planes, height, width)"),
    "01.2": Exercise("same_padding", keep_the_size),
    "02.1": Exercise("floor_microseconds", floor_on_paper),
    "02.2": Exercise("is_possible", would_you_believe_it, needs=("machine",)),
}
