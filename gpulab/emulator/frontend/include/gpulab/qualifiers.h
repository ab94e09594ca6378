// CUDA's qualifiers that mean nothing here. keywords.h has those that the rewriter reads.
#pragma once

#include "device.h"
#include "keywords.h"

#define GPULAB_EMULATOR 1
#define CUDART_VERSION 13000

#define __grid_constant__
#define __noinline__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __maxnreg__(registers)
#define __align__(bytes) __attribute__((aligned(bytes)))
