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

from tqdm import tqdm

from gpulab.checking import harness
from gpulab.classroom.assignment import find_rubric
from gpulab.classroom.report import Mark, Report
from gpulab.classroom.rubric import Rubric
from gpulab.classroom.submission import Submission, Unreadable
from gpulab.classroom.supervisor import run_worker
from gpulab.problems.problem import Problem
from gpulab.runtime import cache
from gpulab.runtime.module import Module, program_of
from gpulab.runtime.source import Source, digest, folder_digest

_MOST_FEEDBACK = 4000  # Characters, for each criterion.


def grade(
    answer: Module | str | Path, rubric: str | Problem, problem: Problem | None = None
) -> Report:
    """Marks a compiled module, or a .cu file or notebook, in a process of its own.

    `rubric` is a rubric's text, an assignment's name, or a file that holds a rubric. `problem` is
    for a rubric that names no `kind`. A problem alone gives a point for values, and one for
    having no findings.
    """
    if problem is not None:
        harness.require_problem(problem)
    if isinstance(rubric, Problem):
        return _grade_without_rubric(answer, rubric)
    if "\n" in str(rubric):
        chosen = Rubric.parse(rubric, problem)
    else:
        chosen, _ = find_rubric(str(rubric), problem)
    if isinstance(answer, str | Path):
        return grade_files([Path(answer)], chosen)[0]
    return grade_submission(_submission_of(answer), chosen)


def _submission_of(module: Module) -> Submission:
    program = program_of(module)
    return Submission(program.source.text, program.flags)


def _grade_without_rubric(answer: Module | str | Path, problem: Problem) -> Report:
    """The host function's own parameter names say what it is passed, as they do for `check`."""
    name = problem._definition.name
    if isinstance(answer, str | Path):
        try:
            submission = Submission.read(Path(answer), name)
        except Unreadable as error:
            return zero(Rubric.plain(problem, name, []), str(error))
    else:
        submission, name = _submission_of(answer), harness.function_for(answer, problem).__name__
    definitions = Source.read(submission.source, Path.cwd()).definitions
    declared = next((found.parameters for found in definitions if found.name == name), ())
    offered = harness.names_offered(problem)
    passed = [parameter for parameter, _default in declared if parameter in offered]
    return grade_submission(submission, Rubric.plain(problem, name, passed))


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
    is_cached = rubric.own_problem is None  # Nothing says whether a reference has been edited.
    if is_cached and (saved := cache.find(name)):
        return _report(rubric, json.loads(saved.read_bytes()))

    outcome = run_worker(submission, rubric, cancel or threading.Event())
    complaints = [step["shortcoming"] for step in outcome.steps if "shortcoming" in step]
    is_complete = len(complaints) == len(rubric.criteria)  # A time limit deserves a second try.
    if is_cached and is_complete:
        cache.keep_text(name, json.dumps(complaints))
    reason = outcome.steps[-1].get("stopped", outcome.ending) if outcome.steps else outcome.ending
    return _report(rubric, complaints + [reason] * len(rubric.criteria))


def zero(rubric: Rubric, reason: str) -> Report:
    return _report(rubric, [reason] * len(rubric.criteria))


def _report(rubric: Rubric, complaints: Sequence[str | None]) -> Report:
    marks = []
    for criterion, complaint in zip(rubric.criteria, complaints, strict=False):
        score, feedback = (0, complaint[:_MOST_FEEDBACK]) if complaint else (criterion.points, "")
        marks.append(Mark(criterion.name, score, criterion.points, feedback))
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
