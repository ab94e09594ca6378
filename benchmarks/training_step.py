"""Times a forward and a backward pass of single layers, beside PyTorch's. Needs a GPU."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from tabulate import tabulate
from torch import Tensor

from gpulab import ops
from gpulab.measure.peers import tuned_cudnn
from gpulab.measure.timing import time_calls


class Step(NamedTuple):
    name: str
    function: str
    shapes: Sequence[tuple[int, ...]]  # Each of these tensors gets a gradient.
    options: dict[str, int]
    is_half_nhwc: bool = False


STEPS = (
    Step("Layer 1", "conv2d", [(10_000, 1, 86, 86), (4, 1, 7, 7)], {}),
    Step("Layer 2", "conv2d", [(10_000, 4, 40, 40), (16, 4, 7, 7)], {}),
    Step("Layer 2", "conv2d", [(10_000, 4, 40, 40), (16, 4, 7, 7)], {}, is_half_nhwc=True),
    Step("RGB 3×3", "conv2d", [(1024, 3, 128, 128), (16, 3, 3, 3)], {"padding": 1}),
    Step(
        "ResNet stem",
        "conv2d",
        [(256, 3, 224, 224), (64, 3, 7, 7)],
        {"stride": 2, "padding": 3},
        is_half_nhwc=True,
    ),
    Step(
        "ResNet stem pool",
        "max_pool2d",
        [(256, 64, 112, 112)],
        {"kernel_size": 3, "stride": 2, "padding": 1},
        is_half_nhwc=True,
    ),
)


def tensors_of(step: Step) -> list[Tensor]:
    tensors = [torch.randn(shape, device="cuda") for shape in step.shapes]
    if step.is_half_nhwc:
        tensors = [
            tensor.half().contiguous(memory_format=torch.channels_last) for tensor in tensors
        ]
    return [tensor.requires_grad_() for tensor in tensors]


def forward(library: ModuleType, step: Step, tensors: list[Tensor]) -> Tensor:
    y: Tensor = getattr(library, step.function)(*tensors, **step.options)
    return y


def train(
    library: ModuleType, step: Step, tensors: list[Tensor], grad_y: Tensor
) -> Sequence[Tensor]:
    return torch.autograd.grad(forward(library, step, tensors), tensors, grad_y)


def measure(step: Step) -> list[Any]:
    tensors = tensors_of(step)
    grad_y = torch.randn_like(forward(ops, step, tensors)) / 64  # So that no sum overflows a half.
    theirs, ours = (
        functools.partial(train, library, step, tensors, grad_y) for library in (F, ops)
    )
    difference = max(
        float((own - other).float().norm() / other.float().norm())
        for own, other in zip(ours(), theirs(), strict=True)
    )
    pytorch_time, our_time = (time_calls([call]).median for call in (theirs, ours))
    kind = "float16 NHWC" if step.is_half_nhwc else "float32"
    return [step.name, kind, pytorch_time, our_time, pytorch_time / our_time, difference]


def main() -> None:
    with tuned_cudnn():
        rows = [measure(step) for step in STEPS]
    print(torch.cuda.get_device_name())
    header = ["step", "tensors", "PyTorch (µs)", "ours (µs)", "ratio", "relative difference"]
    print(tabulate(rows, header, floatfmt=("", "", ",.0f", ",.0f", ".2f", ".1e")))


if __name__ == "__main__":
    main()
