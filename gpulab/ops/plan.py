"""A kernel specialised for one problem, and the shortest way to launch it."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch

from gpulab.runtime import gpu
from gpulab.runtime.emulated import EmulatedLibrary
from gpulab.runtime.library import Library, Program
from gpulab.runtime.source import Source

KERNEL_FILES = {path.stem: path for path in Path(__file__).parent.glob("**/kernels/*.cu")}
ELEMENTS = {
    torch.float16: "half",
    torch.bfloat16: "nv_bfloat16",
    torch.float32: "float",
    torch.float64: "double",
}
BYTES_IN_A_CYCLE = 13  # A multiprocessor's share of an H100's bandwidth.
_RESERVED_SHARED_BYTES = 1024  # CUDA keeps these for itself in each block.

Launch = Callable[..., object]  # Takes the kernel's tensors, or None for those it can do without.


@dataclass(frozen=True)
class Target:
    """What a planner needs to know of a GPU."""

    architecture: int
    shared_bytes: int  # The most that one block may have.
    multiprocessors: int = 132
    wgmma: bool = False  # Whether to use Hopper's own products and its copy engine.

    @classmethod
    def of(cls, device: torch.device) -> Target:
        if device.type == "cpu":
            return HOPPER  # So that the emulator runs the plans that are tuned and timed.
        properties: Any = torch.cuda.get_device_properties(device)
        architecture = gpu.architecture(device)
        return cls(
            architecture,
            properties.shared_memory_per_block_optin,
            properties.multi_processor_count,
            wgmma=architecture == 90,  # Later GPUs have other instructions in its place.
        )

    def shared_bytes_for(self, blocks: int) -> int:
        """The most that each of so many blocks in one multiprocessor may have."""
        return (self.shared_bytes + _RESERVED_SHARED_BYTES) // blocks - _RESERVED_SHARED_BYTES

    def blocks_that_fit(self, shared_bytes: int) -> int:
        """How many blocks with that much shared memory one multiprocessor holds."""
        room = self.shared_bytes + _RESERVED_SHARED_BYTES
        return room // (shared_bytes + _RESERVED_SHARED_BYTES)

    def multiplies(self, dtype: torch.dtype) -> bool:
        """Whether a product can take operands of this type as they are."""
        return dtype != torch.bfloat16 or self.architecture >= 80

    @property
    def emulated_gpu(self) -> str:
        """A GPU with the same instructions, for the emulator to play."""
        if self.architecture >= 90:
            return "H100"
        return "A100" if self.architecture >= 80 else "T4"


HOPPER = Target(90, 227 * 1024, wgmma=True)


class Grid(NamedTuple):
    """How a batch is shared among blocks. An item is a plane for pooling, and else an image.

    Items go in groups of `items_in_group`. A group has `work_in_group` units of work, of which a
    block takes `work_in_block`.
    """

    work_in_group: int
    work_in_block: int = 1
    items_in_group: int = 1

    def blocks(self, items: int) -> int:
        groups = divide_up(items, self.items_in_group)
        return divide_up(groups * self.work_in_group, self.work_in_block)


@dataclass(frozen=True)
class Plan:
    """A kernel's file, the macros that it is built with, and its grid."""

    strategy: str  # A key of KERNEL_FILES.
    constants: tuple[tuple[str, int | str], ...]
    grid: Grid
    sizes: tuple[int, ...] = ()  # Passed after the tensors, so that other sizes need no build.
    emulated_gpu: str | None = None

    @classmethod
    def make(
        cls,
        strategy: str,
        dtype: torch.dtype,
        target: Target,
        constants: dict[str, int],
        grid: Grid,
        *,
        sizes: tuple[int, ...] = (),
        emulated_gpu: str | None = None,
    ) -> Plan:
        """Adds the macros for the element type and the target to the strategy's own."""
        common = {"BFLOAT16": dtype == torch.bfloat16, "ARCHITECTURE": target.architecture}
        numbers = [(name, int(value)) for name, value in (constants | common).items()]
        return cls(strategy, (("ELEMENT", ELEMENTS[dtype]), *numbers), grid, sizes, emulated_gpu)

    def __getitem__(self, name: str) -> int:
        """A macro's value, or 0 if the plan has none of that name."""
        return int(dict(self.constants).get(name, 0))

    @property
    def program(self) -> Program:
        flags = tuple(f"-D{name}={value}" for name, value in self.constants)
        return Program(_source(self.strategy), ("launch",), flags, self.emulated_gpu)


def launcher(plan: Plan, device: torch.device, items: int) -> Launch:
    """Builds the plan for a device. On a GPU, the launch goes to the current stream."""
    library = _library(plan.program, device)
    numbers = (*plan.sizes, items, plan.grid.blocks(items))
    signature = library.signature("launch")
    if not isinstance(library, gpu.GpuLibrary):
        return lambda *tensors: library.call(signature, [*tensors, *numbers, None])

    # These are looked up here, and not on every launch.
    enqueue = library.enqueuer(signature)
    index = device.index
    current_device = torch._C._cuda_getDevice
    current_stream = torch._C._cuda_getCurrentRawStream

    def launch(*tensors: torch.Tensor | None) -> object:
        if current_device() != index:
            with torch.cuda.device(index):
                return launch(*tensors)
        pointers = [0 if tensor is None else tensor.data_ptr() for tensor in tensors]
        return enqueue(*pointers, *numbers, current_stream(index))

    return launch


def build_all(plans: Iterable[Plan], device: torch.device, on_built: Callable[[], object]) -> None:
    """Builds the plans' kernels side by side, and calls `on_built` after each."""
    programs = dict.fromkeys(plan.program for plan in plans)
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        builds = [pool.submit(_library, program, device) for program in programs]
        for build in as_completed(builds):
            build.result()
            on_built()
    finally:
        pool.shutdown(cancel_futures=True)  # After an error or an interrupt, start no more.


@functools.cache
def _library(program: Program, device: torch.device) -> Library:
    if device.type == "cpu":
        return EmulatedLibrary(program)
    return gpu.GpuLibrary(program, gpu.architecture(device))


@functools.cache
def _source(strategy: str) -> Source:
    path = KERNEL_FILES[strategy]
    return Source.read(path.read_text(encoding="utf-8"), path.parent)


def divide_up(count: int, size: int) -> int:
    return -(-count // size)


def round_up(count: int, size: int) -> int:
    return divide_up(count, size) * size


def even_share(count: int, most: int) -> int:
    """The smallest share that cuts `count` into as few parts as a share of `most` would."""
    return divide_up(count, divide_up(count, max(most, 1)))
