"""Brings the recordings of this machine's GPU up to date."""

from __future__ import annotations

import collections
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from tqdm.auto import tqdm

from gpulab.lessons import sweeps
from gpulab.lessons.problem import Problem
from gpulab.lessons.rungs import compile_rungs
from gpulab.measure import live, recordings, resources
from gpulab.measure.bench import distinct_trials, lineup
from gpulab.measure.machine import this_machine
from gpulab.measure.results import Result, Trial
from gpulab.runtime import gpu
from gpulab.runtime.module import Module, program_of

Plan = dict[Problem, list[Trial]]


def plan(modules: dict[str, Module]) -> Plan:
    """Every trial that some notebook shows, at any position of its sliders."""
    entries: dict[Problem, list[Trial | Result]] = collections.defaultdict(list)
    for sweep, names in sweeps._RECORDED:
        for position in sweep._positions():
            problem, settings = sweep._at(position)
            entries[problem] += lineup([modules[name] for name in names], problem, settings)
    return {problem: distinct_trials(each) for problem, each in entries.items()}


def stale_problems(wanted: Plan, folder: Path) -> Plan:
    """A problem is measured again as a whole, so that its kernels and peers share one run."""

    def is_current(problem: Problem) -> bool:
        try:
            run = recordings.load_run(problem, folder)
        except recordings.NewerFormat:
            raise
        except recordings.RecordingError:
            return False
        return run is not None and all(map(run.find, wanted[problem]))

    return {problem: trials for problem, trials in wanted.items() if not is_current(problem)}


def has_current_resources(modules: dict[str, Module], folder: Path) -> bool:
    try:
        _, recorded = resources.load(folder)
    except recordings.NewerFormat:
        raise
    except recordings.RecordingError:
        return False
    return all(resources.key(program_of(each)) in recorded for each in modules.values())


def list_stale(root: Path) -> list[str]:
    """For this machine's GPU, or with none for the GPU whose recordings the lessons show."""
    if gpu.why_unusable():
        folder = recordings.fullest_folder(root)
    else:
        folder = recordings.folder_for(torch.cuda.get_device_name(), root)
    modules = compile_rungs()
    stale = [str(problem) for problem in stale_problems(plan(modules), folder)]
    return stale if has_current_resources(modules, folder) else [*stale, "the compiler's reports"]


def record(root: Path, *, everything: bool = False) -> tuple[Path, int]:
    """Saves each problem as soon as it is measured, so a stopped run goes on where it was."""
    folder = recordings.folder_for(torch.cuda.get_device_name(), root)
    modules = compile_rungs()
    wanted = plan(modules)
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
    return folder, len(work)
