"""`check`: is this kernel right, also where kernels tend to go wrong?"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import torch

from gpulab.checking import candidates, harness, scale
from gpulab.checking.candidates import Candidate, Operator, PythonFailure
from gpulab.checking.harness import Settings
from gpulab.checking.report import CaseResult, CheckReport
from gpulab.checking.running import run_and_compare
from gpulab.errors import CompileError, KernelError, UnsupportedInput
from gpulab.problems.cases import cases_for
from gpulab.problems.problem import Problem
from gpulab.runtime.module import Function, Module, default_device
from gpulab.tables import counted

_CPU = torch.device("cpu")
_ONLY_ON_THE_EMULATOR = {"limit", "unsupported", "stack-overflow"}
_UNSEEN = "so a race or an overrun could go unseen"
_TOO_LARGE = "it is too large for the emulator"


def check(
    kernel: Candidate,
    problem: Problem,
    *,
    device: torch.device | str | None = None,
    **settings: Any,
) -> CheckReport:
    """Compares a kernel with PyTorch in float64, on small and awkward versions of a problem.

    The host function's parameters are filled by name: the problem's inputs, outputs and sizes, and
    `settings` for the rest. `device="cpu"` picks the emulator. The emulator traces the cases first,
    and a kernel with a finding never reaches the GPU. A Python function can be checked too.
    """
    harness.require_problem(problem)
    candidates.require_known_settings([kernel], problem, settings)
    usual_place = default_device(*candidates.kernels_among([kernel]))
    place = usual_place if device is None else torch.device(device)
    if not isinstance(kernel, Module | Function):
        return _check_python(kernel, problem, place, settings)

    function = harness.function_for(kernel, problem)
    harness.settings_for(function, problem, settings)  # Names a parameter that matches nothing.
    cases = cases_for(problem, candidates.names_told(function, problem))
    if place.type == "cuda":
        report = _check_on_gpu(function, cases, place, settings)
    else:
        report = _check_on_emulator(function, cases, settings)

    # A problem's own cases begin with itself, made small. Made-up ones may all be too awkward.
    has_own_cases = problem._definition.cases is not None
    if has_own_cases and report.cases[0].outcome == "refused":
        return replace(report, _refuses_the_problem=True)
    objection = scale.objection_at_full_size(function, problem, settings) if report else None
    if isinstance(objection, KernelError):
        return replace(report, cases=(*report.cases, CaseResult(problem, "wrong", str(objection))))
    if objection:
        refusal = CaseResult(problem, "refused", _reason(objection, function))
        if has_own_cases:
            return replace(report, cases=(*report.cases, refusal))
        return replace(report, cases=(refusal, *report.cases), _refuses_the_problem=True)
    return report


def _check_python(
    function: Candidate, problem: Problem, place: torch.device, settings: Settings
) -> CheckReport:
    if isinstance(function, Operator):
        problem = problem._for_peers()
    # Its tensors tell it their shapes, but not the problem's other numbers.
    told = {*candidates.defaults_of(function), *problem._sizes_in_inputs()}
    cases = cases_for(problem, told)
    results = _try_cases(function, cases, place, settings, traced=())
    words = "the GPU" if place.type == "cuda" else "the CPU"
    remark = (
        "A Python function is not traced." if all(r.outcome == "right" for r in results) else ""
    )
    return CheckReport(candidates.name_of(function), place.type, results, words, remark)


def _check_on_emulator(function: Function, cases: list[Problem], settings: Settings) -> CheckReport:
    traced = _cases_to_trace(function, cases, settings)
    results = _try_cases(function, traced, _CPU, settings, traced)
    if all(result.outcome != "wrong" for result in results):  # Or the slower ones are not needed.
        larger = [case for case in cases if case not in traced]
        results += _try_cases(function, larger, _CPU, settings, traced=())
    is_right = all(result.outcome != "wrong" for result in results)
    accepted = next((result.problem for result in results if result.outcome == "right"), None)
    if (
        is_right
        and accepted
        and (large := scale.case_for_a_fixed_grid(function, accepted, settings))
    ):
        results += (try_case(function, large, _CPU, settings, trace=False),)

    untraced = [r for r in results if r.outcome == "right" and r.problem not in traced]
    remark = ""
    if untraced and all(result.outcome != "wrong" for result in results):
        remark = f"Too large to trace: {counted(len(untraced), 'case')}."
        if not traced:
            remark = f"No case was small enough to trace, {_UNSEEN}."
    return CheckReport(candidates.name_of(function), "cpu", results, "the emulator", remark)


def _check_on_gpu(
    function: Function, cases: list[Problem], gpu: torch.device, settings: Settings
) -> CheckReport:
    """The emulator goes first, because on a GPU a fault could kill the CUDA context."""
    name = candidates.name_of(function)
    try:
        traced = _cases_to_trace(function, cases, settings)
        emulated = _try_cases(function, traced, _CPU, settings, traced)
        obstacles = [finding.message for case in emulated for finding in case.findings]
        kinds = {finding.kind for case in emulated for finding in case.findings}
        if kinds - _ONLY_ON_THE_EMULATOR:
            return CheckReport(
                name, "cpu", emulated, "the emulator", "So it was not run on the GPU."
            )
        if not traced:
            obstacles.append("no case is small enough")
    except CompileError as error:  # Inline PTX, say, which only the GPU can run.
        obstacles = [str(error).partition("\n")[0]]

    remark = f"It was not traced, {_UNSEEN}: {obstacles[0].rstrip('.')}." if obstacles else ""
    large = scale.case_to_fill_a_gpu(cases[0], candidates.names_told(function, cases[0]))
    results = _try_cases(function, [*cases, large] if large else cases, gpu, settings, traced=())
    return CheckReport(name, "cuda", results, "the GPU", remark)


def _cases_to_trace(function: Function, cases: list[Problem], settings: Settings) -> list[Problem]:
    """All of a problem's own cases that can be, and of made-up ones those that are quick."""
    if cases[0]._definition.cases is not None:
        return [case for case in cases if scale.can_be_emulated(case)]
    return [case for case in cases if scale.is_quick_to_trace(function, case, settings)]


def _try_cases(
    candidate: Candidate,
    cases: Sequence[Problem],
    device: torch.device,
    settings: Settings,
    traced: Collection[Problem],
) -> tuple[CaseResult, ...]:
    results = []
    for seed, case in enumerate(cases):
        result = try_case(candidate, case, device, settings, seed=seed, trace=case in traced)
        results.append(result)
        if result.is_last:
            break
    return tuple(results)


def try_case(
    candidate: Candidate,
    case: Problem,
    device: torch.device,
    settings: Settings,
    *,
    seed: int = 0,
    trace: bool,
) -> CaseResult:
    if device.type == "cpu" and not scale.can_be_emulated(case):
        return CaseResult(case, "skipped", _TOO_LARGE)
    try:
        runnable = candidates.runnable_for(candidate, case, settings)
        found = run_and_compare(runnable, case, case.inputs(device, seed), settings, trace=trace)
    except UnsupportedInput as refusal:
        return CaseResult(case, "refused", _reason(refusal, candidate))
    except PythonFailure as failure:
        return CaseResult(case, "wrong", str(failure))
    except KernelError as error:
        if device.type == "cpu" and not trace and error.kind in ("limit", "endless-loop"):
            return CaseResult(case, "skipped", _TOO_LARGE)
        return CaseResult(case, "wrong", str(error), is_last=device.type == "cuda")
    outcome = "wrong" if found.complaint else "right"
    is_endless = any(finding.kind == "endless-loop" for finding in found.findings)
    detail = found.complaint or ""
    return CaseResult(case, outcome, detail, found.largest_difference, found.findings, is_endless)


def _reason(refusal: Exception, candidate: Candidate) -> str:
    return str(refusal).removeprefix(f"{getattr(candidate, '__name__', '')}: ")
