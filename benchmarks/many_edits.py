"""Edits, compiles, checks and traces one cell two hundred times, and shows what that uses up."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

import psutil
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from tabulate import tabulate
from tqdm.auto import trange

import gpulab
from gpulab.course.rungs import RUNGS
from gpulab.lessons import workloads

EDITS, EVERY = 200, 40


def main() -> None:
    shell, process, rows = InteractiveShell.instance(), psutil.Process(), []
    shell.run_line_magic("load_ext", "gpulab")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["GPULAB_CACHE"] = cache
        for edit in trange(1, EDITS + 1, mininterval=10):
            source = f"{RUNGS['halo'].source}constexpr int kEdit = {edit};"
            with capture_output():
                shell.run_cell(f"%%cuda halo\n{source}").raise_error()
            gpulab.check(shell.user_ns["halo"], workloads.HALF_RGB).require()
            gpulab.trace(shell.user_ns["halo"], workloads.HALF_RGB._sample())
            if edit % EVERY == 0:
                stored = sum(path.stat().st_size for path in Path(cache).iterdir())
                rows.append(
                    [edit, process.memory_info().rss >> 20, process.num_fds(), stored >> 20]
                )
    print(tabulate(rows, ["edits", "memory, MB", "open files", "cache, MB"]))


if __name__ == "__main__":
    main()
