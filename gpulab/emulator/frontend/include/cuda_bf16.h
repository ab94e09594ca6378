// The emulator's stand-in for CUDA's bfloat16 header.
#pragma once

#include "cuda_fp16.h"

#define __CUDA_BF16_TYPES_EXIST__

using __nv_bfloat16 = gpulab::emulator::Float16<gpulab::emulator::Format::bfloat16>;
using __nv_bfloat162 = gpulab::emulator::Float16Pair<gpulab::emulator::Format::bfloat16>;
using __nv_bfloat16_raw = gpulab::emulator::RawFloat16<gpulab::emulator::Format::bfloat16>;
using __nv_bfloat162_raw = gpulab::emulator::RawFloat16Pair<gpulab::emulator::Format::bfloat16>;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

GPULAB_FLOAT16_FUNCTIONS(bfloat16, __nv_bfloat16, __nv_bfloat162)

#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
