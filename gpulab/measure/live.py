"""Checks and times kernels and their peers on this machine's GPU."""

from __future__ import annotations

import contextlib
import functools
import math
import types
from collections.abc import Callable, Iterator, Sequence

import torch

from gpulab.errors import KernelError, UnsupportedInput
from gpulab.lessons.problem import Inputs, Problem
from gpulab.measure import memory, timing
from gpulab.measure.comparison import Comparison, compare, run_and_compare
from gpulab.measure.harness import arguments_for
from gpulab.measure.machine import this_machine
from gpulab.measure.progress import with_progress
from gpulab.measure.results import EAGER, Result, Run, Trial
from gpulab.runtime.module import Function, without_waiting

Peer = Callable[[Inputs], torch.Tensor]

_LONGEST_CAUSE = 160


def measure(problem: Problem, trials: Sequence[Trial], *, progress: bool = True) -> Run:
    """Runs all trials on the same inputs, one after another."""
    with torch.cuda.stream(torch.cuda.default_stream()), torch.no_grad():
        machine = this_machine()
        inputs = copies_of(problem.inputs("cuda"), problem.bytes)
        results = []
        for trial in with_progress(trials, "timing") if progress else trials:
            try:
                results.append(_measure_trial(problem, trial, inputs))
            except UnsupportedInput as refusal:
                results.append(Result(trial.name, trial.identity, note=f"not run ({refusal})"))
            except KernelError as error:
                if error.kind != "invalid-launch":
                    raise  # The GPU is probably unusable now.
                note = "the GPU refuses its launch at this size; gpulab.check says why"
                results.append(Result(trial.name, trial.identity, correct=False, note=note))
    return Run(machine, tuple(results))


def _measure_trial(problem: Problem, trial: Trial, inputs: Sequence[Inputs]) -> Result:
    if trial.function is None:
        comparison, calls = _prepare_peer(problem, trial, inputs)
    else:
        comparison, calls = _prepare_kernel(problem, trial, trial.function, inputs)
    memory.leave_room_for_kernels()
    with tuned_cudnn():
        measured = timing.time_calls(calls, trial.method)
    difference = comparison.largest_difference
    return Result(
        trial.name,
        trial.identity,
        measured,
        correct=comparison.complaint is None,
        largest_difference=float(f"{difference:.3g}") if math.isfinite(difference) else None,
    )


def _prepare_kernel(
    problem: Problem, trial: Trial, function: Function, inputs: Sequence[Inputs]
) -> tuple[Comparison, list[timing.Call]]:
    memory.leave_room_for_kernels()
    comparison = run_and_compare(function, problem, inputs[0], trial.settings)
    calls = []
    for each in inputs:
        if comparison.complaint:  # It may be one that spoils its input for the kernels after it.
            each = {name: tensor.clone() for name, tensor in each.items()}
        output = torch.empty(
            problem.output_shape,
            dtype=problem.dtype,
            device="cuda",
            memory_format=problem.memory_format,
        )
        arguments = arguments_for(function, problem, each, output, trial.settings)
        calls.append(without_waiting(function, **arguments))
    return comparison, calls


def _prepare_peer(
    problem: Problem, trial: Trial, inputs: Sequence[Inputs]
) -> tuple[Comparison, list[timing.Call]]:
    peer: Peer
    if trial.operator:
        peer = functools.partial(trial.operator.run, problem)
    elif trial.name == EAGER:
        peer = problem.pytorch
    else:
        peer = compiled(problem, inputs[0])
    with tuned_cudnn():  # But not for the float64 reference, where it would waste time.
        answer = peer(inputs[0])
    # By default PyTorch lets cuDNN round a convolution's float32 operands to TF32.
    comparison = compare(problem, inputs[0], answer, tensor_cores=problem.operation == "conv2d")
    return comparison, calls_of(peer, inputs)


@contextlib.contextmanager
def tuned_cudnn() -> Iterator[None]:
    """Lets cuDNN try its algorithms on each shape, and keep the fastest."""
    before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before


def copies_of(inputs: Inputs, bytes_per_call: int) -> list[Inputs]:
    """Enough to keep the cache cold. Weights are small, and stay in it as they would in use."""
    copies = timing.copies_for_a_cold_cache(bytes_per_call)
    return [inputs, *(inputs | {"x": inputs["x"].clone()} for _ in range(copies - 1))]


def calls_of(operation: Peer, inputs: Sequence[Inputs]) -> list[timing.Call]:
    # Keeping each output stops the allocator from handing back one that is still in L2.
    outputs: dict[int, torch.Tensor] = {}

    def call(turn: int) -> None:
        outputs.pop(turn, None)
        outputs[turn] = operation(inputs[turn])

    return [functools.partial(call, turn) for turn in range(len(inputs))]


def compiled(problem: Problem, inputs: Inputs, mode: str = "default") -> Peer:
    """The problem under `torch.compile`, tried once. Raises UnsupportedInput if that fails."""
    try:
        peer = _compile(problem, mode)
        with tuned_cudnn():
            peer(inputs)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # An old GPU, no Triton, no Python.h: each has its own exception.
        cause = str(error).strip().partition("\n")[0][:_LONGEST_CAUSE]
        raise UnsupportedInput(f"it does not work here: {type(error).__name__}: {cause}") from error
    return peer


@functools.cache
def _compile(problem: Problem, mode: str) -> Peer:
    def operation(inputs: Inputs) -> torch.Tensor:
        return problem.pytorch(inputs)

    # torch.compile allows a code object only a few specialisations, so each problem gets its own.
    code = operation.__code__.replace(co_name=f"operation_{id(problem)}_{len(mode)}")
    own = types.FunctionType(code, globals(), closure=operation.__closure__)
    return torch.compile(own, fullgraph=True, dynamic=False, mode=mode)
