// The emulator's stand-in for CUDA's bfloat16 header.
#pragma once

#include "cuda_fp16.h"

#define __CUDA_BF16_TYPES_EXIST__

using __nv_bfloat16 = gpulab::emulator::Float16<gpulab::emulator::Format::bfloat16>;
using __nv_bfloat162 = gpulab::emulator::Float16Pair<gpulab::emulator::Format::bfloat16>;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

GPULAB_FLOAT16_FUNCTIONS(bfloat16, __nv_bfloat16, __nv_bfloat162)
