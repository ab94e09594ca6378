"""The GPU that a measurement was made on, and its measured limits."""

from __future__ import annotations

import datetime
import functools
from dataclasses import dataclass

import torch

from gpulab.measure import memory
from gpulab.measure.timing import STEADY_SPREAD, Call, time_calls
from gpulab.runtime import gpu, nvcc, toolchain

_BANDWIDTH_BYTES = 1 << 30
_MATRIX_SIDE = 4096


@dataclass(frozen=True)
class Machine:
    gpu: str
    architecture: int
    multiprocessors: int
    l2_bytes: int
    driver: str
    nvcc: str
    torch: str
    cudnn: str
    date: str
    bytes_per_second: float
    float32_flops: float
    tensor_core_flops: float

    def __post_init__(self) -> None:
        if min(self.bytes_per_second, self.float32_flops, self.tensor_core_flops) <= 0:
            raise ValueError("a GPU's bandwidth and peaks must be positive")


def origin_of(machine: Machine | None, *, recorded: bool) -> str:
    """Where a figure comes from. Every table and plot says this."""
    if machine is None:
        return "No GPU here, and no recording of this problem"
    if recorded:
        return f"Recorded on {machine.gpu}, {machine.date}"
    return f"Measured live on {machine.gpu}"


@functools.cache
def this_machine() -> Machine:
    properties = torch.cuda.get_device_properties(torch.cuda.current_device())
    driver = toolchain.driver()
    return Machine(
        gpu=properties.name,
        architecture=gpu.architecture(),
        multiprocessors=properties.multi_processor_count,
        l2_bytes=properties.L2_cache_size,
        driver=driver.version if driver else "unknown",
        nvcc=toolchain.release(nvcc.choose(gpu.architecture())),
        torch=str(torch.__version__),
        cudnn=str(torch.backends.cudnn.version()),
        date=datetime.date.today().isoformat(),
        bytes_per_second=_bandwidth(),
        float32_flops=_matrix_flops(torch.float32),
        tensor_core_flops=_matrix_flops(torch.float16),
    )


def _bandwidth() -> float:
    """An elementwise kernel. `copy_` may go through a slower copy engine."""
    size = min(_BANDWIDTH_BYTES, memory.available_bytes() // 4)
    x = torch.randn(size // 4, device="cuda")
    y = torch.empty_like(x)
    return _rate(2 * x.nbytes, lambda: torch.neg(x, out=y))


def _matrix_flops(dtype: torch.dtype) -> float:
    a, b, product = torch.randn(3, _MATRIX_SIDE, _MATRIX_SIDE, device="cuda", dtype=dtype)
    precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")  # Keeps float32 off the tensor cores.
    try:
        return _rate(2 * _MATRIX_SIDE**3, lambda: torch.mm(a, b, out=product))
    finally:
        torch.set_float32_matmul_precision(precision)


def _rate(amount: int, call: Call) -> float:
    """The amount that the call gets through in a second.

    Every later floor rests on it. Another program can only slow it, so then the best sample counts.
    """
    timing = time_calls([call])
    microseconds = timing.median if timing.spread <= STEADY_SPREAD else timing.lowest
    return float(f"{amount / microseconds * 1e6:.4g}")
