"""How long the emulator's cuBLAS takes for the products that programs use as their reference.

python benchmarks/cublas_speed.py
"""

import time
from pathlib import Path

import torch

import gpulab

SOURCE = Path(__file__).parents[1] / "tests" / "emulator" / "programs" / "blas.cu"


def main() -> None:
    blas = gpulab.compile(SOURCE.read_text())
    for n in (1024, 4096):
        a, b, c = torch.randn(n, n), torch.randn(n, n), torch.empty(n, n)
        start = time.process_time()
        blas.sgemm(False, False, n, n, n, 1, a, n, b, n, 0, c, n)
        seconds = time.process_time() - start
        print(f"cublasSgemm, {n} cubed: {seconds:.2f} s, {2e-9 * n**3 / seconds:.0f} GFLOP/s")


if __name__ == "__main__":
    main()
