"""What an assignment asks for and what each part is worth."""

from __future__ import annotations

import math
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch

from gpulab.checking import harness, scale
from gpulab.classroom import rubric_format
from gpulab.classroom.rubric_format import CriterionTable, Fields, Limits
from gpulab.emulator.tracing.counters import NAMES
from gpulab.problems.cases import cases_for
from gpulab.problems.convolution import Conv
from gpulab.problems.invert import Invert
from gpulab.problems.planes import Blur, Centre, TallMax
from gpulab.problems.pooling import AvgPool, MaxPool
from gpulab.problems.problem import Problem

_HIDDEN = re.compile(r"^[^\n]*BEGIN HIDDEN TESTS.*?END HIDDEN TESTS[^\n]*\n?", re.M | re.S)
_HIDDEN_MARKER = re.compile(r"#+ *(?:BEGIN|END)[ _]+HIDDEN.*", re.I)
_KINDS = {kind.__name__: kind for kind in (Invert, MaxPool, AvgPool, Conv, TallMax, Blur, Centre)}
_BUDGETED = [name for name in NAMES if not name.endswith("efficiency")]

_PLAIN_RUBRIC = """
format = 1
function = "{function}"

[[criterion]]
name = "Right values"
points = 1

[[criterion]]
name = "No races, overruns or other findings"
points = 1
no_findings = true
"""


@dataclass(frozen=True)
class Case:
    problem: Problem
    is_hidden: bool = False
    is_written: bool = True  # In the rubric. Otherwise it is one of the problem's awkward cases.


@dataclass(frozen=True)
class Criterion:
    """Its points are earned if every case gives the right values and meets all that it asks."""

    name: str
    points: float
    cases: tuple[Case, ...]
    no_findings: bool
    tensor_cores: bool
    at_most: Mapping[str, float]  # Counters, for each 32 outputs.


@dataclass(frozen=True)
class Rubric:
    text: str
    function: str
    parameters: tuple[str, ...]
    criteria: tuple[Criterion, ...]
    limits: Limits
    timed: Problem | None
    own_problem: Problem | None  # One that was given beside the text, in place of a `kind`.

    @property
    def points(self) -> float:
        return math.fsum(criterion.points for criterion in self.criteria)

    @classmethod
    def parse(cls, text: str, own_problem: Problem | None = None) -> Rubric:
        try:
            return _parse(text, own_problem)
        except (ValueError, TypeError) as error:
            raise ValueError(f"the rubric cannot be used: {error}") from None

    @classmethod
    def plain(cls, problem: Problem, function: str, parameters: Sequence[str]) -> Rubric:
        """A point for right values on the problem's awkward cases, and one for no findings."""
        call = f"{function}({', '.join(parameters)})"
        return cls.parse(_PLAIN_RUBRIC.format(function=call), problem)


def _parse(text: str, own_problem: Problem | None) -> Rubric:
    table = rubric_format.read(text)
    call = re.fullmatch(r"\s*(\w+)\s*\(([\w\s,]*)\)\s*", table.function)
    if not call:
        raise ValueError(f'function must look like "name(x, y, count)", not {table.function!r}')
    function, parameter_list = call.groups()
    parameters = tuple(re.findall(r"\w+", parameter_list))
    if not table.criterion:
        raise ValueError("it has no [[criterion]]")

    public = tomllib.loads(_HIDDEN.sub("", text)).get("criterion", ())
    public_cases = [case for criterion in public for case in criterion.get("cases", ())]

    def cases_of(criterion: CriterionTable) -> list[Case]:
        if criterion.cases is not None:
            return [
                Case(
                    _problem(table.problem | fields, own_problem),
                    is_hidden=fields not in public_cases,
                )
                for fields in criterion.cases
            ]
        if own_problem is None:
            return []
        awkward = cases_for(_problem(table.problem, own_problem), parameters)
        return [Case(case, is_written=False) for case in awkward if scale.can_be_emulated(case)]

    criteria = tuple(_criterion(criterion, cases_of(criterion)) for criterion in table.criterion)
    offered = harness.names_offered(criteria[0].cases[0].problem)
    if unknown := [name for name in parameters if name not in offered]:
        raise ValueError(f"the problem has no {unknown[0]} to pass, only {', '.join(offered)}")
    timed = None if table.timed is None else _problem(table.problem | table.timed, own_problem)
    return Rubric(text, function, parameters, criteria, table.limits, timed, own_problem)


def refuse_stray_markers(text: str) -> None:
    """Raises ValueError if cases that were meant to be hidden would reach the students.

    Only handing out refuses such a rubric. One that is already out must still be graded by.
    """
    if stray := _HIDDEN_MARKER.search(_HIDDEN.sub("", text)):
        raise ValueError(
            f"{stray[0].strip()!r} hides nothing: hidden cases stand between the lines "
            "### BEGIN HIDDEN TESTS and ### END HIDDEN TESTS"
        )


def _criterion(table: CriterionTable, cases: Sequence[Case]) -> Criterion:
    name = str(table.name)
    if unknown := [counter for counter in table.at_most if counter not in _BUDGETED]:
        known = ", ".join(sorted(_BUDGETED))
        raise ValueError(
            f"at_most of {name!r} has the key {unknown[0]!r}, which is none of {known}"
        )
    if not cases:
        raise ValueError(f"{name!r} has no cases")
    if table.at_most and table.cases is None:
        raise ValueError(f"{name!r} has a budget, so it must list the cases that this is for")
    for case in cases:
        if not scale.can_be_emulated(case.problem):
            raise ValueError(f"{case.problem} is too large to trace")
    return Criterion(
        name, table.points, tuple(cases), table.no_findings, table.tensor_cores, table.at_most
    )


def _problem(fields: Fields, own_problem: Problem | None) -> Problem:
    """The problem of the fields' `kind`, or `own_problem` with the fields changed."""
    fields = dict(fields)
    kind = fields.pop("kind", None)
    for name, value in fields.items():
        if isinstance(value, str) and value.lower() in ("true", "false"):
            fields[name] = value.lower() == "true"  # Python would take any text for true.
    if "dtype" in fields:
        fields["dtype"] = _dtype_named(fields["dtype"])
    if own_problem is not None:
        if kind is not None:
            raise ValueError(f"it has kind = {kind!r}, and was given a problem too")
        return own_problem.but(**fields)
    if not isinstance(kind, str) or kind not in _KINDS:
        raise ValueError(
            f"the problem's kind must be one of {', '.join(_KINDS)}, not {kind!r}; a problem of "
            "your own goes to grade(answer, rubric, problem)"
        )
    return _KINDS[kind](**fields)


def _dtype_named(name: object) -> torch.dtype:
    dtype = getattr(torch, str(name), None)
    if not isinstance(dtype, torch.dtype):
        raise ValueError(f'dtype must be a name such as "float32" or "float16", not {name!r}')
    return dtype
