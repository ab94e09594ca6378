"""The lessons on a 4 GB card that also draws a desktop."""

import os
from pathlib import Path

import pytest
import torch

nbformat = pytest.importorskip("nbformat")
nbclient = pytest.importorskip("nbclient")

FOLDER = Path(__file__).parent.parent / "notebooks"
PATHS = sorted(FOLDER.glob("[0-9]*.ipynb"))

CAP_THE_MEMORY = """
import torch
torch.cuda.set_per_process_memory_fraction(3.2 * 2**30 / torch.cuda.mem_get_info()[1])
"""

# The largest value of each slider needs the most memory.
MOVE_SLIDERS_TO_THE_END = """
from gpulab.notebook.sliding import SlidingPicture

for picture in [each for each in Out.values() if isinstance(each, SlidingPicture)]:
    for slider in picture.sliders.values():
        if hasattr(slider, "options"):
            slider.index = len(slider.options) - 1
            assert "out of date" not in picture._remarks.value, picture._remarks.value
"""


@pytest.mark.gpu
@pytest.mark.parametrize("path", PATHS, ids=[path.stem for path in PATHS])
def test_a_lesson_runs_in_3_2_gib(path):
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(CAP_THE_MEMORY))
    notebook.cells.append(nbformat.v4.new_code_cell(MOVE_SLIDERS_TO_THE_END))
    client = nbclient.NotebookClient(
        notebook, timeout=600, store_widget_state=False, resources={"metadata": {"path": FOLDER}}
    )
    try:
        client.execute()
    finally:
        # For reading the prose beside live figures.
        if folder := os.environ.get("GPULAB_KEEP_LESSONS"):
            nbformat.write(notebook, Path(folder, path.name))

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    text = "".join(
        each.get("text") or each.get("data", {}).get("text/plain", "") for each in outputs
    )
    if "hopper" in path.stem and torch.cuda.get_device_capability() != (9, 0):
        assert "WRONG" not in text  # Its times are the recorded ones.
        return
    assert "Measured live" in text
    for words in ("Recorded on", "WRONG", "There is no time", "not run (", "does not work here"):
        assert words not in text
