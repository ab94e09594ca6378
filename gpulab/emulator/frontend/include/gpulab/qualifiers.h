// CUDA's keywords. Host and device code are one program here, so most of them mean nothing.
// `__shared__` and `<<<>>>` cannot be macros: rewriter.py replaces them.
#pragma once

#include "device.h"

#define GPULAB_EMULATOR 1
#define __CUDACC__ 1
#define __CUDA_ARCH__ GPULAB_GPU_ARCH
#define CUDART_VERSION 13000

#define __global__
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __noinline__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
