"""The lessons as they are saved. nbval runs them, with the additions in the top conftest.py."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from gpulab.course.rungs import RUNGS

FOLDER = Path(__file__).parent.parent / "notebooks"
PATHS = sorted(FOLDER.glob("[0-9]*.ipynb"))
each_notebook = pytest.mark.parametrize("path", PATHS, ids=[path.stem for path in PATHS])


def read(path):
    return nbformat.read(path, as_version=4)


def tagged(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", ())]


@pytest.mark.gpu
def test_nvidias_tools_say_what_lesson_06_quotes(tmp_path, activated):
    cells = [cell.source for cell in read(FOLDER / "06_hunting_a_race.ipynb").cells]
    kernel = next(each for each in cells if each.startswith("%%cuda suspect"))
    text = next(each for each in cells if "hunt.py" in each)
    (tmp_path / "suspect.cu").write_text(kernel.partition("\n")[2])
    (tmp_path / "hunt.py").write_text(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1])
    sanitizer, profile = (
        subprocess.run(
            command.split(), cwd=tmp_path, capture_output=True, text=True, check=False
        ).stdout
        for command in re.findall(r"```sh\n(.*)\n```", text)
    )
    print(sanitizer, profile)
    for words in ("Race reported between Write access", "kernel.cu:17"):
        assert words in sanitizer
        assert words in text
    for words in ("Memory Throughput", "Compute (SM) Throughput", "Achieved Occupancy"):
        assert words in profile
        assert words in text


def test_what_the_lessons_read_on_a_gpu_needs_no_msgspec():
    """An offline machine with PyTorch, matplotlib and Jupyter can then run them."""
    code = """
import sys
sys.modules["msgspec"] = None
from gpulab import lessons, notebook
from gpulab.course import profiles
print(lessons.constants_for("H200").gpu, profiles.load("invert")[0].gpu, notebook.progress())
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout.startswith("NVIDIA H200 NVIDIA H"), result.stderr


def test_each_kernel_cell_is_its_file():
    shown_in = {}
    for path in PATHS:
        for cell in read(path).cells:
            first_line, _, text = cell.source.partition("\n")
            name = first_line.removeprefix("%%cuda ")
            if name in RUNGS:
                assert text == RUNGS[name].source.rstrip(), f"{path.name}: run `make cells`"
                shown_in.setdefault(name, int(path.name[:2]))
    assert shown_in == {name: rung.lesson for name, rung in RUNGS.items()}


@each_notebook
def test_reads_without_a_kernel(path):
    notebook = read(path)
    assert "widgets" not in notebook.metadata
    assert "widget-view" not in path.read_text()
    assert path.stat().st_size < 500_000
    for cell in notebook.cells:
        if cell.cell_type == "code":
            assert cell.execution_count, "run `make outputs`"
            if re.search(r"^(gpulab\.explore|show_images|draw_\w+)\(", cell.source, re.MULTILINE):
                assert "image/png" in cell.outputs[-1].data


def links_in(cells):
    return re.findall(r"\]\(([^):#]+)[#)]", "".join(cell.source for cell in cells))


def test_the_index_lists_each_lesson_and_each_links_to_the_next():
    names = [path.name for path in PATHS]
    assert set(names) <= set(links_in(read(FOLDER / "index.ipynb").cells))
    for path, following in zip(PATHS, [*names[1:], "index.ipynb"], strict=True):
        assert links_in(read(path).cells[-1:])[-1] == following
    for path in FOLDER.glob("*.ipynb"):
        text_cells = [cell for cell in read(path).cells if cell.cell_type == "markdown"]
        assert all((FOLDER / link).exists() for link in links_in(text_cells)), path


def test_the_index_and_the_last_lesson_that_an_assignment_needs_link_to_it():
    assignments = list(FOLDER.glob("../assignments/*.ipynb"))
    assert assignments
    for assignment in assignments:
        needs = re.search(r"\*\*You need\*\* [^.]*(\d\d)\.", read(assignment).cells[0].source)
        (lesson,) = FOLDER.glob(f"{needs[1]}_*.ipynb")
        link = f"../assignments/{assignment.name}"
        assert link in links_in(read(lesson).cells[-1:])
        assert link in links_in(read(FOLDER / "index.ipynb").cells)


@each_notebook
def test_has_the_parts_of_a_lesson(path):
    notebook = read(path)
    for words in ("After this lesson you can", "**You need**", "**It takes**"):
        assert words in notebook.cells[0].source
    assert any("**Predict" in cell.source for cell in notebook.cells)
    solutions = tagged(notebook, "solution")
    assert len(solutions) in (2, 3)
    assert all(cell.source.count("<details>") == 2 for cell in solutions)
