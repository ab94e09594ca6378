"""What `check` found, case by case and in a few sentences."""

from __future__ import annotations

import math
import textwrap
from dataclasses import dataclass
from typing import Self

from gpulab.emulator.tracing.findings import Finding
from gpulab.problems.problem import Problem
from gpulab.tables import PlainText, counted


@dataclass(frozen=True)
class CaseResult:
    problem: Problem
    outcome: str  # "right", "wrong", "refused", or "skipped" if the emulator cannot afford it.
    detail: str = ""
    largest_difference: float = math.inf
    findings: tuple[Finding, ...] = ()
    # The GPU may be unusable after a fault, and a further endless loop would only say the same.
    is_last: bool = False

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
    _place: str  # Where the cases ran, in words.
    _remark: str = ""  # Such as why they were not traced.
    _refuses_the_problem: bool = False

    @property
    def passed(self) -> bool:
        """A kernel may refuse some cases, but not the problem itself."""
        is_right = bool(self._with("right")) and not self._with("wrong")
        return is_right and not self._refuses_the_problem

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
        lines = self._success() if self.passed else self._failure()
        if self._remark:
            lines.append(f"  {self._remark}" if self.passed else self._remark)
        return "\n".join(lines)

    def _success(self) -> list[str]:
        lines = [
            f"✓ {self.kernel} agrees with PyTorch on {counted(len(self._with('right')), 'case')} "
            f"on {self._place} (largest difference {self.largest_difference:.2g})."
        ]
        for outcome, words in (("refused", "It refuses"), ("skipped", "The emulator skipped")):
            if cases := self._with(outcome):
                reasons = "; ".join(dict.fromkeys(case.detail for case in cases))
                lines.append(f"  {words} {len(cases)} more: {reasons}.")
        return lines

    def _failure(self) -> list[str]:
        verb, failed = "fails", self._with("wrong")
        if not failed:
            verb, failed = "refuses", self._with("refused")
        if not failed:
            verb, failed = "was not run on", self._with("skipped")
        shown = failed[0]
        if shown.findings:  # An overrun in another case may well be the cause of these.
            shown = next((case for case in failed if case.has_overrun), shown)
        which = "The first" if shown is failed[0] else "One"
        return [
            f"✗ {self.kernel} {verb} {len(failed)} of {counted(len(self.cases), 'case')} on "
            f"{self._place}. {which} is {shown.problem}:",
            textwrap.indent(shown.detail, "  "),
        ]

    def _with(self, outcome: str) -> list[CaseResult]:
        return [case for case in self.cases if case.outcome == outcome]
