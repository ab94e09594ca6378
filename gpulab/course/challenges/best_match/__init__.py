"""Lesson 17: wgmma and the copy engine, on a product whose result is never written."""

import torch

from gpulab.course.challenges.challenge import Budget, Challenge
from gpulab.problems.problem import Problem


def _best_match(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return (a @ b.T).amax(1)


def _tolerance(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Two roundings to half of the largest product that these lengths allow."""
    allowed: torch.Tensor = 2**-10 * a.norm(dim=1) * b.norm(dim=1).max()
    return allowed


def _flops(rows: int, columns: int, depth: int) -> int:
    return 2 * rows * columns * depth


CHALLENGE = Challenge(
    lesson=17,
    problem=Problem(
        "best_match",
        _best_match,
        inputs={"a": ("rows", "depth"), "b": ("columns", "depth")},
        sizes={"rows": 16_384, "columns": 4096, "depth": 512},
        dtype=torch.float16,
        flops=_flops,
        tolerance=_tolerance,
        cases=[
            {"rows": 37, "columns": 3, "depth": 24},  # Some rows have no positive score.
            {"rows": 1, "columns": 1, "depth": 8},
            {"rows": 5, "columns": 141, "depth": 136},  # Enough steps for a ring to come round.
            {"rows": 261, "columns": 9, "depth": 8},
        ],
    ),
    traced={"rows": 64, "columns": 128, "depth": 64},
    budgets=[
        Budget(
            "global_load_requests",
            8,
            "Let the copy engine bring both operands. What it moves is no thread's load.",
        ),
        Budget(
            "shared_load_requests",
            32,
            "Let wgmma read the operands from shared memory, and keep the maxima in registers.",
        ),
        Budget(
            "shared_atomic_requests",
            64,
            "A barrier's arrivals count here, and one for each warp and stage is enough. The "
            "maxima need none.",
        ),
    ],
    slack=1.5,
    speed_advice=(
        "Do the tensor cores ever wait? Keep several stages on their way, and start a batch of "
        "products before you wait for the last one."
    ),
    chained_products=1,
)
