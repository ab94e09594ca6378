"""How long a source takes to rebuild, or to load from the cache, on the default device.

    python benchmarks/build_times.py [lessons | extension]

Loads from the cache are timed in a new process, as after a restart of the notebook's kernel. CPU
time includes the compiler's, and holds on a busy machine too.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import torch
from tabulate import tabulate

import gpulab
from gpulab.course.rungs import RUNGS

EXTENSION = Path(__file__).with_name("build_times_extension.cu").read_text(encoding="utf-8")
# For each kind, a source that is built first, and those that are timed.
SOURCES = {
    "lessons": ("void start() {}", [rung.source for rung in RUNGS.values()]),
    "extension": (EXTENSION, [EXTENSION.replace("256", f"{32 * warps}") for warps in range(1, 6)]),
}


class Seconds(NamedTuple):
    wall: float
    cpu: float


def cpu_seconds() -> float:
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def time_compile(source: str) -> Seconds:
    wall, cpu = time.perf_counter(), cpu_seconds()
    gpulab.compile(source)
    return Seconds(time.perf_counter() - wall, cpu_seconds() - cpu)


def compile_all(kind: str) -> tuple[str, list[Seconds]]:
    first, timed = SOURCES[kind]
    gpulab.compile(first)  # Builds the emulator's runtime and its precompiled headers.
    is_on_gpu = gpulab.default_device().type == "cuda"
    target = torch.cuda.get_device_name() if is_on_gpu else "emulator"
    return target, [time_compile(source) for source in timed]


def in_new_process(kind: str) -> tuple[str, list[Seconds]]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(compile_all, kind).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", nargs="?", choices=SOURCES, default="lessons")
    kind = parser.parse_args().kind
    rows = []
    with tempfile.TemporaryDirectory() as cache:
        os.environ["GPULAB_CACHE"] = cache
        for step in ("rebuild", "cached"):
            target, times = in_new_process(kind)
            wall, cpu = zip(*times, strict=True)
            rows.append(
                [target, step, statistics.median(wall), max(wall), statistics.median(cpu), max(cpu)]
            )
    headers = ["back end", "", "median (s)", "slowest (s)", "median CPU (s)", "most CPU (s)"]
    print(tabulate(rows, headers, floatfmt=".3f"))


if __name__ == "__main__":
    main()
