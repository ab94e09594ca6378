"""`gpulab grade`, `gpulab roster` and `gpulab export`."""

from __future__ import annotations

import argparse
import importlib.util
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from tabulate import tabulate

from gpulab.classroom import gradescope
from gpulab.classroom.assignment import find_rubric
from gpulab.classroom.grader import grade_files
from gpulab.classroom.report import Report
from gpulab.classroom.roster import read_roster
from gpulab.tables import figure


def grade(options: argparse.Namespace) -> int:
    rubric, origin = find_rubric(options.assignment)
    if options.time and not rubric.timed:
        raise ValueError(f"the rubric in {origin} has no [timed] problem")
    print(f"Rubric: {origin}", file=sys.stderr)
    reports = grade_files(options.files, rubric, jobs=options.jobs, timed=options.time)
    if options.json:
        results = [report._as_gradescope() for report in reports]
        by_file = dict(zip(map(str, options.files), results, strict=True))
        print(json.dumps(results[0] if len(results) == 1 else by_file, indent=1))
    else:
        print(reports[0] if len(reports) == 1 else _class_table(options.files, reports))
    return 0


def _class_table(paths: Sequence[Path], reports: Sequence[Report]) -> str:
    """The fastest come first, if any were timed."""
    pairs = sorted(zip(paths, reports, strict=True), key=lambda pair: pair[1].microseconds or 1e18)
    rows = [
        {
            "file": str(path),
            "score": f"{report.score:g} of {report.max_score:g}",
            "lost": "; ".join(mark.name for mark in report.tests if mark.output),
        }
        | ({"µs": figure(report.microseconds), "": report.remark} if report.remark else {})
        for path, report in pairs
    ]
    return tabulate(rows, "keys", disable_numparse=True)


def roster(options: argparse.Namespace) -> int:
    students = read_roster(options.file)
    require_nbgrader()
    from gpulab.classroom import exports

    with exports.open_gradebook() as gradebook:
        exports.enrol(students, gradebook)
    rows = [vars(each) for each in students]
    print(
        tabulate(rows, "keys", disable_numparse=True), f"{len(rows)} students enrolled.", sep="\n"
    )
    return 0


def export_canvas(options: argparse.Namespace) -> int:
    require_nbgrader()
    from gpulab.classroom import exports

    with exports.open_gradebook() as gradebook:
        print(f"Wrote {exports.write_canvas(gradebook, options.to)} students to {options.to}.")
    return 0


def export_gradescope(options: argparse.Namespace) -> int:
    rubric, origin = find_rubric(options.assignment)
    path = options.to or Path(f"{origin.stem}-autograder.zip")
    gradescope.write_autograder(rubric, path)
    print(f"Wrote {path}, worth {rubric.points:g} points, with the rubric in {origin}.")
    return 0


def require_nbgrader() -> None:
    if not importlib.util.find_spec("nbgrader"):
        raise RuntimeError("this needs nbgrader: run `pip install nbgrader`")
