"""JupyterLab's Validate button and `nbgrader validate`, outside any course folder."""

import io
from pathlib import Path

import nbformat
import pytest
from nbgrader.nbgraderformat import MetadataValidator
from nbgrader.validator import Validator
from traitlets.config import Config

from gpulab.classroom.assignment import STUDENT_VERSIONS

NOTEBOOKS = Path(__file__).parents[3] / "notebooks"


@pytest.fixture
def validate(tmp_path, monkeypatch, activated):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")

    def what_it_says(notebook):
        nbformat.write(notebook, tmp_path / "notebook.ipynb")
        validator = Validator(config=Config(Execute={"timeout": 300}))  # For a busy machine.
        validator.stream = io.StringIO()
        validator.validate_and_print(str(tmp_path / "notebook.ipynb"))
        return validator.stream.getvalue()

    return what_it_says


def tags(cell):
    return cell.metadata.get("tags", ())


def test_each_verdict_is_a_test_cell():
    for path in NOTEBOOKS.glob("[0-9]*.ipynb"):
        notebook = nbformat.read(path, as_version=4)
        MetadataValidator().validate_nb(notebook)
        for cell in notebook.cells:
            points = cell.metadata.get("nbgrader", {}).get("points")
            assert points == (1 if "verdict" in tags(cell) else None), path.name


def test_a_lesson_succeeds_only_when_all_is_solved(validate, exercises):
    notebook = nbformat.read(NOTEBOOKS / "03_grid_stride_loops.ipynb", as_version=4)
    notebook.cells = [cell for cell in notebook.cells if {"starter", "verdict"} & set(tags(cell))]
    first, _, second, _ = notebook.cells
    imports = "from gpulab.notebook import verdict\n%load_ext gpulab"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(imports))

    first.source = exercises["03.1"].solution
    said = validate(notebook)
    assert "VALIDATION FAILED ON 1 CELL" in said
    assert "Not solved yet" in said
    assert "sector_count(first=0, step=2) gives 4" in said

    second.source = exercises["03.2"].solution
    assert validate(notebook).startswith("Success!")


@pytest.mark.parametrize("progress", ["untouched", "partly right", "solved"])
def test_an_assignment_succeeds_only_with_full_marks(validate, progress):
    def answer_in(notebook):
        return next(cell for cell in notebook.cells if cell.source.startswith("%%cuda answer"))

    notebook = nbformat.read(STUDENT_VERSIONS / "blur.ipynb", as_version=4)
    solution = answer_in(nbformat.read(NOTEBOOKS / "assignments/blur.ipynb", as_version=4)).source
    if progress == "solved":
        answer_in(notebook).source = solution
    elif progress == "partly right":  # It has bank conflicts.
        answer_in(notebook).source = solution.replace("kSide + 2 * kReach + 2;", "64;")

    said = validate(notebook)
    assert said.startswith("Success!" if progress == "solved" else "VALIDATION FAILED ON 1 CELL")
