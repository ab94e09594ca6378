"""A problem with sliders."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from gpulab.checking.harness import require_problem
from gpulab.problems.problem import Problem

Position = Mapping[str, Any]

_DIVISORS = (16, 4, 2, 1)  # Of a size, for the slider that it gets by default.


class Sweep:
    """A problem, and the values of each slider. The first slider is a plot's horizontal axis.

    A slider is named after something that `Problem.but` changes, after a parameter of the host
    functions such as `block_size`, or `timing`, as in `bench`.
    """

    def __init__(self, problem: Problem, **sliders: Sequence[Any]) -> None:
        require_problem(problem)
        for name, values in sliders.items():
            if isinstance(values, str) or not isinstance(values, Sequence) or not values:
                raise ValueError(f"{name} must be a list of values, not {values!r}")
        self.problem = problem
        self.sliders = {name: tuple(dict.fromkeys(values)) for name, values in sliders.items()}
        for position in self._positions():
            self._at(position)  # An impossible position fails now, and not under the mouse.

    def __repr__(self) -> str:
        lines = [
            f"  {name}: {', '.join(map(str, values))}" for name, values in self.sliders.items()
        ]
        return "\n".join([str(self.problem), *lines])

    def _positions(self) -> Iterator[Position]:
        for values in itertools.product(*self.sliders.values()):
            yield dict(zip(self.sliders, values, strict=True))

    def _at(self, position: Position) -> tuple[Problem, dict[str, Any]]:
        """The problem at a position, and the settings that are not the problem's."""
        changeable = self.problem._changeable()
        changes = {name: value for name, value in position.items() if name in changeable}
        settings = {name: value for name, value in position.items() if name not in changeable}
        return self.problem.but(**changes), settings


def sliders_from_sizes(problem: Problem, told: Collection[str] | None) -> dict[str, list[int]]:
    """A slider for each size that the inputs are made from, going down from its own value."""
    sliders: dict[str, list[int]] = {}
    for name in problem._sizes_in_inputs(told):
        sliders[name] = []
        for divisor in _DIVISORS:
            value = max(1, int(problem.sizes[name]) // divisor)
            with contextlib.suppress(ValueError):  # The reference may need a larger one.
                problem.but(**{name: value})._blank_outputs()
                sliders[name].append(value)
    return sliders
