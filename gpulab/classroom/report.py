"""A submission's marks, for a person and for Gradescope."""

from __future__ import annotations

import math
import textwrap
from dataclasses import dataclass
from typing import Any

from gpulab.tables import PlainText, figure


@dataclass(frozen=True)
class Mark:
    name: str
    score: float
    max_score: float
    output: str  # What is wrong. Empty if nothing is.


@dataclass(frozen=True, repr=False)
class Report(PlainText):
    tests: tuple[Mark, ...]
    microseconds: float | None = None
    remark: str = ""  # On which GPU it was timed, or why it was not.

    @property
    def score(self) -> float:
        return math.fsum(mark.score for mark in self.tests)

    @property
    def max_score(self) -> float:
        return math.fsum(mark.max_score for mark in self.tests)

    def __str__(self) -> str:
        lines = [f"Score: {self.score:g} of {self.max_score:g}"]
        previous_output = ""
        for mark in self.tests:
            sign = "✗" if mark.output else "✓"
            lines.append(f"{sign} {mark.name}: {mark.score:g} of {mark.max_score:g}")
            if mark.output:
                feedback = "As above." if mark.output == previous_output else mark.output
                lines.append(textwrap.indent(feedback, "    "))
            previous_output = mark.output
        if self.microseconds is None:
            lines.append(self.remark)
        else:
            lines.append(f"Time: {figure(self.microseconds)} µs. {self.remark}")
        return "\n".join(lines).strip()

    def _as_gradescope(self) -> dict[str, Any]:
        tests = [
            vars(mark) | {"status": "failed" if mark.output else "passed", "output_format": "text"}
            for mark in self.tests
        ]
        results: dict[str, Any] = {"score": self.score, "tests": tests}
        if self.remark:
            results |= {"output": self.remark, "output_format": "text"}
        if self.microseconds is not None:
            results["leaderboard"] = [{"name": "µs", "value": self.microseconds, "order": "asc"}]
        return results
