"""Draws the README's plot from the shipped recordings."""

from __future__ import annotations

import os
from pathlib import Path

import gpulab
from gpulab.lessons import rung, workloads


def main() -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    kernels = [rung("wmma_gather"), rung("wmma_staged"), rung("filled")]
    explorer = gpulab.explore(kernels, workloads.LAYER_2_HALF, batch=[100, 1000, 10_000])
    target = Path(__file__).parent.parent / "docs" / "speedup.png"
    target.write_bytes(explorer.picture.png)


if __name__ == "__main__":
    main()
