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

_CANVAS_COLUMNS = ("Student", "ID", "SIS User ID", "SIS Login ID", "Section")
_NBGRADER_COLUMNS = (
    "assignment",
    "duedate",
    "timestamp",
    "student_id",
    "last_name",
    "first_name",
    "email",
    "raw_score",
    "late_submission_penalty",
    "score",
    "max_score",
)


def open_gradebook() -> Gradebook:
    if not Path(COURSE_CONFIG).exists():
        raise ValueError(f"there is no {COURSE_CONFIG} here: run this in the course folder")
    toolchain.put_on_path("alembic")  # nbgrader runs it to start a gradebook.
    app = NbGraderApp()
    app.load_config_file()
    course = CourseDirectory(config=app.config)
    return Gradebook(course.db_url, course.course_id)


def enrol(students: Iterable[Student], gradebook: Gradebook) -> None:
    """Adds students, and updates those that are there. An empty cell erases nothing."""
    for student in students:
        details = {
            "first_name": student.first_name,
            "last_name": student.last_name,
            "email": student.email,
            "lms_user_id": student.canvas_id,
        }
        given = {name: value for name, value in details.items() if value}
        gradebook.update_or_create_student(student.login, **given)


def write_canvas(gradebook: Gradebook, path: Path) -> int:
    """Writes the grades as Canvas imports them, and returns the number of students.

    A cell is empty where there is no grade.
    """
    assignments = gradebook.assignments
    # A roster and a server may differ in letter case, which gives one student several accounts.
    accounts_by_login = collections.defaultdict(list)
    for account in gradebook.students:
        accounts_by_login[account.id.lower()].append(account)

    rows = [
        [*_CANVAS_COLUMNS, *(assignment.name for assignment in assignments)],
        ["Points Possible", "", "", "", "", *(assignment.max_score for assignment in assignments)],
    ]
    for login, accounts in sorted(accounts_by_login.items()):
        student = next((account for account in accounts if account.last_name), accounts[0])
        name = ", ".join(filter(None, [student.last_name, student.first_name])) or login
        scores = [_best_score(gradebook, assignment, accounts) for assignment in assignments]
        rows.append([name, student.lms_user_id, "", login, "", *scores])
    _write_csv(path, rows)
    return len(accounts_by_login)


class GradesCsv(ExportPlugin):  # type: ignore[misc]
    """`nbgrader export`, with the same columns. nbgrader's own writes names without quoting."""

    def export(self, gradebook: Gradebook) -> None:
        rows = [
            _grade_row(gradebook, assignment, student)
            for assignment in gradebook.assignments
            for student in gradebook.students
            if _is_chosen(assignment.name, self.assignment) and _is_chosen(student.id, self.student)
        ]
        _write_csv(Path(self.to or "grades.csv"), [_NBGRADER_COLUMNS, *rows])


def _is_chosen(name: str, choices: Sequence[object]) -> bool:
    """With no choices, everything is."""
    return not choices or name in map(str, choices)


def _grade_row(gradebook: Gradebook, assignment: Any, student: Any) -> list[object]:
    """A value for each of _NBGRADER_COLUMNS."""
    submission = _submission(gradebook, assignment, student)
    return [
        assignment.name,
        assignment.duedate,
        submission.timestamp if submission else None,
        student.id,
        student.last_name,
        student.first_name,
        student.email,
        submission.score if submission else 0.0,
        submission.late_submission_penalty if submission else 0.0,
        _score(submission) if submission else 0.0,
        assignment.max_score,
    ]


def _best_score(gradebook: Gradebook, assignment: Any, accounts: Sequence[Any]) -> float | None:
    scores = [_score(_submission(gradebook, assignment, account)) for account in accounts]
    return max((score for score in scores if score is not None), default=None)


def _submission(gradebook: Gradebook, assignment: Any, student: Any) -> Any:
    try:
        return gradebook.find_submission(assignment.name, student.id)
    except MissingEntry:
        return None


def _score(submission: Any) -> float | None:
    """The score less any penalty. None while a part is ungraded, which nbgrader counts as zero."""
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
