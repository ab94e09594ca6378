"""Keeps the committed notebooks in step with the package.

`cells` copies each kernel's file into the `%%cuda` cells of that name.
It also derives the students' versions of the assignments from their sources.
`outputs` runs the notebooks as on a laptop, and saves what they show.
"""

from __future__ import annotations

import argparse
import os
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from gpulab.classroom.assignment import STUDENT_VERSIONS
from gpulab.classroom.nbgrader_steps import student_version
from gpulab.course.rungs import RUNGS
from gpulab.notebook.sliding import CAPTION_CLASS, WIDGET_VIEW

FOLDER = Path(__file__).parent.parent / "notebooks"


def copy_kernels(notebook: nbformat.NotebookNode) -> None:
    for cell in notebook.cells:
        for name, rung in RUNGS.items():
            if cell.source.startswith(f"%%cuda {name}\n"):
                cell.source = f"%%cuda {name}\n{rung.source.rstrip()}"


def refresh_outputs(notebook: nbformat.NotebookNode) -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # The committed figures are the recorded ones.
    os.environ["TQDM_DISABLE"] = "1"
    NotebookClient(
        notebook,
        resources={"metadata": {"path": FOLDER}},
        record_timing=False,
        store_widget_state=False,  # It breaks GitHub's view.
        coalesce_streams=True,
    ).execute()
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not _needs_a_kernel(output)]


def _needs_a_kernel(output: nbformat.NotebookNode) -> bool:
    """Sliders and their caption. The picture is an output of its own, and stays."""
    data = output.get("data", {})
    return WIDGET_VIEW in data or CAPTION_CLASS in data.get("text/html", "")


def write_student_versions() -> None:
    for path in sorted((FOLDER / "assignments").glob("*.ipynb")):
        notebook = student_version(nbformat.read(path, as_version=4))
        nbformat.write(notebook, STUDENT_VERSIONS / path.name)


def main() -> None:
    steps = {"cells": copy_kernels, "outputs": refresh_outputs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=steps)
    parser.add_argument("paths", nargs="*", type=Path, default=sorted(FOLDER.glob("*.ipynb")))
    options = parser.parse_args()
    for path in options.paths:
        notebook = nbformat.read(path, as_version=4)
        steps[options.step](notebook)
        nbformat.write(notebook, path)
        print(path.name)
    if options.step == "cells":
        write_student_versions()


if __name__ == "__main__":
    main()
