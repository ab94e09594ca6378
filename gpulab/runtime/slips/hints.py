"""A sentence to add where the compiler names the right line, in words that do not help."""

from __future__ import annotations

import difflib
import re

_COMMON_NAMES = (
    *("threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize", "dim3"),
    *("__global__", "__device__", "__shared__", "__constant__", "__restrict__"),
    *("__syncthreads", "__syncwarp", "atomicAdd", "cudaDeviceSynchronize"),
    *("cudaMalloc", "cudaMemcpy", "cudaMemset", "cudaFree", "INFINITY"),
)
_HEADERS = {
    "cuda_fp16.h": ("half", "__half", "half2", "__half2", "__float2half", "__half2float"),
    "cuda_bf16.h": ("nv_bfloat16", "__nv_bfloat16"),
    "mma.h": ("nvcuda",),
    "float.h": ("FLT_MAX", "FLT_MIN"),
}
_LOOKALIKE = re.compile("[\u00a0\u00d7\u2013\u2014\u2018\u2019\u201c\u201d\u2212]")
_MISSPELLED_QUALIFIER = re.compile(r"\b(?!__[a-z]+__\b)_+(global|device|shared|constant)_*\b")
_WITHOUT_AXIS = re.compile(r"\b(threadIdx|blockIdx|blockDim|gridDim)\b(?!\s*\.)")
_NOT_CONSTANT = re.compile(r"variable.length array|must have a constant value")


def advice_on(line: str, words: str, unknown_name: str) -> str | None:
    """`words` are the compiler's on that line, and `unknown_name` is "" unless they report one."""
    code = line.partition("//")[0]
    if lookalike := _LOOKALIKE.search(code):
        return f"The character {lookalike[0]!r} comes from a word processor: type it again."
    if qualifier := _MISSPELLED_QUALIFIER.search(code):
        return f"Did you mean __{qualifier[1]}__?"
    if "preprocessing directive" in words:
        return "In CUDA a comment starts with //, and # starts a directive such as #include."
    if _NOT_CONSTANT.search(words) and "[" in code:
        return "An array's size must be known when it is compiled: use a constexpr or a #define."
    if "**" in code and re.search(r"unary '\*'|indirection requires|must be a pointer", words):
        return "CUDA has no ** for powers: write x * x or powf(x, n)."
    if (built_in := _WITHOUT_AXIS.search(code)) and re.search("uint3|dim3|no operator", words):
        return f"{built_in[1]} has three parts: did you mean {built_in[1]}.x?"
    return _advice_on_name(unknown_name)


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def _advice_on_name(unknown: str) -> str | None:
    for header, names in _HEADERS.items():
        if unknown in names:
            return f"{unknown} needs #include <{header}>."
    if unknown in _COMMON_NAMES:
        return None
    known = {_plain(name): name for name in _COMMON_NAMES}
    matches = difflib.get_close_matches(_plain(unknown), known, n=1, cutoff=0.88)
    return f"Did you mean {known[matches[0]]}?" if matches else None
