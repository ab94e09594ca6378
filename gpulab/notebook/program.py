"""`%%cuda --run`: `gpulab run` for a cell."""

from __future__ import annotations

import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gpulab.errors import KernelError

_MOST_CHARACTERS = 100_000  # More would only slow the browser down.


def run_program(source: str, name: str, words: Sequence[str]) -> None:
    """Runs the source in a process of its own, and shows what it prints as it comes.

    `words` are those of `gpulab run` after the file. Raises KernelError unless the status is 0.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.cu")
        path.write_text(source, encoding="utf-8")
        with subprocess.Popen(
            [sys.executable, "-m", "gpulab", "run", str(path), "-I.", *words],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # So that it gets one interrupt, which is ours.
        ) as process:
            try:
                _show_output(process, folder)
            except KeyboardInterrupt:
                _interrupt(process, folder)
                raise
    if process.returncode != 0:
        raise KernelError(f"{name}.cu failed, with status {process.returncode}", kind="exit")


def _show_output(process: subprocess.Popen[str], folder: str) -> None:
    assert process.stdout is not None
    room = _MOST_CHARACTERS
    while line := process.stdout.readline(_MOST_CHARACTERS):
        if line.startswith(folder):  # A finding is shown however much came before it.
            print(line.replace(f"{folder}/", ""), end="")
        elif room > 0:
            room -= len(line)
            print(line.replace(f"{folder}/", ""), end="" if room > 0 else "[output cut short]\n")


def _interrupt(process: subprocess.Popen[str], folder: str) -> None:
    """Lets the program say where it was. A second interrupt ends it at once."""
    process.send_signal(signal.SIGINT)
    try:
        _show_output(process, folder)
    finally:
        process.kill()
