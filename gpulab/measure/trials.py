"""What is timed on a problem, and what a run found. A recording is a run, saved."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gpulab.checking import candidates, harness
from gpulab.checking.candidates import Candidate, Operator
from gpulab.checking.harness import Settings
from gpulab.errors import UnsupportedInput
from gpulab.measure.machine import Machine
from gpulab.measure.timing import Timing
from gpulab.problems.problem import Problem
from gpulab.runtime.module import Function, Module, program_of

EAGER, COMPILED = "PyTorch eager", "torch.compile"
PEERS = (EAGER, COMPILED)

Identity = dict[str, Any]


@dataclass(frozen=True)
class Peer:
    """The problem's own reference: eager, or compiled in one of `torch.compile`'s modes."""

    mode: str | None = None
    further: str | None = None  # Or one of the problem's further peers, by name.


@dataclass(frozen=True)
class Trial:
    """One thing to time, with its settings and the method of timing."""

    name: str
    subject: Candidate | Peer
    settings: Settings
    method: str
    # All that decides the time, beside the problem. A kernel's name is not part of it.
    identity: Identity

    @classmethod
    def of(
        cls, name: str, candidate: Candidate, problem: Problem, given: Settings, method: str
    ) -> Trial:
        """Raises UnsupportedInput if the candidate has no version for the problem."""
        if isinstance(candidate, Operator):
            identity = {"operator": candidate.fingerprint(problem), "timing": method}
            return cls(name, candidate, {}, method, identity)
        if not isinstance(candidate, Module | Function):
            settings = {
                key: given[key] for key in candidates.defaults_of(candidate) if key in given
            }
            candidates.runnable_for(candidate, problem, settings)  # Names a stray parameter.
            # No recording can match an address, and none should: the function may do anything.
            identity = {"python": f"{id(candidate)} {settings}", "timing": method}
            return cls(name, candidate, settings, method, identity)
        function = harness.function_for(candidate, problem)
        settings, program = harness.settings_for(function, problem, given), program_of(function)
        code: Identity = {"source": program.source.fingerprint, "flags": list(program.flags)}
        if program.extension and program.extension.cpp:
            code["cpp"] = [program.extension.cpp.fingerprint, *program.extension.cpp_flags]
        call = {"function": function.__name__, "settings": settings, "timing": method}
        return cls(name, function, settings, method, code | call)

    @classmethod
    def of_peer(cls, name: str, mode: str | None, method: str) -> Trial:
        return cls(name, Peer(mode), {}, method, {"peer": name, "timing": method})

    @classmethod
    def of_further_peer(cls, name: str, method: str) -> Trial:
        return cls(name, Peer(further=name), {}, method, {"peer": name, "timing": method})


@dataclass(frozen=True)
class Result:
    name: str
    identity: Identity
    timing: Timing | None = None
    correct: bool | None = None
    largest_difference: float | None = None  # None also where it is not finite.
    note: str = ""  # Such as why there is no time.


@dataclass(frozen=True)
class Run:
    machine: Machine
    results: tuple[Result, ...]

    def find(self, trial: Trial) -> Result | None:
        return next((result for result in self.results if result.identity == trial.identity), None)


def peer_names(problem: Problem) -> tuple[str, ...]:
    """In the order of a leaderboard's last rows."""
    return (*problem._further_peers(), *PEERS)


def lineup(
    kernels: Sequence[Candidate], problem: Problem, settings: Settings
) -> list[Trial | Result]:
    """A trial for each kernel and peer, or at once a result for a kernel that cannot take part."""
    method = timing_method(settings)
    entries: list[Trial | Result] = []
    labels = candidates.labels_for(kernels, peer_names(problem))
    for name, kernel in zip(labels, kernels, strict=True):
        try:
            entries.append(Trial.of(name, kernel, problem, settings, method))
        except UnsupportedInput as refusal:
            note = str(refusal).removeprefix(f"{candidates.name_of(kernel)} ")
            entries.append(Result(name, {}, note=note))
    return [
        *entries,
        *(Trial.of_further_peer(name, method) for name in problem._further_peers()),
        Trial.of_peer(EAGER, None, method),
        Trial.of_peer(COMPILED, "default", method),
    ]


def distinct_trials(entries: Sequence[Trial | Result]) -> list[Trial]:
    trials = [entry for entry in entries if isinstance(entry, Trial)]
    return list({key_of(trial.identity): trial for trial in trials}.values())


def timing_method(settings: Settings) -> str:
    method = settings.get("timing", "cold")
    if method not in ("cold", "warm", "host"):
        raise ValueError(f'timing must be "cold", "warm" or "host", not {method!r}')
    return str(method)


def key_of(identity: Identity) -> str:
    return json.dumps(identity, sort_keys=True)
