"""What pooling and convolution share: a square window that slides over each image."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Self

from gpulab.lessons.problem import Problem, require_integer


@dataclass(frozen=True)
class WindowedProblem(Problem):
    _: KW_ONLY
    window: int
    stride: int = 1
    padding: int = 0
    dilation: int = 1

    # Other windows to try, in order: window, stride, padding, dilation.
    _geometries: ClassVar[tuple[tuple[int, int, int, int], ...]]

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in self._geometry().items():
            require_integer(name, value, at_least=0 if name == "padding" else 1)
        if min(self._out_size()) < 1:
            raise ValueError(
                f"the window spans {self._span} cells, more than the padded "
                f"{self.shape[2]}×{self.shape[3]} image has"
            )

    @property
    def _span(self) -> int:
        return self.dilation * (self.window - 1) + 1

    def _out_size(self) -> tuple[int, int]:
        reach = 2 * self.padding - self._span
        return (self.shape[2] + reach) // self.stride + 1, (
            self.shape[3] + reach
        ) // self.stride + 1

    def _geometry(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in ("window", "stride", "padding", "dilation")}

    def _sizes(self) -> dict[str, int]:
        return super()._sizes() | self._geometry()

    def _rows_in_sample(self) -> int:
        return max(1, self._span + 15 * self.stride - 2 * self.padding)

    def _describe_window(self) -> str:
        words = [f"{self.window}×{self.window}", f"stride {self.stride}"]
        words += [f"padding {self.padding}"] * (self.padding != 0)
        words += [f"dilation {self.dilation}"] * (self.dilation != 1)
        return ", ".join(words)

    def _other_windows(self, parameters: Collection[str]) -> list[Self]:
        cases = []
        for geometry in self._geometries:
            offered = zip(self._geometry(), geometry, strict=True)
            try:
                cases.append(self.but(**{name: new for name, new in offered if name in parameters}))
            except ValueError:
                continue  # What the function lets us change does not go with what it does not.
        return cases
