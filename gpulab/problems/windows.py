"""What pooling and convolution share: a window that slides over each image."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Self

from gpulab.problems.images import ImageProblem
from gpulab.problems.tensors import require_integer

Pair = tuple[int, int]  # Down, and then across.
Sides = int | Pair

_GEOMETRY = ("window", "stride", "padding", "dilation")


def pair(sides: Sides) -> Pair:
    return (sides, sides) if isinstance(sides, int) else sides


@dataclass(frozen=True)
class WindowedProblem(ImageProblem):
    """Each of the window's numbers is one for both directions, or a pair."""

    _: KW_ONLY
    window: Sides
    stride: Sides = 1
    padding: Sides = 0
    dilation: Sides = 1

    # Other windows to try, in order: window, stride, padding, dilation.
    _geometries: ClassVar[tuple[tuple[int, int, int, int], ...]]

    def _validate(self) -> None:
        super()._validate()
        for name in _GEOMETRY:
            given = getattr(self, name)
            is_pair = isinstance(given, tuple | list) and len(given) == 2
            down, across = given if is_pair else (given, given)
            for side in (down, across):
                require_integer(name, side, at_least=0 if name == "padding" else 1)
            # So that (3, 3) is the same problem as 3.
            object.__setattr__(self, name, down if down == across else (down, across))
        if min(self._out_size()) < 1:
            rows, columns = self._span
            cells = str(rows) if rows == columns else f"{rows}×{columns}"
            raise ValueError(
                f"the window spans {cells} cells, more than the padded "
                f"{self.shape[2]}×{self.shape[3]} image has"
            )

    @property
    def _span(self) -> Pair:
        (rows, columns), (down, across) = pair(self.window), pair(self.dilation)
        return down * (rows - 1) + 1, across * (columns - 1) + 1

    def _out_size(self) -> Pair:
        def along(axis: int) -> int:
            room = self.shape[2 + axis] + 2 * pair(self.padding)[axis] - self._span[axis]
            return room // pair(self.stride)[axis] + 1

        return along(0), along(1)

    def _sizes(self) -> dict[str, int]:
        sizes = super()._sizes()
        for name in _GEOMETRY:
            sides = getattr(self, name)
            if isinstance(sides, int):
                sizes[name] = sides
            sizes[f"{name}_height"], sizes[f"{name}_width"] = pair(sides)
        return sizes

    def _sizes_that_yield(self) -> Collection[str]:
        square = [name for name in _GEOMETRY if isinstance(getattr(self, name), int)]
        return [f"{name}_{side}" for name in square for side in ("height", "width")]

    def _rows_in_sample(self) -> int:
        return max(1, self._span[0] + 15 * pair(self.stride)[0] - 2 * pair(self.padding)[0])

    def _describe_window(self) -> str:
        words = [_describe(pair(self.window)), f"stride {_describe(self.stride)}"]
        if self.padding != 0:
            words.append(f"padding {_describe(self.padding)}")
        if self.dilation != 1:
            words.append(f"dilation {_describe(self.dilation)}")
        return ", ".join(words)

    def _other_windows(self, parameters: Collection[str]) -> list[Self]:
        # A function for rectangles gets each geometry down the image, and the next one across.
        following = (*self._geometries[1:], self._geometries[0])
        cases = []
        for geometry, next_geometry in zip(self._geometries, following, strict=True):
            changes: dict[str, Sides] = {}
            for name, down, across in zip(_GEOMETRY, geometry, next_geometry, strict=True):
                takes_both = {f"{name}_height", f"{name}_width"} <= set(parameters)
                if name in parameters:
                    changes[name] = down
                elif takes_both and not isinstance(self.window, int):
                    changes[name] = (down, across)
            # What the function lets us change may not go with what it does not.
            with contextlib.suppress(ValueError):
                cases.append(self.but(**changes))
        return cases


def _describe(sides: Sides) -> str:
    return str(sides) if isinstance(sides, int) else f"{sides[0]}×{sides[1]}"
