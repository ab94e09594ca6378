"""Times the grading of a generated class: `gpulab grade` on all files, then nbgrader's autograde.

Needs `pip install nbgrader`. It starts from an empty cache, and no two submissions are alike.
"""

from __future__ import annotations

import argparse
import collections
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nbformat

from gpulab.classroom.submission import code_cells, is_cuda

_STORE = "y[index] = sum / (window * window);"
# Of every ten students, these six edit the solution so, and four hand it in as it is.
_MISTAKES = [
    ("plane[row * width", "plane[row * height"),
    ("if (index >= count) return;", ""),
    (_STORE, "y[index] = sum / window;"),
    (_STORE, "y[index] = sum"),
    (_STORE, "while (count) {}"),
    ("avg_pool_kernel<<<", "exit(0); avg_pool_kernel<<<"),
]


def hand_in(students: int) -> list[Path]:
    (solution,) = filter(is_cuda, code_cells(Path("source/avg-pool/avg-pool.ipynb")))
    paths = []
    for number in range(students):
        mistake = _MISTAKES[number % 10] if number % 10 < len(_MISTAKES) else ("", "")
        folder = shutil.copytree("release", Path("submitted", f"student{number:03}"))
        paths.append(folder / "avg-pool" / "avg-pool.ipynb")
        notebook = nbformat.read(paths[-1], as_version=4)
        (answer,) = (cell for cell in notebook.cells if is_cuda(cell.source))
        answer.source = f"{solution.replace(*mistake, 1)}\nconstexpr int kStudent = {number};"
        nbformat.write(notebook, paths[-1])
    return paths


def timed(*command: str | Path) -> tuple[float, str]:
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-m", *command], text=True)
    return time.perf_counter() - start, output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=120)
    students = parser.parse_args().students
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["GPULAB_CACHE"] = f"{folder}/cache"
        timed("gpulab", "init", "--instructor", ".")
        timed("nbgrader", "generate_assignment", "avg-pool", "--quiet")
        marking, output = timed("gpulab", "grade", "avg-pool", "--json", *hand_in(students))
        booking, _ = timed("nbgrader", "autograde", "avg-pool", "--quiet")
    scores = collections.Counter(each["score"] for each in json.loads(output).values())
    print(f"Students by score: {dict(sorted(scores.items()))}")
    print(f"On {os.cpu_count()} cores: gpulab grade {marking:.0f} s, autograde {booking:.0f} s.")


if __name__ == "__main__":
    main()
