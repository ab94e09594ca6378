"""How long a lesson's kernel takes to rebuild, or to load from the cache, on the default device.

Loads from the cache are timed in a new process, as after a restart of the notebook's kernel.
"""

from __future__ import annotations

import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import torch
from tabulate import tabulate

import gpulab
from gpulab.course.rungs import RUNGS


def compile_each() -> tuple[str, list[float]]:
    device = gpulab.default_device()
    gpulab.compile("void start() {}")  # Builds the emulator's runtime, or starts CUDA.
    seconds = []
    for rung in RUNGS.values():
        start = time.perf_counter()
        gpulab.compile(rung.source)
        seconds.append(time.perf_counter() - start)
    return torch.cuda.get_device_name() if device.type == "cuda" else "emulator", seconds


def in_new_process() -> tuple[str, list[float]]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(compile_each).result()


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as cache:
        os.environ["GPULAB_CACHE"] = cache
        for step in ("rebuild", "cached"):
            target, seconds = in_new_process()
            rows.append([target, step, statistics.median(seconds), max(seconds)])
    print(tabulate(rows, ["back end", "", "median (s)", "slowest (s)"], floatfmt=".3f"))


if __name__ == "__main__":
    main()
