"""Runs the worker within a rubric's limits. This contains accidents, and is no security sandbox."""

from __future__ import annotations

import contextlib
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import cloudpickle
import psutil

from gpulab.classroom.rubric import Rubric
from gpulab.classroom.rubric_format import Limits
from gpulab.classroom.steps import Step, Stopped, decode
from gpulab.classroom.submission import Submission
from gpulab.runtime import cache

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Outcome:
    steps: list[Step]
    why_it_ended: str  # What to tell the student, should any step be missing.


def run_worker(
    submission: Submission, rubric: Rubric, cancel: threading.Event, *, on_gpu: bool = False
) -> Outcome:
    """Marks a submission in a new process, or with `on_gpu` times it there."""
    with tempfile.TemporaryDirectory(prefix="gpulab-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        results, log = folder / "results.jsonl", folder / "log"
        job = {"rubric": rubric.text, "on_gpu": on_gpu, **vars(submission)}
        (folder / "job.json").write_text(json.dumps(job), encoding="utf-8")
        # Unlike pickle, this takes a notebook's lambdas along.
        (folder / "problem.pickle").write_bytes(cloudpickle.dumps(rubric.own_problem))

        worker = _start_worker(folder, log, on_gpu=on_gpu)
        try:
            why_it_ended = _watch(worker, results, rubric.limits, cancel)
        finally:
            _kill_with_children(worker)
        if not results.exists():
            _, _, last_line = log.read_text(errors="replace").strip().rpartition("\n")
            raise RuntimeError(f"this machine cannot grade, so no mark was given. {last_line}")
        return _read_outcome(results, why_it_ended)


def _start_worker(folder: Path, log: Path, *, on_gpu: bool) -> subprocess.Popen[bytes]:
    environment = os.environ | {
        "GPULAB_CACHE": str(cache.folder()),
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
        "TMPDIR": str(folder),
    }
    if not on_gpu:
        environment["CUDA_VISIBLE_DEVICES"] = ""
    with log.open("wb") as output:
        return subprocess.Popen(
            [sys.executable, "-m", "gpulab.classroom.worker", str(folder)],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


def _read_outcome(results: Path, why_it_ended: str) -> Outcome:
    *whole_lines, _unfinished = results.read_text(encoding="utf-8", errors="replace").split("\n")
    try:
        steps = [decode(line) for line in whole_lines]
    except ValueError:
        return Outcome([], "It wrote over the grader's results.")
    if steps and isinstance(steps[-1], Stopped):
        return Outcome(steps, steps[-1].reason)
    return Outcome(steps, why_it_ended)


def _watch(
    worker: subprocess.Popen[bytes], results: Path, limits: Limits, cancel: threading.Event
) -> str:
    """Waits until the worker ends or passes a limit, and says which.

    The limits count from the moment that the worker is ready, so PyTorch's share is left out.
    """
    is_ready = False
    deadline = most_bytes = math.inf
    while (status := worker.poll()) is None:
        used = sum(map(_resident_bytes, _process_tree(worker)))
        if not is_ready and results.exists():
            is_ready = True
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


def _process_tree(worker: subprocess.Popen[bytes]) -> list[psutil.Process]:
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
    if worker.returncode is None:
        for process in _process_tree(worker):
            with contextlib.suppress(psutil.Error):
                process.kill()
    with contextlib.suppress(OSError):
        os.killpg(worker.pid, signal.SIGKILL)
    worker.wait()
