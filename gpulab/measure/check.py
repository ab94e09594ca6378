"""`check`: is this kernel right, also where kernels tend to go wrong?"""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch

from gpulab.emulator.findings import Finding
from gpulab.errors import CompileError, KernelError, UnsupportedInput
from gpulab.lessons.problem import Problem
from gpulab.measure import harness, scale
from gpulab.measure.comparison import run_and_compare
from gpulab.measure.tables import PlainText
from gpulab.runtime.module import Function, default_device, name_of, parameters_of

_OUTPUTS_TO_FILL_A_GPU = 2_000_000
_MOST_PLANES = 65_535
_ONLY_ON_THE_EMULATOR = {"limit", "unsupported", "stack-overflow"}


@dataclass(frozen=True)
class CaseResult:
    problem: Problem
    outcome: str  # "right", "wrong" or "refused"
    detail: str = ""
    largest_difference: float = math.inf
    findings: tuple[Finding, ...] = ()

    @property
    def has_overrun(self) -> bool:
        return any(finding.kind == "out-of-bounds" for finding in self.findings)


class CheckFailed(AssertionError):
    def _render_traceback_(self) -> list[str]:
        return [str(self)]


@dataclass(frozen=True, repr=False)
class CheckReport(PlainText):
    """True if the kernel passed. Shows the first failure: where it is, and how large."""

    kernel: str
    device: str
    cases: tuple[CaseResult, ...]
    _kept_off_gpu: bool = False

    @property
    def passed(self) -> bool:
        """A kernel may refuse a case, but not the first, which is the problem made small."""
        return self.cases[0].outcome == "right" and not self._with("wrong")

    @property
    def largest_difference(self) -> float:
        ran = self._with("right") + self._with("wrong")
        return max((case.largest_difference for case in ran), default=math.inf)

    def require(self) -> Self:
        """Raises AssertionError unless the kernel passed."""
        if not self.passed:
            raise CheckFailed(str(self))
        return self

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        place = "the emulator" if self.device == "cpu" else "the GPU"
        right, wrong, refused = (self._with(each) for each in ("right", "wrong", "refused"))
        if self.passed:
            lines = [
                f"✓ {self.kernel} agrees with PyTorch on {len(right)} cases on {place} "
                f"(largest difference {self.largest_difference:.2g})."
            ]
            if refused:
                reasons = "; ".join(dict.fromkeys(case.detail for case in refused))
                lines.append(f"  It refuses {len(refused)} more: {reasons}.")
            return "\n".join(lines)
        failed = wrong or refused
        # An overrun may well be the cause of what the other cases show.
        shown = failed[0]
        if shown.findings:
            shown = next((case for case in failed if case.has_overrun), shown)
        which = "The first" if shown is failed[0] else "One"
        return (
            f"✗ {self.kernel} {'fails' if wrong else 'refuses'} {len(failed)} of {len(self.cases)} "
            f"cases on {place}. {which} is {shown.problem}:\n"
            + textwrap.indent(shown.detail, "  ")
            + "\nSo it was not run on the GPU." * self._kept_off_gpu
        )

    def _with(self, outcome: str) -> list[CaseResult]:
        return [case for case in self.cases if case.outcome == outcome]


def check(
    kernel: harness.Kernel,
    problem: Problem,
    *,
    device: torch.device | str | None = None,
    **settings: Any,
) -> CheckReport:
    """Compares a kernel with PyTorch in float64, on small and awkward versions of a problem.

    The host function's parameters are filled by name: `x`, `weight` and `y`, sizes such as
    `height` or `window`, and `settings` for the rest. `device="cpu"` picks the emulator.
    The emulator traces the cases first, and a kernel with a finding never reaches the GPU.
    """
    harness.require_problem(problem)
    harness.require_known_settings([kernel], problem, settings)
    function = harness.function_for(kernel, problem)
    place = default_device(function) if device is None else torch.device(device)
    cases = problem._awkward_cases({each.name for each in parameters_of(function)})
    if place.type == "cuda":
        if traced := _stopped_by_trace(function, cases, settings):
            return CheckReport(name_of(kernel), "cpu", traced, _kept_off_gpu=True)
        cases.append(_enlarged(cases[0]))
    report = CheckReport(name_of(kernel), place.type, _try_cases(function, cases, place, settings))
    if not report.passed:
        return report

    large_cases = []
    if place.type == "cpu" and (large := scale.case_for_a_fixed_grid(function, cases[0], settings)):
        large_cases.append(try_without_tracing(function, large, settings))
    if refusal := scale.refused_launch(function, problem, settings):
        large_cases.append(CaseResult(problem, "wrong", refusal))
    return replace(report, cases=(*report.cases, *large_cases))


def try_without_tracing(
    function: Function, case: Problem, settings: harness.Settings
) -> CaseResult:
    """Runs a case on the emulator that would take too long to trace."""
    try:
        return _try_case(function, case, torch.device("cpu"), 0, settings, trace=False)
    except KernelError as error:
        if error.kind in ("limit", "endless-loop"):  # It passed the small cases, so it does end.
            return CaseResult(case, "refused", "it is too large for the emulator")
        return CaseResult(case, "wrong", str(error))


def _stopped_by_trace(
    function: Function, cases: Sequence[Problem], settings: harness.Settings
) -> tuple[CaseResult, ...]:
    """The emulator's results if it finds a fault, which on a GPU could kill the CUDA context."""
    try:
        results = _try_cases(function, cases, torch.device("cpu"), settings)
    except CompileError:
        return ()  # Inline PTX, say, which only the GPU can run.
    kinds = {finding.kind for case in results for finding in case.findings}
    return results if kinds - _ONLY_ON_THE_EMULATOR else ()


def _try_cases(
    function: Function, cases: Sequence[Problem], device: torch.device, settings: harness.Settings
) -> tuple[CaseResult, ...]:
    results = []
    for seed, case in enumerate(cases):
        try:
            results.append(_try_case(function, case, device, seed, settings))
        except KernelError as error:
            results.append(CaseResult(case, "wrong", str(error)))
            break  # The GPU may be unusable now.
        if any(finding.kind == "endless-loop" for finding in results[-1].findings):
            break  # Each further case would take as long to say the same.
    return tuple(results)


def _try_case(
    function: Function,
    case: Problem,
    device: torch.device,
    seed: int,
    settings: harness.Settings,
    *,
    trace: bool = True,
) -> CaseResult:
    try:
        found = run_and_compare(function, case, case.inputs(device, seed), settings, trace=trace)
    except UnsupportedInput as refusal:
        return CaseResult(case, "refused", str(refusal).removeprefix(f"{function.__name__}: "))
    outcome = "wrong" if found.complaint else "right"
    return CaseResult(
        case, outcome, found.complaint or "", found.largest_difference, found.findings
    )


def _enlarged(case: Problem) -> Problem:
    """Only a full GPU takes a grid-stride loop round twice, or gives a race its chance."""
    batch = _OUTPUTS_TO_FILL_A_GPU // math.prod(case.output_shape[1:]) + 1
    return case.but(batch=min(batch, _MOST_PLANES // case.shape[1]))
