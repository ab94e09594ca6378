"""The exercises of lessons 03 to 07."""

from __future__ import annotations

import itertools
import math

import torch
import torch.nn.functional as F

from gpulab.course import workloads
from gpulab.notebook.exercises.cuda_answers import (
    require_check,
    require_clean_trace,
    require_output,
    require_staging,
    require_wide_accesses,
)
from gpulab.notebook.exercises.exercise import Exercise, NotSolved
from gpulab.notebook.exercises.python_answers import Answer, Call
from gpulab.notebook.exercises.tensors import noise
from gpulab.notebook.exercises.trace_details import accessing_code, launches
from gpulab.problems.invert import Invert
from gpulab.problems.pooling import MaxPool
from gpulab.runtime.module import Function

_SMALL_IMAGE = (1, 1, 28, 28)


def write_the_loop(invert: Function) -> None:
    require_check(invert, Invert(_SMALL_IMAGE))
    x = noise(2**17)
    advice = f"It should handle any count, and here there are {len(x):,} elements."
    report = require_output(invert, [x], [len(x)], 1 - x, advice, tolerance=1e-6)

    threads = sum(launch.threads for launch in launches(report))
    if threads != 256:
        raise NotSolved(
            f"For {len(x):,} elements it launches {threads:,} threads in all. Keep the one launch "
            "of 256 threads, and let each thread take several elements in a loop."
        )
    for way in ("load", "store"):
        efficiency = report.counters[f"global_{way}_efficiency"]
        if efficiency < 0.75:  # A start in the middle of a sector may cost a fifth.
            raise NotSolved(
                f"The values are right, but the {way}s are not coalesced: they use "
                f"{efficiency:.0%} of their sectors. In each round, neighbouring lanes should "
                "take neighbouring elements."
            )


def count_sectors(sector_count: Answer) -> None:
    for first, step in itertools.product((0, 1, 7, 8, 21), (1, 2, 3, 7, 8, 100, 0)):
        call = Call(sector_count, first=first, step=step)
        floats = [first + lane * step for lane in range(32)]
        expected = len({index // 8 for index in floats})
        if call.integer() != expected:
            raise NotSolved(
                f"{call} gives {call.integer()}, and should give {expected}. The 32 lanes load "
                f"floats {floats[0]}, {floats[1]}, … {floats[-1]}, and sector 0 holds 0 to 7."
            )


def one_more_size(max_pool2d: Function) -> None:
    two, three = (MaxPool(_SMALL_IMAGE, window=window) for window in (2, 3))
    require_check(max_pool2d, three)
    require_check(max_pool2d, two, "A window of 3 works now, but the window of 2 must stay.")
    code_for_two = accessing_code(require_clean_trace(max_pool2d, two))
    code_for_three = accessing_code(require_clean_trace(max_pool2d, three))
    if code_for_two == code_for_three:
        raise NotSolved(
            "The values are right, but both windows run the same code, so the compiler cannot "
            "know how often its loop runs. Keep the template, and give each window its version."
        )


def real_double(invert: Function) -> None:
    require_check(invert, Invert(_SMALL_IMAGE, dtype=torch.float64))


def missing_barrier(flip: Function) -> None:
    for rows in (4, 7):
        x = noise(rows, 128).half()
        report = require_output(flip, [x], [rows], x.flip(1), "Each row should be mirrored.")
        require_staging(report, x.nbytes)


def odd_one_out(invert: Function) -> None:
    require_check(invert, Invert(_SMALL_IMAGE, dtype=torch.float16))
    count = 8193
    report = require_clean_trace(invert, Invert((1, 1, 1, count), dtype=torch.float16))
    require_wide_accesses(report, count, at_once=2, pack="half2")


def mend_the_slices(max_pool2d: Function) -> None:
    require_check(max_pool2d, workloads.HALF_RGB)
    problem = workloads.HALF_RGB.but(batch=1, size=32)
    report = require_clean_trace(max_pool2d, problem)
    require_staging(report, math.prod(problem.shape) * problem.dtype.itemsize)
    if any(launch.block[2] != 3 for launch in launches(report)):
        raise NotSolved(
            "The values are right, but a block no longer has three planes along z. Keep them, "
            "and give each a slice of its own."
        )


def early_return(pool_row: Function) -> None:
    for width in (50, 66, 35, 3, 131):
        x = noise(width)
        advice = f"With a width of {width}, y[i] should be the largest of x[i], x[i + 1], x[i + 2]."
        report = require_output(pool_row, [x], [width], F.max_pool1d(x[None], 3, 1)[0], advice)
        require_staging(report, x.nbytes)


def second_barrier(flip: Function) -> None:
    for rows in (4, 7):
        x = noise(rows, 64)
        report = require_output(flip, [x], [rows], x.flip(1), "Each row should be mirrored.")
        require_staging(report, x.nbytes)
        blocks = sum(math.prod(launch.grid) for launch in launches(report))
        if blocks != 1:
            raise NotSolved(
                f"The values are right, but {rows} rows now take {blocks} blocks. Keep the single "
                "block, and make it safe to go on from row to row."
            )


def find_an_element(offset: Answer) -> None:
    for shape in ((2, 5, 3, 7), (3, 2, 4, 3)):
        _, channels, height, width = shape
        strides = torch.empty(shape, memory_format=torch.channels_last).stride()
        for place in itertools.product(*map(range, shape)):
            n, c, h, w = place
            call = Call(offset, n=n, c=c, h=h, w=w, channels=channels, height=height, width=width)
            expected = sum(index * step for index, step in zip(place, strides, strict=True))
            if call.integer() != expected:
                raise NotSolved(
                    f"{call} gives {call.integer()}, and should give {expected}.\n"
                    f"For the shape {shape}, PyTorch's strides are {strides}."
                )


def catch_up(invert: Function) -> None:
    require_check(invert, workloads.NEGATIVES)
    count = 8195
    report = require_clean_trace(invert, Invert((1, 1, 1, count)))
    require_wide_accesses(report, count, at_once=4, pack="float4")


EXERCISES = {
    "03.1": Exercise("small_grid", write_the_loop, "invert(x, y, count)"),
    "03.2": Exercise("sector_count", count_sectors),
    "04.1": Exercise("sizes", one_more_size, "max_pool2d(x, y, planes, height, width, window)"),
    "04.2": Exercise("precise", real_double, "invert(x, y, count)"),
    "05.1": Exercise("racy", missing_barrier, "flip(x, y, rows)"),
    "05.2": Exercise("pairs", odd_one_out, "invert(x, y, count)"),
    "06.1": Exercise("mended", mend_the_slices, "max_pool2d(x, y, planes, height, width)"),
    "06.2": Exercise("early", early_return, "pool_row(x, y, width)"),
    "06.3": Exercise("reused", second_barrier, "flip(x, y, rows)"),
    "07.1": Exercise("offset", find_an_element),
    "07.2": Exercise("wide_invert", catch_up, "invert(x, y, count)"),
}
