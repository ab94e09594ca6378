"""The checks' inputs, and a sentence on where a result differs from what it should be."""

from __future__ import annotations

import torch

UNWRITTEN = -12344.0  # Outputs start as this. A half can hold it, and no right answer is it.


def noise(*shape: int, seed: int = 0) -> torch.Tensor:
    """The same values each time, drawn without disturbing the learner's random numbers."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float32)


def difference(
    name: str, actual: torch.Tensor, expected: torch.Tensor, tolerance: float = 0
) -> str | None:
    """Describes the first wrong value, if there is one. A NaN must be where a NaN is expected."""
    if actual.shape != expected.shape:
        return f"{name} has the shape {tuple(actual.shape)}, not {tuple(expected.shape)}."
    actual, expected = actual.double(), expected.double()
    wrong = ~torch.isclose(actual, expected, rtol=0, atol=tolerance, equal_nan=True)
    if not wrong.any():
        return None
    index = wrong.nonzero()[0].tolist()
    value, right = actual[tuple(index)].item(), expected[tuple(index)].item()
    found = "was never written" if value == UNWRITTEN else f"is {value:.6g}"
    return (
        f"{int(wrong.sum()):,} of {wrong.numel():,} values are wrong. "
        f"The first: {name}{index} {found}, and should be {right:.6g}."
    )
