"""Runs a learner's CUDA on the emulator, where no mistake can harm a GPU's context."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

import torch

from gpulab.checking.check import check
from gpulab.checking.trace import Trace, trace
from gpulab.errors import UnsupportedInput
from gpulab.notebook.exercises.exercise import NotSolved
from gpulab.notebook.exercises.tensors import UNWRITTEN, difference
from gpulab.problems.problem import Problem
from gpulab.runtime.module import Function

_MOST_FINDINGS = 3
_SECTOR_BYTES = 32
_WARP_SIZE = 32


def require_check(function: Function, problem: Problem, advice: str = "") -> None:
    """The function must pass `gpulab.check`."""
    with _explaining_bad_calls():
        report = check(function, problem, device="cpu")
    if not report:
        raise NotSolved(f"{advice}\n{report}".strip())


def require_clean_trace(function: Function, *arguments: object) -> Trace:
    """Traces a problem or a call. It must have no findings, not even a warning."""
    with _explaining_bad_calls():
        report = trace(function, *arguments)
    if report.findings:
        raise NotSolved("\n\n".join(map(str, report.findings[:_MOST_FINDINGS])))
    return report


def require_output(
    function: Function,
    inputs: Sequence[torch.Tensor],
    sizes: Sequence[int],
    expected: torch.Tensor,
    advice: str,
    tolerance: float = 0,
) -> Trace:
    """Traces `function(*inputs, y, *sizes)`, which must leave `expected` in `y`."""
    y = torch.full(expected.shape, UNWRITTEN, dtype=expected.dtype)
    report = require_clean_trace(function, *(tensor.clone() for tensor in inputs), y, *sizes)
    if wrong := difference("y", y, expected, tolerance):
        raise NotSolved(f"{advice}\n{wrong}")
    return report


def require_staging(report: Trace, input_bytes: int) -> None:
    """The values must go through shared memory. Taking that out would cure any race in it."""
    counters = report.counters
    is_used = counters["shared_store_requests"] and counters["shared_load_requests"]
    # Neighbouring tiles may overlap a little, but nothing should be fetched a second time.
    if not is_used or global_bytes(report, "load") > 1.5 * input_bytes:
        raise NotSolved(
            "The values are right, but they no longer go through shared memory. Keep the shared "
            "array, and make the outputs from what it holds."
        )


def require_wide_accesses(report: Trace, count: int, at_once: int, pack: str) -> None:
    """All but the last few of `count` elements must move `at_once` to a lane."""
    enough = count // (_WARP_SIZE * at_once)
    for way in ("load", "store"):
        requests = report.counters[f"global_{way}_requests"]
        if requests > 1.25 * enough:
            raise NotSolved(
                f"The values are right, but {count:,} elements take {requests:,} {way} requests, "
                f"where about {enough:,} are enough. Keep the {pack} for all but what is left over."
            )


def global_bytes(report: Trace, way: str) -> int:
    """The bytes that all requests to "load" or to "store" asked for."""
    moved = _SECTOR_BYTES * report.counters[f"global_{way}_sectors"]
    return round(moved * report.counters[f"global_{way}_efficiency"])


@contextlib.contextmanager
def _explaining_bad_calls() -> Iterator[None]:
    advice = "Keep the host function's parameters and their types as the exercise gave them."
    try:
        yield
    except UnsupportedInput as refusal:
        raise NotSolved(f"It refuses the check's input: {refusal}.\n{advice}") from None
    except TypeError as error:
        raise NotSolved(f"The check cannot call it: {error}.\n{advice}") from None
