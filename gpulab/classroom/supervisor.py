"""Runs the worker within a rubric's limits. This contains accidents, and is no security sandbox."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import psutil

from gpulab.classroom.rubric import Rubric
from gpulab.classroom.rubric_format import Limits
from gpulab.classroom.submission import Submission
from gpulab.runtime import cache

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Outcome:
    steps: list[dict[str, Any]]
    ending: str  # Why there are no more steps, should any be missing.


def run_worker(
    submission: Submission, rubric: Rubric, cancel: threading.Event, *, on_gpu: bool = False
) -> Outcome:
    environment = os.environ | {
        "GPULAB_CACHE": str(cache.folder()),
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join(str(Path(each).absolute()) for each in sys.path),
    }
    environment |= {} if on_gpu else {"CUDA_VISIBLE_DEVICES": ""}
    with tempfile.TemporaryDirectory(prefix="gpulab-", ignore_cleanup_errors=True) as name:
        results, log = Path(name, "results.jsonl"), Path(name, "log")
        job = {"rubric": rubric.text, "on_gpu": on_gpu, **vars(submission)}
        Path(name, "job.json").write_text(json.dumps(job), encoding="utf-8")
        # Unlike pickle, this takes a notebook's lambdas along.
        Path(name, "problem.pickle").write_bytes(cloudpickle.dumps(rubric.own_problem))
        with log.open("wb") as output:
            worker = subprocess.Popen(
                [sys.executable, "-m", "gpulab.classroom.worker", name],
                cwd=name,
                env=environment | {"TMPDIR": name},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            ending = _watch(worker, results, rubric.limits, cancel)
        finally:
            _kill_with_children(worker)
        if not results.exists():
            last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise RuntimeError(f"this machine cannot grade, so no mark was given. {last_words}")
        whole_lines = results.read_text(encoding="utf-8", errors="replace").split("\n")[:-1]
        try:
            return Outcome([dict(json.loads(line)) for line in whole_lines], ending)
        except (ValueError, TypeError):
            return Outcome([], "It wrote over the grader's results.")


def _watch(
    worker: subprocess.Popen[bytes], results: Path, limits: Limits, cancel: threading.Event
) -> str:
    """The limits count from the moment that the worker is ready, so PyTorch's share is left out."""
    deadline = most_bytes = float("inf")
    while (status := worker.poll()) is None:
        used = sum(map(_resident_bytes, _family(worker)))
        if deadline == float("inf") and results.exists():
            deadline = time.monotonic() + limits.seconds
            most_bytes = used + limits.megabytes * 2**20
        if time.monotonic() > deadline:
            return f"It was stopped after {limits.seconds:g} seconds."
        if used > most_bytes:
            return f"It was stopped for using more than {limits.megabytes:g} MB of memory."
        if cancel.wait(_POLL_SECONDS):
            raise KeyboardInterrupt
    if status == -signal.SIGXFSZ:
        return f"It was stopped for writing more than {limits.output_megabytes:g} MB of output."
    if status < 0:
        return f"It crashed ({signal.strsignal(-status)})."
    return f"It ended the program with status {status}, before the tests were done."


def _family(worker: subprocess.Popen[bytes]) -> list[psutil.Process]:
    try:
        process = psutil.Process(worker.pid)
        return [process, *process.children(recursive=True)]
    except psutil.Error:
        return []


def _resident_bytes(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0


def _kill_with_children(worker: subprocess.Popen[bytes]) -> None:
    # ninja gives each compiler a process group of its own, and orphans keep the worker's.
    for process in _family(worker) if worker.returncode is None else ():
        with contextlib.suppress(psutil.Error):
            process.kill()
    with contextlib.suppress(OSError):
        os.killpg(worker.pid, signal.SIGKILL)
    worker.wait()
