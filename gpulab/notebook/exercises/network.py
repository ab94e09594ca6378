"""The exercises of lesson 11."""

from __future__ import annotations

import math

import torch
import torch.nn.functional as F

from gpulab.notebook.exercises.cuda_answers import global_bytes, require_output
from gpulab.notebook.exercises.exercise import Exercise, NotSolved
from gpulab.notebook.exercises.python_answers import Answer, Call
from gpulab.notebook.exercises.tensors import difference, noise
from gpulab.notebook.exercises.trace_details import launches
from gpulab.runtime.module import Function


def less_work_for_the_relu(stage: Answer) -> None:
    x = noise(2, 4, 8, 12)
    expected = F.max_pool2d(x.relu(), 2)
    seen = []

    def relu(values: torch.Tensor) -> torch.Tensor:
        seen.append(values.numel())
        return values.relu()

    y = Call(stage, x=x.clone(), relu=relu).tensor()
    if wrong := difference("y", y, expected):
        raise NotSolved(f"The result y should still be F.max_pool2d(relu(x), 2).\n{wrong}")
    if sum(seen) > expected.numel():
        raise NotSolved(f"The ReLU saw {sum(seen)} values, and {expected.numel()} are enough.")

    # A ReLU that stops at 1 shows whether the result really comes from it.
    y = Call(stage, x=x.clone(), relu=lambda values: values.clamp(min=1)).tensor()
    if difference("y", y, expected.clamp(min=1)):
        raise NotSolved("Use the `relu` that is passed in, so that its work can be counted.")


def fuse_it_yourself(relu_pool: Function) -> None:
    for height, width in ((16, 64), (6, 10)):
        x = noise(height, width) - 1
        expected = F.max_pool2d(x[None].relu(), 2)[0]
        advice = "y should be the 2×2 max pooling of relu(x)."
        report = require_output(relu_pool, [x], [height, width], expected, advice)
        if len(launches(report)) != 1:
            raise NotSolved(f"It makes {len(launches(report))} launches, and one is enough.")
        stored = global_bytes(report, "store")
        if stored > expected.nbytes:
            raise NotSolved(
                f"It stores {stored:,} bytes, and the output has {expected.nbytes:,}. "
                "Keep what lies between the two steps in a register."
            )

    for row, column in ((0, 0), (0, 3), (1, 4), (1, 7)):  # Each corner of a window.
        x[row, column] = expected[0, column // 2] = math.nan
    advice = "Both steps keep a NaN, and fmaxf does not. Here the first four windows hold one."
    require_output(relu_pool, [x], [height, width], expected, advice)


def send_fewer_bytes(bring: Answer) -> None:
    generator = torch.Generator().manual_seed(0)
    pixels = torch.randint(256, (4, 1, 28, 28), dtype=torch.uint8, generator=generator)
    expected = F.interpolate(pixels / 255, size=86, mode="bilinear")
    sent = []

    def copy(tensor: torch.Tensor) -> torch.Tensor:
        sent.append(tensor.nbytes)
        return tensor.clone()

    images = Call(bring, pixels=pixels.clone(), copy=copy).tensor()
    if wrong := difference("images", images, expected, tolerance=1e-5):
        raise NotSolved(f"The images should still be 86×86 floats from 0 to 1.\n{wrong}")
    if sum(sent) > pixels.nbytes:
        raise NotSolved(f"It copies {sum(sent):,} bytes, and {pixels.nbytes:,} are enough.")

    # If only zeros arrive, images that are made from what arrived are black.
    if Call(bring, pixels=pixels.clone(), copy=torch.zeros_like).tensor().any():
        raise NotSolved(
            "The images are not made from what `copy` returns, so they are still on the host."
        )


EXERCISES = {
    "11.1": Exercise("stage", less_work_for_the_relu),
    "11.2": Exercise("two_steps", fuse_it_yourself, "relu_pool(x, y, height, width)"),
    "11.3": Exercise("bring", send_fewer_bytes),
}
