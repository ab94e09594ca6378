"""Chooses a batch that fits in the GPU's memory."""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import TypeVar

import torch

from gpulab.lessons.problem import Problem
from gpulab.measure import timing

Result = TypeVar("Result")

# For flushing L2, for the float64 reference of a part, and for what kernels allocate themselves.
RESERVE_BYTES = 2**29

# Beside its inputs and outputs, a peer needs up to twice as much again: max pooling for its
# indices, and cuDNN for the workspace of its fastest algorithm.
_PEER_FACTOR = 3
# The reference takes at least one whole image at a time, in several float64 copies.
_REFERENCE_FACTOR = 8


def available_bytes() -> int:
    """What PyTorch could allocate now, beside other programs and within its own cap."""
    free, total = torch.cuda.mem_get_info()
    cap = torch.cuda.get_per_process_memory_fraction() * total
    return int(min(cap, free + torch.cuda.memory_reserved()) - torch.cuda.memory_allocated())


def bytes_to_measure(problem: Problem) -> int:
    rotating = problem.bytes * timing.copies_for_a_cold_cache(problem.bytes)
    reference = _REFERENCE_FACTOR * problem.but(batch=1).bytes
    return _PEER_FACTOR * rotating + max(RESERVE_BYTES, reference)


def with_a_batch_that_fits(
    wanted: int, bytes_needed: Callable[[int], int], work: Callable[[int], Result]
) -> Result:
    """Does the work with the wanted batch, or with the largest half, quarter... that fits.

    Halving keeps the choice the same from cell to cell, though the free memory varies a little.
    """
    batch = wanted
    while batch > 1 and bytes_needed(batch) > available_bytes():
        batch //= 2
    while True:
        try:
            return work(batch)
        except torch.OutOfMemoryError:
            pass  # The estimate was too low. Leaving this block frees the failed try's tensors.
        gc.collect()
        if batch == 1:
            raise torch.OutOfMemoryError(
                f"Even a batch of 1 does not fit in the {available_bytes() / 2**30:.1f} GiB that "
                "the GPU has left. Use smaller images, or shut down other notebooks' kernels."
            )
        batch //= 2


def leave_room_for_kernels() -> None:
    """PyTorch keeps what it frees, where a kernel's own cudaMalloc cannot get at it."""
    free, _ = torch.cuda.mem_get_info()
    if free < RESERVE_BYTES:  # Only then, because kernels run slower just after memory is freed.
        torch.cuda.empty_cache()


def describe_cut(batch: int, wanted: int) -> str:
    """Words to follow a figure's origin."""
    if batch == wanted:
        return ""
    return f", with a batch of {batch:,} because {wanted:,} does not fit in its memory"
