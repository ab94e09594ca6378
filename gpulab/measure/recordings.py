"""Runs saved under data/measurements/<gpu>/, one file for each problem. See docs/measuring.md."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpulab.lessons.folders import DATA, own_course
from gpulab.lessons.problem import Problem
from gpulab.measure.machine import Machine
from gpulab.measure.results import Result, Run, Trial, key_of
from gpulab.measure.timing import Timing
from gpulab.runtime.source import digest

FORMAT = 1
FOLDER = DATA / "measurements"


class RecordingError(ValueError):
    """A recording cannot be read."""


class NewerFormat(RecordingError):
    """It was written by a later gpulab, and must not be overwritten."""


def folder_for(gpu: str, root: Path) -> Path:
    return root / re.sub(r"[^a-z0-9]+", "-", gpu.lower()).strip("-")


def roots() -> list[Path]:
    """A course folder's own come first. After an upgrade, the package's serve its newer kernels."""
    course = own_course()
    return [course / "data" / "measurements", FOLDER] if course else [FOLDER]


def default_folders() -> list[Path]:
    return [fullest_folder(root) for root in roots()]


def fullest_folder(root: Path) -> Path:
    """The GPU with the most recordings. One figure never mixes GPUs."""
    folders = sorted(path for path in root.glob("*") if path.is_dir())
    return max(folders, key=lambda folder: len(list(folder.glob("*.json"))), default=root)


def best_run(problem: Problem, trials: Sequence[Trial]) -> Run | None:
    """The one recorded run that has the most of these trials."""
    runs = filter(None, (load_run(problem, folder) for folder in default_folders()))
    return max(runs, key=lambda run: sum(bool(run.find(each)) for each in trials), default=None)


def path_for(problem: Problem, folder: Path) -> Path:
    shape = "x".join(map(str, problem.shape))
    return folder / f"{problem.operation}-{shape}-{digest([key_of(problem._as_json())])[:8]}.json"


def load_run(problem: Problem, folder: Path) -> Run | None:
    path = path_for(problem, folder)
    content = read(path)
    if content is None:
        return None
    try:
        results = tuple(
            Result(**each | {"timing": each["timing"] and Timing(**each["timing"])})
            for each in content["results"]
        )
        return Run(Machine(**content["machine"]), results)
    except (KeyError, TypeError) as error:
        raise damaged(path, error) from None


def save_run(problem: Problem, run: Run, folder: Path) -> None:
    results = [dataclasses.asdict(each) for each in run.results]
    write(path_for(problem, folder), run.machine, results, problem=problem._as_json())


def read(path: Path) -> dict[str, Any] | None:
    if not path.exists():
        return None
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        is_newer = content["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, error) from None
    if is_newer:
        raise NewerFormat(
            f"{path} has format {content['format']}, and this gpulab reads up to {FORMAT}: "
            "upgrade gpulab"
        )
    return content


def write(path: Path, machine: Machine, results: list[dict[str, Any]], **subject: Any) -> None:
    """One result a line, for readable diffs. The file appears whole or not at all."""
    head = {"format": FORMAT, **subject, "machine": dataclasses.asdict(machine)}
    lines = [f' "{name}": {json.dumps(value)},' for name, value in head.items()]
    rows = ",\n".join(f"  {json.dumps(each, allow_nan=False)}" for each in results)
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".unfinished")
    unfinished.write_text("\n".join(["{", *lines, ' "results": [', rows, " ]", "}\n"]), "utf-8")
    unfinished.replace(path)


def damaged(path: Path, error: Exception) -> RecordingError:
    return RecordingError(
        f"the recording {path} is damaged ({type(error).__name__}: {error}): delete it, and "
        "restore it with git or `gpulab init`, or run `gpulab record` on a GPU"
    )
