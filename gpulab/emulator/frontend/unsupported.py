"""The parts of CUDA that the emulator lacks, by the names that give them away."""

from __future__ import annotations

import re

# These stand for nothing beyond cuda_runtime.h, which every source gets.
IMPLIED_HEADERS = {
    "cuda.h",
    "cuda_runtime_api.h",
    "device_functions.h",
    "device_launch_parameters.h",
    "vector_functions.h",
    "vector_types.h",
}

_HEADERS = re.compile(
    r"(cooperative_groups|cublas|cudnn|cufft|curand|cusolver|cusparse|cuComplex|nccl|nvToolsExt"
    r"|cuda_(pipeline|awbarrier|fp[468])|(thrust|cub|cuda|cutlass|cute|torch|ATen|c10)/).*"
)

_FEATURES = {
    "textures or surfaces": r"(tex|surf)[123]D\w*|cuda\w*(Texture|Surface)\w*|cudaArray(_t)?",
    "CUDA graphs": r"cudaGraph\w*|cudaStream(Begin|End)Capture",
    "cooperative groups": r"cooperative_groups|cudaLaunchCooperativeKernel",
    "thread block clusters": r"__cluster_dims__",
    "asynchronous copies": r"__pipeline_\w+",
    "a GPU clock": r"clock64",
    "warp functions without a mask": r"__shfl(_up|_down|_xor)?|__ballot|__any|__all",
}
_NAMES = {feature: re.compile(pattern) for feature, pattern in _FEATURES.items()}


def refuse_header(header: str) -> str | None:
    return f"the emulator does not have <{header}>" if _HEADERS.fullmatch(header) else None


def refuse_name(name: str) -> str | None:
    for feature, pattern in _NAMES.items():
        if pattern.fullmatch(name):
            return f"the emulator does not have {feature} ({name})"
    return None


def explain_undeclared(name: str) -> str | None:
    """A remark for a name that the compiler does not know, if it could be CUDA's."""
    if name.startswith(("cuda", "CUDA", "__", "atomic")) or name.endswith(("inv", "invf")):
        return f"If {name} is spelled right and its header is included, the emulator lacks it."
    return None
