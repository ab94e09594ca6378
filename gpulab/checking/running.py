"""Runs a kernel once on poisoned memory, and judges what it did."""

from __future__ import annotations

import contextlib
import math

import torch

from gpulab.checking import harness
from gpulab.checking.candidates import PythonCall, Runnable
from gpulab.checking.comparison import Comparison, compare
from gpulab.checking.harness import Kernel, Settings
from gpulab.checking.outputs import PoisonedOutputs, bits, new_tensors_poisoned
from gpulab.emulator.tracing.findings import Finding
from gpulab.emulator.tracing.tables import Level
from gpulab.problems.problem import Problem
from gpulab.problems.tensors import Tensors
from gpulab.runtime.module import Function, is_extension, program_of, traced_call

_MOST_FINDINGS = 3
_LEAVE_OUTPUTS = ("race", "uninitialized")  # Any other fault stops the call.


def outputs_to_write(runnable: Runnable, problem: Problem) -> Tensors:
    """The shapes and types of the outputs that the caller has to make."""
    if isinstance(runnable, PythonCall):
        blanks = problem._blank_outputs()
        return {name: blanks[name] for name in runnable.writes}
    return harness.blank_outputs(runnable, problem)


def poisoned_outputs(runnable: Runnable, problem: Problem, inputs: Tensors) -> PoisonedOutputs:
    blanks = outputs_to_write(runnable, problem)
    return PoisonedOutputs.make(problem, blanks, inputs, problem._device_of(inputs))


def run_once(kernel: Kernel, problem: Problem, inputs: Tensors, settings: Settings) -> Tensors:
    """The kernel's outputs, with NaN wherever it wrote no floating-point number."""
    function = harness.function_for(kernel, problem)
    outputs = poisoned_outputs(function, problem, inputs).tensors
    result = function(**harness.arguments_for(function, problem, inputs | outputs, settings))
    return harness.outputs_of(problem, outputs, result)


def run_and_compare(
    runnable: Runnable, problem: Problem, inputs: Tensors, settings: Settings, *, trace: bool = True
) -> Comparison:
    """Runs it on copies of the inputs, so that it cannot change what it is compared with.

    On the emulator the call is traced, because a race may well give the right values there.
    A large case is too slow for that, so `trace` can be turned off.
    """
    copies = {name: tensor.clone() for name, tensor in inputs.items()}
    poisoned = poisoned_outputs(runnable, problem, inputs)
    outputs, findings = poisoned.tensors, []
    if isinstance(runnable, PythonCall):
        outputs = runnable.run(copies | outputs)
    else:
        arguments = harness.arguments_for(runnable, problem, copies | outputs, settings)
        if trace and problem._device_of(inputs).type == "cpu":
            traced, _ = traced_call(runnable, (), arguments, Level.FINDINGS)
            findings = [finding for finding in traced.findings if not finding.is_warning]
            result = traced.result
        else:
            with new_tensors_poisoned() if is_extension(runnable) else contextlib.nullcontext():
                result = runnable(**arguments)
        outputs = harness.outputs_of(problem, outputs, result)

    faults = _describe(findings, runnable) if isinstance(runnable, Function) else []
    if any(finding.kind not in _LEAVE_OUTPUTS for finding in findings):
        return Comparison(math.inf, "\n".join(faults), tuple(findings))

    wrong_values = [
        f"the kernel changed its input {name}"
        for name in inputs
        if name not in outputs and not torch.equal(bits(copies[name]), bits(inputs[name]))
    ]
    wrong_values += poisoned.stray_writes()
    del copies  # The reference needs the room.
    comparison = compare(problem, inputs, outputs)
    if comparison.complaint:
        wrong_values.append(comparison.complaint)
    return Comparison(
        comparison.largest_difference,
        "\n".join([*faults, *wrong_values]) or None,
        tuple(findings),
        only_findings=bool(findings) and not wrong_values,
    )


def _describe(findings: list[Finding], function: Function) -> list[str]:
    source = program_of(function).source
    return [
        f"{finding}\n{source.quote(finding.line or 0)}".rstrip()
        for finding in findings[:_MOST_FINDINGS]
    ]
