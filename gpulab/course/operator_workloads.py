"""What `gpulab bench` runs, and the target of each."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
import torch.nn.functional as F

from gpulab import ops
from gpulab.course import workloads
from gpulab.course.tuned import tuned
from gpulab.problems.convolution import Conv
from gpulab.problems.images import ImageProblem, Shape
from gpulab.problems.pooling import AvgPool, MaxPool
from gpulab.problems.problem import Problem, Tolerance
from gpulab.problems.tensors import InputSpec, Tensors

_HALF: dict[str, Any] = {"dtype": torch.float16}
_LAST: dict[str, Any] = {"channels_last": True}
_LAYER_1, _LAYER_2 = workloads.LAYER_1.but(values="random"), workloads.LAYER_2.but(values="random")


@dataclass(frozen=True)
class Trunk(ImageProblem):
    """Layer 1, ReLU, max 2, layer 2, ReLU, and max 4 with `ceil_mode`, with half operands."""

    operation = "conv2d"

    @property
    def output_shape(self) -> Shape:
        return (self.shape[0], 16, 9, 9)

    def _flops(self) -> int:
        return sum(layer.but(batch=self.shape[0]).flops for layer in (_LAYER_1, _LAYER_2))

    def _input_makers(self) -> dict[str, InputSpec]:
        return {"x": self._images, "first": _LAYER_1._filters, "second": _LAYER_2._filters}

    def _reference(
        self, x: torch.Tensor, first: torch.Tensor, second: torch.Tensor
    ) -> torch.Tensor:
        hidden = F.max_pool2d(F.conv2d(x, first).relu(), 2)
        return F.max_pool2d(F.conv2d(hidden, second).relu(), 4, ceil_mode=True)

    def _tolerance(self) -> Tolerance:
        # Over two layers, the worst case would be so wide that it hid real mistakes.
        return lambda y: y.max() * 4 * torch.finfo(torch.float16).eps

    def _cases(self, parameters: Collection[str]) -> list[Self]:
        return [self.but(batch=2)]

    def _describe_operation(self) -> str:
        return "two layers with ReLU and pooling"


@dataclass(frozen=True)
class Workload:
    """A target is a share of the floor, or a speedup over the faster peer or over eager PyTorch."""

    name: str
    problem: Problem
    of_floor: float = 0
    over_peers: float = 0
    over_eager: float = 0


def solve_with_ops(problem: Problem, inputs: Tensors) -> torch.Tensor:
    """Solves a convolution, a pooling or the Trunk with gpulab.ops."""
    x = inputs["x"]
    if isinstance(problem, Conv):
        convolved: torch.Tensor = tuned.run(problem, inputs)
        return convolved
    if isinstance(problem, AvgPool):
        return ops.avg_pool2d(x, problem.window, problem.stride, problem.padding)
    if isinstance(problem, MaxPool):
        pooled: torch.Tensor = ops.max_pool2d(
            x, problem.window, problem.stride, problem.padding, problem.dilation
        )
        return pooled
    hidden = ops.conv2d_relu_pool(x, inputs["first"], pool=2, precision="half")
    return ops.conv2d_relu_pool(hidden, inputs["second"], pool=4, ceil_mode=True, precision="half")


def _pooling(
    name: str, problem: Problem, of_floor: float = 0, over_peers: float = 0.98
) -> Workload:
    return Workload(name, problem, of_floor, over_peers)


def _same_size(kind: type[MaxPool | AvgPool], shape: Shape, window: int, **rest: Any) -> Problem:
    return kind(shape, window=window, padding=window // 2, **rest)


def _conv(shape: Shape, maps: int, window: int, stride: int = 1, **rest: Any) -> Conv:
    rest.setdefault("padding", window // 2)
    return Conv(shape, maps=maps, window=window, stride=stride, **rest)


HEADLINE = (
    _pooling("KernelBench 42, v0", workloads.KERNELBENCH_SMALL, 0.92),
    _pooling("KernelBench 42, v0.1", workloads.KERNELBENCH_LARGE, 0.90),
    _pooling("KernelBench 42, v0.1, average", AvgPool(**vars(workloads.KERNELBENCH_LARGE)), 0.90),
    _pooling("ResNet stem pool", _same_size(MaxPool, (256, 64, 112, 112), 3, stride=2), 0.97),
    _pooling("Half RGB", workloads.HALF_RGB, 0.97),
    _pooling("Channels last", workloads.NHWC_MAX, 0.97),
    _pooling("Channels last, float32", workloads.NHWC_MAX.but(dtype=torch.float32), 0.97),
    _pooling("Channels last, average", workloads.NHWC_AVERAGE, 0.97),
    _pooling("YOLO pyramid, 5", _same_size(MaxPool, (256, 256, 20, 20), 5, **_HALF), over_peers=4),
    _pooling(
        "YOLO pyramid, 13", _same_size(MaxPool, (256, 256, 20, 20), 13, **_HALF), over_peers=20
    ),
    Workload("Layer 1", _LAYER_1.but(precision="half"), of_floor=0.90),
    Workload("Layer 1, TF32", _LAYER_1, over_eager=4),
    Workload("Layer 1, half tensors", _LAYER_1.but(**_HALF, **_LAST), over_peers=2),
    Workload("Layer 2", _LAYER_2.but(precision="half"), of_floor=0.90),
    Workload("Layer 2, TF32", _LAYER_2, over_eager=4),
    Workload("Layer 2, half tensors", _LAYER_2.but(**_HALF, **_LAST), over_peers=2),
    Workload("RGB 3×3", _conv((1024, 3, 128, 128), 16, 3, **_HALF), over_peers=4),
    Workload(
        "LeNet-5 C3", _conv((16384, 6, 14, 14), 16, 5, padding=0, precision="half"), over_peers=4
    ),
    Workload("ResNet stem", _conv((256, 3, 224, 224), 64, 7, 2, **_HALF, **_LAST), over_peers=2),
    Workload("ResNet block", workloads.RESNET_BLOCK, over_peers=0.6),
    Workload("Network trunk", Trunk((10_000, 1, 86, 86)), over_peers=15),
)

_OTHER_POOLING = (
    _same_size(MaxPool, (128, 192, 71, 71), 3, stride=2, **_HALF),
    _same_size(MaxPool, (512, 256, 13, 13), 3, stride=2),
    _same_size(MaxPool, (256, 3, 250, 250), 3, **_HALF),
    _same_size(MaxPool, (64, 3, 501, 333), 3, stride=2, **_LAST),
    _same_size(MaxPool, (256, 256, 20, 20), 9, **_HALF, **_LAST),
    _same_size(AvgPool, (64, 64, 111, 111), 3),
    _same_size(AvgPool, (256, 192, 35, 35), 3, dtype=torch.bfloat16, **_LAST),
    MaxPool((128, 64, 112, 112), window=2, stride=2, dtype=torch.float64),
    MaxPool((256, 256, 16, 100), window=(2, 1), stride=(2, 1)),
    MaxPool((128, 128, 17, 201), window=(1, 7), stride=(1, 1), padding=(0, 3), **_HALF),
    AvgPool((128, 64, 80, 125), window=(3, 5), stride=(2, 3), **_HALF, **_LAST),
    AvgPool((64, 32, 150, 150), window=5, stride=3),
    AvgPool((512, 2048, 7, 7), window=7, **_HALF),
    AvgPool((512, 2048, 7, 7), window=7, **_HALF, **_LAST),
    AvgPool((128, 256, 56, 56), window=56),
    AvgPool((128, 256, 56, 56), window=56, **_HALF, **_LAST),
)
_OTHER_CONVOLUTIONS = (
    _conv((8192, 1, 28, 28), 32, 3, padding=0),
    _conv((8192, 1, 28, 28), 6, 5, **_HALF),
    _conv((4096, 3, 32, 32), 64, 3),
    _conv((64, 3, 224, 224), 64, 3, **_HALF, **_LAST),
    _conv((256, 3, 224, 224), 32, 3, 2, **_HALF),
    _conv((128, 3, 224, 224), 64, 7, 2),
    _conv((256, 3, 227, 227), 96, 11, 4, padding=0, **_HALF),
    _conv((2048, 4, 84, 84), 32, 8, 4, padding=0),
    _conv((256, 8, 101, 75), 8, 3),
    _conv((256, 8, 128, 128), 16, 5, **_HALF, **_LAST),
    _conv((64, 2, 512, 512), 3, 3, dilation=2, **_HALF),
    _conv((256, 5, 99, 99), 24, 1, **_LAST),
)
CLASSES = (
    *(_pooling(str(problem), problem) for problem in _OTHER_POOLING),
    *(Workload(str(problem), problem, over_eager=2) for problem in _OTHER_CONVOLUTIONS),
)


def select(names: Sequence[str], *, classes: bool) -> list[Workload]:
    """The workloads that have one of these in their name, or all if there is none."""
    offered = CLASSES if classes else HEADLINE
    chosen = set()
    for name in names:
        matching = [workload for workload in offered if name.lower() in workload.name.lower()]
        if not matching:
            known = "; ".join(workload.name for workload in offered)
            raise ValueError(f"no workload has {name!r} in its name. There are: {known}")
        chosen.update(matching)
    return [workload for workload in offered if workload in chosen or not names]
