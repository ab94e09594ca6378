"""Reads a class list, as Canvas exports it or a spreadsheet saves it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# For each field the headings that mean it, the best first. Case, spaces and dashes do not count.
_HEADINGS = {
    "login": ("sisloginid", "loginid", "login", "username", "netid", "studentid", "id"),
    "name": ("student", "name", "studentname", "fullname"),
    "first_name": ("firstname", "givenname"),
    "last_name": ("lastname", "surname", "familyname"),
    "email": ("email", "emailaddress"),
}
_NOT_STUDENTS = ("points possible", "student, test", "test student")  # Rows that Canvas adds.

Row = dict[str, str]  # The cells of one line, by heading.


@dataclass(frozen=True)
class Student:
    login: str
    first_name: str
    last_name: str
    email: str
    canvas_id: str


def read_roster(path: Path) -> list[Student]:
    """The students in a CSV file. Raises ValueError, with the line that is wrong."""
    students: dict[str, Student] = {}
    for line, row in _rows(path):
        is_empty = not any(_cell(row, field) for field in _HEADINGS)
        if is_empty or _cell(row, "name").lower() in _NOT_STUDENTS:
            continue
        if not students and _is_canvas_preamble(row):
            continue
        student = _student_in(row)
        login = student.login
        if mistake := _mistake_in(login):
            raise ValueError(f"{path}, line {line}: {mistake}")
        if students.setdefault(login, student) != student:
            raise ValueError(f"{path}, line {line}: another student has the login {login!r}")
    if not students:
        raise ValueError(f"{path} lists no students")
    return list(students.values())


def _is_canvas_preamble(row: Row) -> bool:
    """Whether a row is like "Points Possible", in any language: it has no ID and no login."""
    return row.get("id") == row.get("sisloginid") == ""


def _mistake_in(login: str) -> str | None:
    if not login:
        return "there is no login; give one, or take the line out"
    if re.fullmatch(r"\d+\.0|[\d.,]+e\+\d+", login):
        return f"the login {login!r} was saved as a number; format its column as text"
    if not re.fullmatch(r"\w[\w.@ '-]*", login):
        return f"{login!r} is not a login name"
    return None


def _student_in(row: Row) -> Student:
    whole_name = _cell(row, "name")
    if "," in whole_name:
        last, _, first = whole_name.partition(",")
    else:
        first, _, last = whole_name.rpartition(" ")
    canvas_id = row.get("id", "") if "sisloginid" in row else ""
    return Student(
        login=_cell(row, "login").lower(),  # As JupyterHub does.
        first_name=_cell(row, "first_name") or first.strip(),
        last_name=_cell(row, "last_name") or last.strip(),
        email=_cell(row, "email"),
        canvas_id=canvas_id.removesuffix(".0"),  # pandas saves a column with gaps as floats.
    )


def _cell(row: Row, field: str) -> str:
    """The cell under the best heading for a field, or "" if the file has none."""
    return next((row[heading] for heading in _HEADINGS[field] if heading in row), "")


def _rows(path: Path) -> Iterator[tuple[int, Row]]:
    """The rows under the first line that has a heading for logins, with their line numbers."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f'{path} is not UTF-8 text: save it as "CSV UTF-8"') from None
    for separator in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for cells in reader:
            headings = [re.sub(r"[\W_]", "", cell).lower() for cell in cells]
            if not any(heading in headings for heading in _HEADINGS["login"]):
                continue
            for cells in reader:
                values = [cell.strip() for cell in cells]
                if any(values[len(headings) :]):
                    raise ValueError(
                        f"{path}, line {reader.line_num}: there are more cells than headings; "
                        f'put quotes around a name that has a "{separator}"'
                    )
                values += [""] * len(headings)  # A short line ends in empty cells.
                yield reader.line_num, dict(zip(headings, values, strict=False))
            return
    raise ValueError(f'{path} has no column of logins: head it "login" or "SIS Login ID"')
