"""Runs saved under data/measurements/<gpu>/, one file for each problem. See docs/measuring.md."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_origin, get_type_hints

from gpulab.folders import DATA, own_course
from gpulab.measure.machine import Machine
from gpulab.measure.trials import Run, Trial, key_of
from gpulab.problems.problem import Problem
from gpulab.runtime.source import digest

FORMAT = 1
FOLDER = DATA / "measurements"

LESSONS_GPU = "nvidia-h200"  # The one that the lessons' text describes.

Content = TypeVar("Content")


class RecordingError(ValueError):
    """A recording cannot be read."""


class NewerFormat(RecordingError):
    """It was written by a later gpulab, and must not be overwritten."""


@dataclass(frozen=True)
class Header:
    """What every format begins with."""

    format: int


def folder_for(gpu: str, root: Path) -> Path:
    return root / "-".join(_words(gpu))


def roots() -> list[Path]:
    """A course folder's own come first. After an upgrade, the package's serve its newer kernels."""
    course = own_course()
    return [course / "data" / "measurements", FOLDER] if course else [FOLDER]


def folders_of(gpu: str | None = None) -> list[Path]:
    """Where to look for the recordings of a GPU such as "H100", or of the usual one."""
    if gpu is None:
        return [usual_folder(root) for root in roots()]
    folders = [folder for root in roots() for folder in _subfolders(root)]
    names = {folder.name for folder in folders}
    matching = names_matching(gpu, names)
    if len(matching) != 1:
        known = ", ".join(matching or sorted(names))
        amount = "several GPUs" if matching else "no GPU"
        raise ValueError(f"gpu={gpu!r} names {amount} with recordings. There are: {known}")
    return [folder for folder in folders if folder.name in matching]


def has_gpu(gpu: str) -> bool:
    names = {folder.name for root in roots() for folder in _subfolders(root)}
    return bool(names_matching(gpu, names))


def names_matching(gpu: str, names: Collection[str]) -> list[str]:
    """Of full names such as "nvidia-h200", those that have every word of `gpu`."""
    if not isinstance(gpu, str):
        raise TypeError(f'gpu must be a name such as "H100", not {gpu!r}')
    wanted = set(_words(gpu))
    matching = [name for name in sorted(names) if wanted and wanted <= set(_words(name))]
    # A whole name settles it, though it be part of another.
    return [name for name in matching if _words(name) == _words(gpu)] or matching


def usual_folder(root: Path) -> Path:
    """The GPU with the most recordings. Among equals, the user's own and then the lessons'."""

    def preference(folder: Path) -> tuple[int, bool, bool]:
        is_own = not (FOLDER / folder.name).is_dir()
        return len(list(folder.glob("*.json"))), is_own, folder.name == LESSONS_GPU

    return max(_subfolders(root), key=preference, default=root)


def with_earlier(folders: Sequence[Path]) -> list[Path]:
    """GPUs' folders, and then those inside them, which keep the runs of earlier releases.

    A learner's copy of a lesson holds its kernels as they were, and those keep their times.
    """
    return [*folders, *(release for folder in folders for release in _subfolders(folder))]


def _subfolders(root: Path) -> list[Path]:
    return sorted(path for path in root.glob("[!.]*") if path.is_dir())


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", name.lower())


def best_run(problem: Problem, trials: Sequence[Trial], gpu: str | None = None) -> Run | None:
    """The one recorded run that has the most of these trials. One figure never mixes GPUs."""
    current = folders_of(gpu)
    runs = {folder: run for folder in with_earlier(current) if (run := load_run(problem, folder))}
    if not runs:
        return None

    def found_in(folder: Path) -> tuple[int, int]:
        """Kernels count before operators, for which an earlier release has its own."""
        found = [trial for trial in trials if runs[folder].find(trial)]
        return sum("operator" not in trial.identity for trial in found), len(found)

    best = max(runs, key=found_in)
    return runs[best] if best in current else _with_its_operators(runs[best], trials, best.name)


def _with_its_operators(run: Run, trials: Sequence[Trial], release: str) -> Run:
    """Lets a release's operators stand for today's, since only they share its kernels' run."""
    todays = {trial.name: trial for trial in trials if "operator" in trial.identity}
    results = []
    for result in run.results:
        trial = todays.get(result.name)
        if trial and not run.find(trial) and result.identity.get("timing") == trial.method:
            note = f"as it was in gpulab {release}"
            result = dataclasses.replace(result, identity=trial.identity, note=note)
        results.append(result)
    return Run(run.machine, tuple(results))


def path_for(problem: Problem, folder: Path) -> Path:
    key = problem._recording_key()
    if key is None:
        raise ValueError(f"only the ready-made problems are recorded, and {problem} is none")
    shape = "x".join(map(str, key["shape"]))
    return folder / f"{key['operation']}-{shape}-{digest([key_of(key)])[:8]}.json"


def load_run(problem: Problem, folder: Path) -> Run | None:
    return read(path_for(problem, folder), Run) if problem._recording_key() else None


def save_run(problem: Problem, run: Run, folder: Path) -> None:
    write(path_for(problem, folder), run.machine, run.results, problem=problem._recording_key())


def read(path: Path, content_type: type[Content]) -> Content | None:
    """The file as that dataclass, with every field's type checked. None if there is no file."""
    import msgspec  # With a GPU the lessons read no recording, and so do without it.

    def convert(fields: dict[str, Any]) -> Content:
        return msgspec.convert(fields, content_type)

    return read_versioned(path, convert, FORMAT, kind="recording", command="gpulab record")


def flat_record(content_type: type[Content], fields: object) -> Content:
    """Makes a dataclass of plain values from a JSON object. Raises ValueError."""
    values = {}
    for name, hint in get_type_hints(content_type).items():
        if not isinstance(fields, dict) or name not in fields:
            raise ValueError(f"missing required field `{name}`")
        values[name] = fields[name]
        expected, found = get_origin(hint) or hint, type(values[name])
        if found is not expected and (expected, found) != (float, int):
            raise ValueError(f"expected `{expected.__name__}`, got `{found.__name__}` at `{name}`")
    return content_type(**values)


def read_versioned(
    path: Path,
    convert: Callable[[dict[str, Any]], Content],
    newest_format: int,
    *,
    kind: str,
    command: str,
) -> Content | None:
    """Converts a JSON file's fields, unless its format is too new. None if there is no file."""
    if not path.exists():
        return None
    try:
        fields = json.loads(path.read_text(encoding="utf-8-sig"))
        found_format = flat_record(Header, fields).format
        if found_format <= newest_format:
            return convert(fields)
    except (ValueError, RecursionError) as error:
        raise RecordingError(
            f"the {kind} {path} is damaged ({error}): delete it, and restore it with git or "
            f"`gpulab init`, or run `{command}` on a GPU"
        ) from None
    raise NewerFormat(
        f"{path} has format {found_format}, and this gpulab reads up to {newest_format}: "
        "upgrade gpulab"
    )


def write(path: Path, machine: Machine, results: Sequence[Any], **subject: Any) -> None:
    """Each result is a dataclass, and gets a line, for readable diffs."""
    head = {"format": FORMAT, **subject, "machine": dataclasses.asdict(machine)}
    lines = [f' "{name}": {json.dumps(value)},' for name, value in head.items()]
    rows = [json.dumps(dataclasses.asdict(result), allow_nan=False) for result in results]
    body = ",\n".join(f"  {row}" for row in rows)
    write_whole(path, "\n".join(["{", *lines, ' "results": [', body, " ]", "}\n"]))


def write_whole(path: Path, text: str) -> None:
    """The file appears whole, or stays as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".unfinished")
    unfinished.write_text(text, "utf-8")
    unfinished.replace(path)
