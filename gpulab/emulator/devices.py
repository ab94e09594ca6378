"""The GPUs that the emulator can play."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

_KB, _MB, _GB = 2**10, 2**20, 2**30
_NEEDS_HOPPER = re.compile(r'"\s*(wgmma\.mma_async|cp\.async\.bulk)\.')  # As an asm text begins.


@dataclass(frozen=True)
class Architecture:
    """The limits of one compute capability."""

    number: int  # 75 stands for 7.5.
    threads_per_multiprocessor: int
    blocks_per_multiprocessor: int
    shared_kb_per_multiprocessor: int
    shared_kb_per_block: int  # Beyond 48, only after cudaFuncSetAttribute.


@dataclass(frozen=True)
class Device:
    """One card at its nominal clocks. A maker's or a laptop's version of it may differ."""

    name: str  # As cudaDeviceProp gives it.
    architecture: Architecture
    multiprocessors: int
    clock_mhz: int
    memory_gb: int
    memory_clock_mhz: int  # The bus makes two transfers in each cycle.
    memory_bus_bits: int
    l2_mb: float


_VOLTA = Architecture(70, 2048, 32, 96, 96)
_TURING = Architecture(75, 1024, 16, 64, 64)
_AMPERE_A100 = Architecture(80, 2048, 32, 164, 163)
_AMPERE = Architecture(86, 1536, 16, 100, 99)
_ADA = Architecture(89, 1536, 24, 100, 99)
_HOPPER = Architecture(90, 2048, 32, 228, 227)
_BLACKWELL = Architecture(120, 1536, 24, 100, 99)

_GEFORCE = "NVIDIA GeForce "
_GEFORCE_CARDS = (
    Device(_GEFORCE + "GTX 1650", _TURING, 14, 1665, 4, 4001, 128, 1),
    Device(_GEFORCE + "GTX 1660", _TURING, 22, 1785, 6, 4001, 192, 1.5),
    Device(_GEFORCE + "GTX 1660 SUPER", _TURING, 22, 1785, 6, 7001, 192, 1.5),
    Device(_GEFORCE + "GTX 1660 Ti", _TURING, 24, 1770, 6, 6001, 192, 1.5),
    Device(_GEFORCE + "RTX 2060", _TURING, 30, 1680, 6, 7001, 192, 3),
    Device(_GEFORCE + "RTX 2070", _TURING, 36, 1620, 8, 7001, 256, 4),
    Device(_GEFORCE + "RTX 2080", _TURING, 46, 1710, 8, 7001, 256, 4),
    Device(_GEFORCE + "RTX 2080 Ti", _TURING, 68, 1545, 11, 7001, 352, 5.5),
    Device(_GEFORCE + "RTX 3050", _AMPERE, 20, 1777, 8, 7001, 128, 2),
    Device(_GEFORCE + "RTX 3060", _AMPERE, 28, 1777, 12, 7501, 192, 2.25),
    Device(_GEFORCE + "RTX 3060 Ti", _AMPERE, 38, 1665, 8, 7001, 256, 3),
    Device(_GEFORCE + "RTX 3070", _AMPERE, 46, 1725, 8, 7001, 256, 4),
    Device(_GEFORCE + "RTX 3080", _AMPERE, 68, 1710, 10, 9501, 320, 5),
    Device(_GEFORCE + "RTX 3080 Ti", _AMPERE, 80, 1665, 12, 9501, 384, 6),
    Device(_GEFORCE + "RTX 3090", _AMPERE, 82, 1695, 24, 9751, 384, 6),
    Device(_GEFORCE + "RTX 4060", _ADA, 24, 2460, 8, 8501, 128, 24),
    Device(_GEFORCE + "RTX 4060 Ti", _ADA, 34, 2535, 8, 9001, 128, 32),
    Device(_GEFORCE + "RTX 4070", _ADA, 46, 2475, 12, 10501, 192, 36),
    Device(_GEFORCE + "RTX 4070 Ti", _ADA, 60, 2610, 12, 10501, 192, 48),
    Device(_GEFORCE + "RTX 4080", _ADA, 76, 2505, 16, 11201, 256, 64),
    Device(_GEFORCE + "RTX 4090", _ADA, 128, 2520, 24, 10501, 384, 72),
    Device(_GEFORCE + "RTX 5060", _BLACKWELL, 30, 2497, 8, 14001, 128, 24),
    Device(_GEFORCE + "RTX 5060 Ti", _BLACKWELL, 36, 2572, 16, 14001, 128, 32),
    Device(_GEFORCE + "RTX 5070", _BLACKWELL, 48, 2512, 12, 14001, 192, 48),
    Device(_GEFORCE + "RTX 5070 Ti", _BLACKWELL, 70, 2452, 16, 14001, 256, 48),
    Device(_GEFORCE + "RTX 5080", _BLACKWELL, 84, 2617, 16, 15001, 256, 64),
    Device(_GEFORCE + "RTX 5090", _BLACKWELL, 170, 2407, 32, 14001, 512, 96),
)

DEVICES = {
    "T4": Device("Tesla T4", _TURING, 40, 1590, 15, 5001, 256, 4),
    "V100": Device("Tesla V100-SXM2-16GB", _VOLTA, 80, 1530, 16, 877, 4096, 6),
    "A10": Device("NVIDIA A10", _AMPERE, 72, 1695, 22, 6251, 384, 6),
    "A100": Device("NVIDIA A100-SXM4-40GB", _AMPERE_A100, 108, 1410, 40, 1215, 5120, 40),
    "L4": Device("NVIDIA L4", _ADA, 58, 2040, 22, 6251, 192, 48),
    "L40S": Device("NVIDIA L40S", _ADA, 142, 2520, 45, 9001, 384, 96),
    "H100": Device("NVIDIA H100 80GB HBM3", _HOPPER, 132, 1980, 80, 2619, 5120, 50),
    "H200": Device("NVIDIA H200", _HOPPER, 132, 1980, 140, 3201, 6016, 60),
    **{card.name.removeprefix(_GEFORCE): card for card in _GEFORCE_CARDS},
}


def find(gpu: str) -> Device:
    """Returns the GPU of a short or a full name, in any case and spacing."""
    if not isinstance(gpu, str):
        raise TypeError(f'gpu must be a name such as "H100", not {gpu!r}')
    for short_name, device in DEVICES.items():
        if _simplified(gpu) in (_simplified(short_name), _simplified(device.name)):
            return device
    raise ValueError(f"the emulator cannot play the GPU {gpu!r}. It knows {', '.join(DEVICES)}.")


def implied_by(texts: Iterable[str]) -> str | None:
    """The GPU to play for a source that names none: an H100 if a file can run on nothing older."""
    for text in texts:
        if _NEEDS_HOPPER.search(text) and "__CUDA_ARCH" not in text:
            return "H100"
    return None


def flags_for(gpu: str | None) -> tuple[str, ...]:
    """Returns the compiler flags that make the emulator play a GPU.

    None gives the default of frontend/include/gpulab/device.h, whose fields the flags set.
    """
    if gpu is None:
        return ()
    device = find(gpu)
    architecture = device.architecture
    fields = {
        "name": f'"{device.name}"',
        "is_real": "true",
        "multiprocessors": device.multiprocessors,
        "threads_per_multiprocessor": architecture.threads_per_multiprocessor,
        "blocks_per_multiprocessor": architecture.blocks_per_multiprocessor,
        "shared_per_multiprocessor": architecture.shared_kb_per_multiprocessor * _KB,
        "shared_per_block": architecture.shared_kb_per_block * _KB,
        "memory_bytes": device.memory_gb * _GB,
        "l2_bytes": int(device.l2_mb * _MB),
        "clock_khz": device.clock_mhz * 1000,
        "memory_clock_khz": device.memory_clock_mhz * 1000,
        "memory_bus_bits": device.memory_bus_bits,
    }
    initializers = ",".join(f".{field}={value}" for field, value in fields.items())
    return (f"-DGPULAB_GPU_ARCH={architecture.number * 10}", f"-DGPULAB_GPU={initializers}")


def _simplified(name: str) -> str:
    return re.sub(r"nvidia|geforce|tesla|[gr]tx|[\s_-]", "", name.lower())
