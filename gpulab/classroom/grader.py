"""`grade`: from a submission and a rubric to a report, for one student or a class."""

from __future__ import annotations

import dataclasses
import json
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from gpulab.classroom.assignment import find_rubric
from gpulab.classroom.report import Mark, Report
from gpulab.classroom.rubric import Rubric
from gpulab.classroom.submission import Submission, Unreadable
from gpulab.classroom.supervisor import run_worker
from gpulab.runtime import cache
from gpulab.runtime.module import Module, program_of
from gpulab.runtime.source import digest, folder_digest

_MOST_FEEDBACK = 4000  # Characters, for each criterion.


def grade(answer: Module | str | Path, rubric: str) -> Report:
    """Marks a compiled module, or a .cu file or notebook, in a process of its own.

    `rubric` is a rubric's text, an assignment's name, or a file that holds a rubric.
    """
    chosen = Rubric.parse(rubric) if "\n" in str(rubric) else find_rubric(str(rubric))[0]
    if isinstance(answer, str | Path):
        return grade_files([Path(answer)], chosen)[0]
    program = program_of(answer)
    return grade_submission(Submission(program.source.text, program.flags), chosen)


def grade_files(
    paths: Sequence[Path], rubric: Rubric, *, jobs: int | None = None, timed: bool = False
) -> list[Report]:
    if missing := [path for path in paths if not path.exists()]:
        raise FileNotFoundError(f"there is no file {missing[0]}")
    cancel, one_on_the_gpu = threading.Event(), threading.Lock()

    def grade_file(path: Path) -> Report:
        try:
            submission = Submission.read(path, rubric.function)
        except Unreadable as error:
            return zero(rubric, str(error))
        report = grade_submission(submission, rubric, cancel)
        with one_on_the_gpu:
            return _with_time(report, submission, rubric, cancel) if timed else report

    with ThreadPoolExecutor(jobs or min(os.cpu_count() or 1, 8)) as pool:
        reports = pool.map(grade_file, paths)
        try:
            return list(tqdm(reports, "grading", len(paths), unit="file", disable=len(paths) < 2))
        finally:
            cancel.set()
            pool.shutdown(cancel_futures=True)


def grade_submission(
    submission: Submission, rubric: Rubric, cancel: threading.Event | None = None
) -> Report:
    """Marks are kept in the cache, which is how a run that was stopped resumes."""
    grader = folder_digest(Path(__file__).parent.parent, ("*.py", "*.h", "*.cpp"))
    name = f"{digest([repr(submission), rubric.text, grader])}.marks"
    if saved := cache.find(name):
        return _report(rubric, json.loads(saved.read_bytes()))

    outcome = run_worker(submission, rubric, cancel or threading.Event())
    complaints = [step["shortcoming"] for step in outcome.steps if "shortcoming" in step]
    if len(complaints) == len(rubric.criteria):  # A time limit, say, deserves a second try.
        with cache.workshop(name) as folder:
            (folder / name).write_text(json.dumps(complaints), encoding="utf-8")
            cache.keep(name, folder / name)
    reason = outcome.steps[-1].get("stopped", outcome.ending) if outcome.steps else outcome.ending
    return _report(rubric, complaints + [reason] * len(rubric.criteria))


def zero(rubric: Rubric, reason: str) -> Report:
    return _report(rubric, [reason] * len(rubric.criteria))


def _report(rubric: Rubric, complaints: Sequence[str | None]) -> Report:
    marks = (
        Mark(each.name, 0 if words else each.points, each.points, (words or "")[:_MOST_FEEDBACK])
        for each, words in zip(rubric.criteria, complaints, strict=False)
    )
    return Report(tuple(marks))


def _with_time(
    report: Report, submission: Submission, rubric: Rubric, cancel: threading.Event
) -> Report:
    if report.score < report.max_score:
        return dataclasses.replace(report, remark="Only an answer with full marks is timed.")
    outcome = run_worker(submission, rubric, cancel, on_gpu=True)
    step: dict[str, Any] = outcome.steps[0] if outcome.steps else {"stopped": outcome.ending}
    remark = f"Not timed. {step['stopped']}" if "stopped" in step else f"Timed on {step['gpu']}."
    return dataclasses.replace(report, microseconds=step.get("microseconds"), remark=remark)
