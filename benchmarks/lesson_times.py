"""How long each lesson runs from an empty cache, and its slowest slider takes to redraw."""

from __future__ import annotations

import os
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from tabulate import tabulate
from tqdm.auto import tqdm

FOLDER = Path(__file__).parent.parent / "notebooks"

# A move counts until the new picture is handed to the widget.
MOVE_EVERY_SLIDER = """
import time
from gpulab.notebook.sliding import SlidingPicture

waits = []
for picture in [each for each in Out.values() if isinstance(each, SlidingPicture)]:
    picture._image.observe(lambda _: waits.append(time.perf_counter() - start), "value")
    for slider in picture.sliders.values():
        options = getattr(slider, "options", None)
        for value in [value for _, value in options] if options else [slider.min, slider.max]:
            start = time.perf_counter()
            slider.value = value
round(1e3 * max(waits))
"""


def measure(path: Path) -> tuple[str, float, int]:
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(MOVE_EVERY_SLIDER))
    moments = [time.perf_counter()]
    with tempfile.TemporaryDirectory() as cache:
        os.environ["GPULAB_CACHE"] = cache
        NotebookClient(
            notebook,
            resources={"metadata": {"path": FOLDER}},
            on_cell_start=lambda **_: moments.append(time.perf_counter()),
        ).execute()
    slowest = int(notebook.cells[-1].outputs[-1].data["text/plain"])
    return path.stem, moments[-1] - moments[0], slowest


def main() -> None:
    rows = [measure(path) for path in tqdm(sorted(FOLDER.glob("[0-9]*.ipynb")), leave=False)]
    print(tabulate(rows, ["lesson", "run (s)", "slowest redraw (ms)"], floatfmt=".0f"))


if __name__ == "__main__":
    main()
