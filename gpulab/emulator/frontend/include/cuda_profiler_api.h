// The emulator's stand-in. As on a GPU with no profiler attached, these calls do nothing.
#pragma once

#include "cuda_runtime.h"

inline namespace gpulab_cuda {
inline cudaError_t cudaProfilerStart() { return cudaSuccess; }
inline cudaError_t cudaProfilerStop() { return cudaSuccess; }
}  // namespace gpulab_cuda
