"""The Nsight Compute reports under data/profiles/: a text file for each rung, and an index."""

from __future__ import annotations

import dataclasses
import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass

from gpulab.course.rungs import RUNGS
from gpulab.course.topics import occupancy
from gpulab.folders import DATA
from gpulab.measure import recordings
from gpulab.measure.nsight import LaunchReport
from gpulab.problems.problem import Problem
from gpulab.runtime.module import read_source

FORMAT = 1
FOLDER = DATA / "profiles"
COMMAND = "python scripts/profile_kernels.py"

# Each rung is profiled with its default settings.
PROFILED: dict[str, Problem] = {
    "invert": occupancy.NEGATIVES,
    "in_flight": occupancy.NEGATIVES,
    "median_local": occupancy.BURST,
    "median_registers": occupancy.BURST,
    "median_capped": occupancy.BURST,
}
# Asked for beside the sections.
COUNTERS = {
    "global load requests": "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    "local load requests": "l1tex__t_requests_pipe_lsu_mem_local_op_ld.sum",
    "local store requests": "l1tex__t_requests_pipe_lsu_mem_local_op_st.sum",
    "instructions": "smsp__inst_executed.sum",
}
# Why a warp waits, each in cycles for every instruction that it issues.
STALLS = {
    reason: f"smsp__average_warps_issue_stalled_{reason.replace(' ', '_')}_per_issue_active.ratio"
    for reason in ("long scoreboard", "lg throttle", "math pipe throttle", "not selected", "wait")
}


@dataclass(frozen=True)
class Index:
    format: int
    gpu: str
    nsight_compute: str
    date: str
    sources: dict[str, str]  # The fingerprint of each rung, as it was profiled.


def fingerprint_of(name: str) -> str:
    return read_source(RUNGS[name].source).fingerprint


def save(reports: Mapping[str, str], gpu: str, version: str, date: str) -> None:
    for name, text in reports.items():
        lines = [line.rstrip() for line in text.rstrip().splitlines()]
        recordings.write_whole(FOLDER / f"{name}.txt", "\n".join(lines) + "\n")
    index = Index(FORMAT, gpu, version, date, {name: fingerprint_of(name) for name in reports})
    text = json.dumps(dataclasses.asdict(index), indent=1)
    recordings.write_whole(FOLDER / "index.json", f"{text}\n")


def load(name: str) -> tuple[Index, LaunchReport]:
    """The index, and the rung's report."""
    if name not in PROFILED:
        raise ValueError(f"there is no report on {name!r}; there are {', '.join(PROFILED)}")
    convert = functools.partial(recordings.flat_record, Index)
    index = recordings.read_versioned(
        FOLDER / "index.json", convert, FORMAT, kind="index", command=COMMAND
    )
    path = FOLDER / f"{name}.txt"
    if index is None or not path.exists() or index.sources.get(name) != fingerprint_of(name):
        raise recordings.RecordingError(
            f"{FOLDER} has no report on {name} as it is now: run `{COMMAND}` on a GPU"
        )
    return index, LaunchReport.read(path.read_text(encoding="utf-8"))
