"""Brings the recordings of this machine's GPU up to date."""

from __future__ import annotations

import collections
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch
from tqdm import tqdm

from gpulab.lessons import sweeps
from gpulab.lessons.problem import Problem
from gpulab.lessons.rungs import compile_rungs
from gpulab.lessons.sweep import Sweep
from gpulab.measure import journey, journey_log, live, recordings, resources
from gpulab.measure.bench import distinct_trials, lineup
from gpulab.measure.harness import Entrant, Operator
from gpulab.measure.journey import Network
from gpulab.measure.machine import this_machine
from gpulab.measure.results import Result, Trial
from gpulab.runtime import gpu
from gpulab.runtime.module import Module, program_of

Plan = dict[Problem, list[Trial]]
Loaded = TypeVar("Loaded")


@dataclass(frozen=True)
class Guests:
    """What the lessons measure beside their own kernels. It comes from gpulab.ops, a layer up."""

    operators: Sequence[Operator]
    networks: Sequence[Network]


def plan(modules: dict[str, Module], operators: Sequence[Operator] = ()) -> Plan:
    """Every trial that some notebook shows, at any position of its sliders."""
    wanted: list[tuple[Sweep, Sequence[Entrant]]] = [
        *((sweep, [modules[name] for name in names]) for sweep, names in sweeps._RECORDED),
        *((sweep, operators) for sweep in sweeps._RECORDED_WITH_OPS),
    ]
    entries: dict[Problem, list[Trial | Result]] = collections.defaultdict(list)
    for sweep, entrants in wanted:
        for position in sweep._positions():
            problem, settings = sweep._at(position)
            entries[problem] += lineup(entrants, problem, settings)
    return {problem: distinct_trials(each) for problem, each in entries.items()}


def stale_problems(wanted: Plan, folder: Path) -> Plan:
    """A problem is measured again as a whole, so that its kernels and peers share one run."""

    def is_current(problem: Problem) -> bool:
        run = _unless_damaged(lambda: recordings.load_run(problem, folder))
        return run is not None and all(map(run.find, wanted[problem]))

    return {problem: trials for problem, trials in wanted.items() if not is_current(problem)}


def has_current_resources(modules: dict[str, Module], folder: Path) -> bool:
    recorded = _unless_damaged(lambda: resources.load(folder)[1]) or {}
    return all(resources.key(program_of(each)) in recorded for each in modules.values())


def has_current_journeys(networks: Sequence[Network], folder: Path) -> bool:
    log = _unless_damaged(lambda: journey_log.load(folder))
    return log is not None and all(map(log.find, journey.every_route(networks)))


def _unless_damaged(load: Callable[[], Loaded]) -> Loaded | None:
    try:
        return load()
    except recordings.NewerFormat:
        raise
    except recordings.RecordingError:
        return None


def list_stale(root: Path, guests: Guests) -> list[str]:
    """For this machine's GPU, or with none for the GPU whose recordings the lessons show."""
    if gpu.why_unusable():
        folder = recordings.fullest_folder(root)
    else:
        folder = recordings.folder_for(torch.cuda.get_device_name(), root)
    modules = compile_rungs()
    stale = [str(problem) for problem in stale_problems(plan(modules, guests.operators), folder)]
    stale += ["the compiler's reports"] * (not has_current_resources(modules, folder))
    return stale + ["the network's journeys"] * (not has_current_journeys(guests.networks, folder))


def record(root: Path, guests: Guests, *, everything: bool = False) -> tuple[Path, int]:
    """Saves each problem as soon as it is measured, so a stopped run goes on where it was."""
    folder = recordings.folder_for(torch.cuda.get_device_name(), root)
    modules = compile_rungs()
    wanted = plan(modules, guests.operators)
    stale = stale_problems(wanted, folder)
    if everything or not has_current_resources(modules, folder):
        programs = [program_of(each) for each in modules.values()]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            usages = pool.map(
                resources.compile_for_report, programs, [gpu.architecture()] * len(programs)
            )
            resources.save(dict(zip(programs, usages, strict=True)), this_machine(), folder)
    work = wanted if everything else stale
    for problem, trials in tqdm(work.items(), "recording", unit="problem", disable=not work):
        recordings.save_run(problem, live.measure(problem, trials, progress=False), folder)
    if everything or not has_current_journeys(guests.networks, folder):
        journey_log.save(journey_log.measure(journey.every_route(guests.networks)), folder)
    return folder, len(work)
