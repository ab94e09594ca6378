"""What one run on one problem found. A recording is this, saved."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from gpulab.lessons.problem import Problem
from gpulab.measure.harness import Entrant, Operator, Settings, function_for, settings_for
from gpulab.measure.machine import Machine
from gpulab.measure.timing import METHODS, Timing
from gpulab.runtime.module import Function, program_of

EAGER, COMPILED = "PyTorch eager", "torch.compile"
PEERS = (EAGER, COMPILED)


@dataclass(frozen=True)
class Trial:
    """One thing to time: a host function with its settings, an operator, or else a peer."""

    name: str
    function: Function | None
    settings: Settings
    method: str
    operator: Operator | None = None
    fingerprint: str = ""  # The operator's, for the problem at hand.

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise ValueError(f"timing must be one of {METHODS}, not {self.method!r}")

    @classmethod
    def of_entrant(cls, name: str, entrant: Entrant, problem: Problem, given: Settings) -> Trial:
        if isinstance(entrant, Operator):
            return cls(name, None, {}, timing_method(given), entrant, entrant.fingerprint(problem))
        function = function_for(entrant, problem)
        return cls(name, function, settings_for(function, problem, given), timing_method(given))

    @classmethod
    def of_peers(cls, given: Settings) -> list[Trial]:
        return [cls(name, None, {}, timing_method(given)) for name in PEERS]

    @property
    def identity(self) -> dict[str, Any]:
        """All that decides the time, beside the problem. A kernel's name is not part of it."""
        if self.operator:
            return {"operator": self.fingerprint, "timing": self.method}
        if self.function is None:
            return {"peer": self.name, "timing": self.method}
        program = program_of(self.function)
        return {
            "source": program.source.fingerprint,
            "flags": list(program.flags),
            "function": self.function.__name__,
            "settings": dict(self.settings),
            "timing": self.method,
        }


def timing_method(settings: Settings) -> str:
    return str(settings.get("timing", "cold"))


def key_of(identity: dict[str, Any]) -> str:
    return json.dumps(identity, sort_keys=True)


@dataclass(frozen=True)
class Result:
    name: str
    identity: dict[str, Any]
    timing: Timing | None = None
    correct: bool | None = None
    largest_difference: float | None = None  # None also where it is not finite.
    note: str = ""  # Why there is no time.


@dataclass(frozen=True)
class Run:
    machine: Machine
    results: tuple[Result, ...]

    def find(self, trial: Trial) -> Result | None:
        identity = trial.identity
        return next((each for each in self.results if each.identity == identity), None)
