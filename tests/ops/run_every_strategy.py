"""Runs each kernel of gpulab.ops on ragged shapes on the GPU, for compute-sanitizer to watch."""

import dataclasses
import os

# Each tensor gets its own allocation, or the sanitizer could not see where one ends.
os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"

import torch

from gpulab import ops
from gpulab.ops import calls
from gpulab.ops.plan import HOPPER, Target


def make(*shape, last=False, dtype=torch.float16):
    layout = torch.channels_last if last else torch.contiguous_format
    return torch.randn(shape).to("cuda", dtype, memory_format=layout)


ops.max_pool2d(make(2, 16, 15, 14, last=True), 3, 2, 1)
ops.max_pool2d(make(1, 2, 70, 515), 4, 1, 1)
ops.max_pool2d(make(5, 11, 20, 21), 13, 1, 6)
ops.avg_pool2d(make(3, 5, 57, 57), 57)
ops.avg_pool2d(make(2, 24, 33, 35, last=True), (33, 35))
ops.max_pool2d(make(2, 3, 9, 9).requires_grad_(), 3, 2, 1, ceil_mode=True).sum().backward()
# More tiles than blocks, so that each block goes round its loop.
ops.conv2d(make(270, 4, 40, 40, dtype=torch.float32), make(16, 4, 7, 7).float(), precision="half")
ops.conv2d(make(3, 3, 33, 35, last=True), make(20, 3, 3, 3), stride=2, padding=1)
ops.conv2d_relu_pool(make(3, 1, 31, 30), make(4, 1, 7, 7), pool=4, ceil_mode=True)
ops.conv2d_relu_pool(make(2, 700, 5, 6), make(18, 700, 3, 3), pool=2)
ops.conv2d(make(2, 700, 5, 6), make(18, 700, 3, 3), padding=1)
ops.conv2d(make(3, 40, 15, 13, last=True), make(40, 1, 3, 3), stride=2, padding=1, groups=40)
ops.conv2d(make(3, 6, 15, 13), make(6, 1, 7, 7), padding=3, groups=6)
ops.conv2d(make(3, 40, 19, 13, last=True), make(40, 1, 5, 5), stride=2, padding=2, groups=40)
ops.conv2d(make(3, 136, 14, 14), make(70, 136, 1, 1))
ops.conv2d(make(3, 48, 15, 13, last=True), make(48, 8, 3, 3), padding=1, groups=6)
x, weight = make(5, 3, 19, 22).requires_grad_(), make(12, 3, 5, 3).requires_grad_()
ops.conv2d(x, weight, stride=2, padding=1).sum().backward()
if torch.cuda.get_device_capability() == (9, 0):
    Target.of = classmethod(lambda cls, device: dataclasses.replace(HOPPER, multiprocessors=2))
    ops.conv2d(make(3, 136, 15, 13, last=True), make(200, 136, 3, 3), padding=1)
    ops.conv2d(make(3, 136, 15, 13, last=True), make(200, 136, 1, 1))
    ops.conv2d(make(9, 24, 15, 13, last=True), make(40, 24, 1, 1))  # It keeps its filters.
torch.cuda.synchronize()
print(f"ran {len({call.plan.strategy for call in calls._calls.values()})} strategies")
