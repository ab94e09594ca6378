"""What goes into nbgrader's gradebook from a roster, and what comes out as CSV."""

from __future__ import annotations

import collections
import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from nbgrader.api import Gradebook, MissingEntry
from nbgrader.apps import NbGraderApp
from nbgrader.coursedir import CourseDirectory
from nbgrader.plugins import ExportPlugin

from gpulab.classroom.assignment import COURSE_CONFIG
from gpulab.classroom.roster import Student
from gpulab.runtime import toolchain


def open_gradebook() -> Gradebook:
    if not Path(COURSE_CONFIG).exists():
        raise ValueError(f"there is no {COURSE_CONFIG} here: run this in the course folder")
    toolchain.put_on_path("alembic")  # nbgrader runs it to start a gradebook.
    app = NbGraderApp()
    app.load_config_file()
    course = CourseDirectory(config=app.config)
    return Gradebook(course.db_url, course.course_id)


def enrol(students: Iterable[Student], gradebook: Gradebook) -> None:
    """Adds and updates. It removes nobody, and an empty cell erases nothing."""
    for student in students:
        fields = vars(student) | {"lms_user_id": student.canvas_id}
        known = ("first_name", "last_name", "email", "lms_user_id")
        details = {name: fields[name] for name in known if fields[name]}
        gradebook.update_or_create_student(student.login, **details)


def write_canvas(gradebook: Gradebook, path: Path) -> int:
    """Returns the number of students. A cell is empty where there is no grade."""
    assignments = gradebook.assignments
    accounts = collections.defaultdict(list)  # A roster and a server may differ in letter case.
    for student in gradebook.students:
        accounts[student.id.lower()].append(student)
    rows = [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", *(a.name for a in assignments)],
        ["Points Possible", "", "", "", "", *(each.max_score for each in assignments)],
    ]
    for login, aliases in sorted(accounts.items()):
        student = max(aliases, key=lambda each: bool(each.last_name))
        name = ", ".join(filter(None, [student.last_name, student.first_name])) or login
        rows.append([name, student.lms_user_id, "", login, ""])
        for assignment in assignments:
            scores = (_score(_submission(gradebook, assignment, each)) for each in aliases)
            rows[-1].append(max((each for each in scores if each is not None), default=None))
    _write_csv(path, rows)
    return len(accounts)


class GradesCsv(ExportPlugin):  # type: ignore[misc]
    """`nbgrader export`, with the same columns. nbgrader's own writes names without quoting."""

    def export(self, gradebook: Gradebook) -> None:
        personal = ("last_name", "first_name", "email")
        rows: list[list[Any]] = [
            [
                *("assignment", "duedate", "timestamp", "student_id", *personal),
                *("raw_score", "late_submission_penalty", "score", "max_score"),
            ]
        ]
        for assignment in gradebook.assignments:
            for student in gradebook.students:
                wanted = ((self.assignment, assignment.name), (self.student, student.id))
                if any(chosen and name not in map(str, chosen) for chosen, name in wanted):
                    continue
                work = _submission(gradebook, assignment, student)
                marks = (work.score, work.late_submission_penalty, _score(work)) if work else None
                rows.append(
                    [
                        *(assignment.name, assignment.duedate, work and work.timestamp, student.id),
                        *(getattr(student, name) for name in personal),
                        *(marks or (0.0, 0.0, 0.0)),
                        assignment.max_score,
                    ]
                )
        _write_csv(Path(self.to or "grades.csv"), rows)


def _submission(gradebook: Gradebook, assignment: Any, student: Any) -> Any:
    try:
        return gradebook.find_submission(assignment.name, student.id)
    except MissingEntry:
        return None


def _score(submission: Any) -> float | None:
    """None while any part is ungraded, which nbgrader would count as zero."""
    if submission is None:
        return None
    grades = [grade for notebook in submission.notebooks for grade in notebook.grades]
    if any(grade.auto_score is None and grade.manual_score is None for grade in grades):
        return None
    return float(max(0, submission.score - submission.late_submission_penalty))


def _write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    def as_text(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    # Excel needs the byte-order mark to show accents.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(map(as_text, row) for row in rows)
