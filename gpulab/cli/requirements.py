"""Stops a command, with a remedy, when the machine lacks what it needs."""

from __future__ import annotations

import importlib.util


def require_gpu(purpose: str) -> None:
    from gpulab.runtime import gpu

    if reason := gpu.why_unusable():
        raise ValueError(f"{purpose} needs a GPU. {reason}")


def require_nbgrader() -> None:
    if not importlib.util.find_spec("nbgrader"):
        raise RuntimeError("this needs nbgrader: run `pip install nbgrader`")
