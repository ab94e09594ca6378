"""Times a batch of images all the way: from the host, through a network on the GPU, and back."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gpulab.course.network import IMAGE_SIDE, Weights, trained_weights, weights_digest
from gpulab.measure.memory import RESERVE_BYTES, Limit
from gpulab.measure.peers import tuned_cudnn
from gpulab.problems.fashion import CLASSES, fashion_images, fashion_labels
from gpulab.problems.tensors import require_integer
from gpulab.runtime.source import digest

STAGES = ("allocate", "copy in", "compute", "copy out")
RECORDED: dict[str, tuple[Any, ...]] = {
    "batch": (100, 1000, 10_000),
    "memory": ("pageable", "pinned"),
    "chunks": (1, 2, 5, 10),
}
SAMPLES = 5
_MOST_IMAGES = 10_000
# At its fullest, PyTorch's network holds two copies of an image, the first layer's maps before
# and after the ReLU, and the pooling's output and indices. cuDNN needs a workspace too.
_BYTES_FOR_AN_IMAGE = 450_000


@dataclass(frozen=True)
class Network:
    name: str
    scores: Callable[[Tensor, Weights], Tensor]  # Waits for nothing.
    fingerprint: Callable[[], str]  # Of the kernels that it launches.
    oldest_architecture: int = 0  # Given as in sm_75.


@dataclass(frozen=True)
class Route:
    """A network, and the way in which a batch reaches it."""

    network: Network
    batch: int
    memory: str
    chunks: int

    def __post_init__(self) -> None:
        require_integer("batch", self.batch, at_least=1)
        require_integer("chunks", self.chunks, at_least=1)
        if not self.chunks <= self.batch <= _MOST_IMAGES:
            raise ValueError(f"batch must lie from chunks to {_MOST_IMAGES:,}, not {self.batch:,}")
        if self.memory not in RECORDED["memory"]:
            raise ValueError(f"memory must be one of {RECORDED['memory']}, not {self.memory!r}")

    def limited_to(self, most_images: int) -> Route:
        batch = min(self.batch, most_images)
        return Route(self.network, batch, self.memory, min(self.chunks, batch))

    @property
    def identity(self) -> dict[str, Any]:
        code = digest([self.network.fingerprint(), _shared_fingerprint()])
        return {"code": code, "batch": self.batch, "memory": self.memory, "chunks": self.chunks}


@dataclass(frozen=True)
class Journey:
    """The timing of a route. Each span is a stage, with its start and end in microseconds."""

    identity: dict[str, Any]
    spans: Sequence[tuple[str, float, float]]
    accuracy: float

    def __post_init__(self) -> None:
        if not self.spans:
            raise ValueError("a journey must have a span")

    @property
    def total(self) -> float:
        return max(end for _, _, end in self.spans)

    def time_in(self, stage: str) -> float:
        return sum(end - start for name, start, end in self.spans if name == stage)


def bytes_needed(limit: Limit) -> int:
    return limit.most * _BYTES_FOR_AN_IMAGE + RESERVE_BYTES


def every_route(networks: Sequence[Network]) -> list[Route]:
    return [Route(*choices) for choices in itertools.product(networks, *RECORDED.values())]


def classify(network: Any, images: Tensor, scores: Tensor, chunks: int, stage: Any) -> None:
    copier = torch.cuda.Stream()
    with torch.cuda.stream(copier), stage("allocate"):
        on_gpu = torch.empty_like(images, device="cuda")
    parts = (tensor.chunk(chunks) for tensor in (images, on_gpu, scores))
    for source, x, target in zip(*parts, strict=True):
        with torch.cuda.stream(copier), stage("copy in"):
            x.copy_(source, non_blocking=True)
        torch.cuda.current_stream().wait_stream(copier)  # Or the network could read x too early.
        with stage("compute"):
            y = network(x)
        with stage("copy out"):
            target.copy_(y, non_blocking=True)
    torch.cuda.synchronize()  # Or the caller could read the scores too early.


def time_journey(route: Route) -> Journey:
    """Times a route several times on the GPU, and returns the journey with the median time."""
    weights, images = trained_weights("cuda"), _host_images(route.memory)[: route.batch]
    resident = images.chunk(route.chunks)[0].cuda()
    scores = torch.empty(route.batch, len(CLASSES), pin_memory=route.memory == "pinned")

    def network(x: Tensor) -> Tensor:
        answer = route.network.scores(x, weights)
        if not isinstance(answer, Tensor) or answer.shape != (len(x), len(CLASSES)):
            raise ValueError(
                f"{route.network.name} must return a tensor with {len(CLASSES)} scores an image"
            )
        return answer

    journeys = []
    with torch.cuda.stream(torch.cuda.default_stream()), torch.no_grad(), tuned_cudnn():
        for _ in range(SAMPLES):
            # The images then need a real cudaMalloc, and the layers find their outputs cached.
            torch.cuda.empty_cache()
            network(resident)
            scores.zero_()
            torch.cuda.synchronize()
            watch = _Stopwatch()
            classify(network, images, scores, route.chunks, watch.stage)
            right = int((scores.argmax(1) == fashion_labels(route.batch)).sum())
            journeys.append(Journey(route.identity, watch.spans(), right / route.batch))
    return sorted(journeys, key=lambda journey: journey.total)[SAMPLES // 2]


class _Stopwatch:
    """Times stages, with an event where the current stream reaches each end of one."""

    def __init__(self) -> None:
        self._marks: list[tuple[str, torch.cuda.Event, torch.cuda.Event]] = []

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        if not self._marks:
            start.synchronize()  # Or the first mark could wait behind cudaMalloc.
        yield
        end.record()
        self._marks.append((name, start, end))

    def spans(self) -> list[tuple[str, float, float]]:
        _, first_event, _ = self._marks[0]

        def since_start(event: torch.cuda.Event) -> float:
            return round(1e3 * float(first_event.elapsed_time(event)), 1)

        return [(name, since_start(start), since_start(end)) for name, start, end in self._marks]


@functools.cache
def _host_images(memory: str) -> Tensor:
    images = fashion_images(_MOST_IMAGES, IMAGE_SIDE)
    return images.pin_memory() if memory == "pinned" else images


@functools.cache
def _shared_fingerprint() -> str:
    without_comments = ast.unparse(ast.parse(inspect.getsource(classify)))
    return digest([without_comments, weights_digest()])
