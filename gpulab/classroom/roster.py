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


@dataclass(frozen=True)
class Student:
    login: str
    first_name: str
    last_name: str
    email: str
    canvas_id: str


def read_roster(path: Path) -> list[Student]:
    students: dict[str, Student] = {}
    for line, row in _rows(path):
        field = {
            name: next((row[each] for each in headings if each in row), "")
            for name, headings in _HEADINGS.items()
        }
        if field["name"].lower() in _NOT_STUDENTS or not any(field.values()):
            continue
        login = field["login"].lower()  # As JupyterHub does.
        if not re.fullmatch(r"\w[\w.@ '-]*", login):
            raise ValueError(f"{path}, line {line}: {login!r} is not a login name")
        last, comma, first = field["name"].partition(",")
        if not comma:
            first, _, last = field["name"].rpartition(" ")
        student = Student(
            login,
            field["first_name"] or first.strip(),
            field["last_name"] or last.strip(),
            field["email"],
            row.get("id", "") if "sisloginid" in row else "",
        )
        if students.setdefault(login, student) != student:
            raise ValueError(f"{path}, line {line}: another student has the login {login!r}")
    if not students:
        raise ValueError(f"{path} lists no students")
    return list(students.values())


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows under the first line that has a heading for logins, with their line numbers."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f'{path} is not UTF-8 text: save it as "CSV UTF-8"') from None
    for separator in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for cells in reader:
            headings = [re.sub(r"[\W_]", "", cell).lower() for cell in cells]
            if set(headings) & set(_HEADINGS["login"]):
                for cells in reader:
                    values = [cell.strip() for cell in cells]
                    if any(values[len(headings) :]):
                        raise ValueError(
                            f"{path}, line {reader.line_num}: there are more cells than headings; "
                            f'put quotes around a name that has a "{separator}"'
                        )
                    values += [""] * len(headings)
                    yield reader.line_num, dict(zip(headings, values, strict=False))
                return
    raise ValueError(f'{path} has no column of logins: head it "login" or "SIS Login ID"')
