"""What an assignment asks for and what each part is worth. docs/teaching.md has the format."""

from __future__ import annotations

import math
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from gpulab import lessons
from gpulab.classroom import problems
from gpulab.emulator.counters import NAMES
from gpulab.lessons.problem import Problem
from gpulab.measure.trace import is_traceable

FORMAT = 1

_HIDDEN = re.compile(r"^[^\n]*BEGIN HIDDEN TESTS.*?END HIDDEN TESTS[^\n]*\n?", re.M | re.S)
_PROBLEMS: dict[str, type[Problem]] = {
    each.__name__: each
    for each in (
        *(lessons.Invert, lessons.MaxPool, lessons.AvgPool, lessons.Conv),
        *(problems.TallMax, problems.Blur, problems.Centre),
    )
}
_BUDGETED = [name for name in NAMES if not name.endswith("efficiency")]


@dataclass(frozen=True)
class Case:
    problem: Problem
    is_hidden: bool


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
class Limits:
    seconds: float = 120
    megabytes: float = 2048
    output_megabytes: float = 32


@dataclass(frozen=True)
class Rubric:
    text: str
    function: str
    parameters: tuple[str, ...]
    criteria: tuple[Criterion, ...]
    limits: Limits
    timed: Problem | None

    @property
    def points(self) -> float:
        return math.fsum(each.points for each in self.criteria)

    @classmethod
    def parse(cls, text: str) -> Rubric:
        try:
            return _parse(text)
        except (ValueError, TypeError) as error:
            raise ValueError(f"the rubric cannot be used: {error}") from None


def _parse(text: str) -> Rubric:
    table, public = tomllib.loads(text), tomllib.loads(_HIDDEN.sub("", text))
    if table.get("format") != FORMAT:
        raise ValueError(
            f"it has format = {table.get('format')!r}, and this gpulab reads format = {FORMAT}"
        )
    _require_keys("it", table, {"format", "function", "problem", "criterion"}, {"limits", "timed"})
    call = re.fullmatch(r"\s*(\w+)\s*\(([\w\s,]*)\)\s*", table["function"])
    if not call:
        raise ValueError(f'function must look like "name(x, y, count)", not {table["function"]!r}')
    shown = [case for each in public.get("criterion", ()) for case in each.get("cases", ())]
    criteria = tuple(_criterion(each, table["problem"], shown) for each in table["criterion"])
    if not criteria:
        raise ValueError("it has no [[criterion]]")

    parameters = tuple(re.findall(r"\w+", call[2]))
    problem = criteria[0].cases[0].problem
    offered = [*problem.inputs(), "y", *problem._sizes()]
    if unknown := [name for name in parameters if name not in offered]:
        raise ValueError(f"the problem has no {unknown[0]} to pass, only {', '.join(offered)}")
    limits = table.get("limits", {})
    _require_keys("[limits]", limits, set(), vars(Limits()))
    for name, value in limits.items():
        _require_amount(name, value)
    timed = _problem(table["problem"] | table["timed"]) if "timed" in table else None
    return Rubric(text, call[1], parameters, criteria, Limits(**limits), timed)


def _criterion(table: dict[str, Any], common: dict[str, Any], shown: list[Any]) -> Criterion:
    switches = ("no_findings", "tensor_cores")
    _require_keys("a [[criterion]]", table, {"name", "points", "cases"}, {*switches, "at_most"})
    name, budgets = str(table["name"]), table.get("at_most", {})
    _require_keys(f"at_most of {name!r}", budgets, set(), _BUDGETED)
    for key, value in (budgets | {"points": table["points"]}).items():
        _require_amount(f"{key} of {name!r}", value)
    if not all(isinstance(table.get(each, False), bool) for each in switches):
        raise ValueError(f"{' and '.join(switches)} of {name!r} must be true or false")
    cases = tuple(Case(_problem(common | each), each not in shown) for each in table["cases"])
    if not cases:
        raise ValueError(f"{name!r} has no cases")
    if large := [each.problem for each in cases if not is_traceable(each.problem)]:
        raise ValueError(f"{large[0]} is too large to trace")
    no_findings, tensor_cores = (table.get(each, False) for each in switches)
    return Criterion(name, table["points"], cases, no_findings, tensor_cores, budgets)


def _problem(fields: dict[str, Any]) -> Problem:
    kind, dtype = fields.pop("kind", None), fields.pop("dtype", "float32")
    if kind not in _PROBLEMS:
        raise ValueError(f"the problem's kind must be one of {', '.join(_PROBLEMS)}, not {kind!r}")
    return _PROBLEMS[kind](dtype=getattr(torch, dtype, dtype), **fields)


def _require_keys(where: str, table: object, needed: set[str], optional: Collection[str]) -> None:
    if not isinstance(table, dict):
        raise ValueError(f"{where} must be a table, not {table!r}")
    if unknown := [key for key in table if key not in {*needed, *optional}]:
        known = ", ".join(sorted({*needed, *optional}))
        raise ValueError(f"{where} has the key {unknown[0]!r}, which is none of {known}")
    if missing := sorted(needed - table.keys()):
        raise ValueError(f"{where} lacks {missing[0]}")


def _require_amount(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise ValueError(f"{name} must be a number of at least 0, not {value!r}")
