"""An assignment is one notebook, which holds its text, its rubric and its solution."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from gpulab.classroom.rubric import Rubric
from gpulab.classroom.submission import code_cells
from gpulab.problems.problem import Problem

STUDENT_VERSIONS = Path(__file__).parent / "assignments"
COURSE_CONFIG = "nbgrader_config.py"

_RUBRIC = re.compile(r'^RUBRIC = r?"""(.*?)"""', re.M | re.S)
_SOLUTION = re.compile(r"^([ \t]*)// *BEGIN SOLUTION\b(.*?)// *END SOLUTION\b[^\n]*", re.M | re.S)
_STARTER = re.compile(r"^[ \t]*/\* STARTER\n(.*?)\n[ \t]*STARTER \*/", re.M | re.S)


def find_rubric(assignment: str, own_problem: Problem | None = None) -> tuple[Rubric, Path]:
    """From a notebook or TOML file, from this course folder's source, or as gpulab ships it."""
    path = Path(assignment)
    if not (path.suffix.lower() in (".ipynb", ".toml") or path.is_file()):
        notebooks = sorted(STUDENT_VERSIONS.glob("*.ipynb"))
        known = {each.stem: each for each in notebooks}
        if Path(COURSE_CONFIG).exists():
            known |= {each.parent.name.lower(): each for each in Path("source").glob("*/*.ipynb")}
        if assignment.lower() not in known:
            raise ValueError(f"there is no assignment {assignment!r}; there are {', '.join(known)}")
        path = known[assignment.lower()]
    if path.suffix.lower() == ".ipynb":
        text = rubric_in(code_cells(path))
    else:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    if text is None:
        raise ValueError(f'{path} has no cell with RUBRIC = """..."""')
    return Rubric.parse(text, own_problem), path


def rubric_in(cells: Iterable[str]) -> str | None:
    return next((found[1] for cell in cells if (found := _RUBRIC.search(cell))), None)


def without_solutions(source: str) -> str:
    """Each solution gives way to the starter inside it, or else to a line that asks for code."""

    def starter(solution: re.Match[str]) -> str:
        given = _STARTER.search(solution[2])
        return given[1] if given else f"{solution[1]}// YOUR CODE HERE"

    cleared = _SOLUTION.sub(starter, source)
    if stray := re.search(r".*(?:(?:BEGIN|END)[ _]+SOLUTION|STARTER \*/).*", cleared, re.I):
        raise ValueError(
            f"{stray[0].strip()!r} has no partner, so a solution could reach the students: "
            "write // BEGIN SOLUTION and // END SOLUTION around it"
        )
    return cleared
