"""What an exercise is, and how its check says that an answer falls short."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass


class NotSolved(Exception):
    """Its text tells the learner what is still wrong."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


@dataclass(frozen=True)
class Exercise:
    variable: str  # What the learner's cell defines.
    check: Callable[..., None]  # Takes the learner's function, and raises NotSolved.
    host_function: str = ""  # For an answer in CUDA: its name and parameters, as in the starter.
    needs: tuple[str, ...] = ()  # Other variables of the lesson, which `check` takes too.
