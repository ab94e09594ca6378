// The emulator's stand-in for CUDA's half precision header.
#pragma once

#include "gpulab/float16.h"

#define __CUDA_FP16_TYPES_EXIST__

using __half = gpulab::emulator::Float16<gpulab::emulator::Format::half>;
using __half2 = gpulab::emulator::Float16Pair<gpulab::emulator::Format::half>;
using __half_raw = gpulab::emulator::RawFloat16<gpulab::emulator::Format::half>;
using __half2_raw = gpulab::emulator::RawFloat16Pair<gpulab::emulator::Format::half>;
using __nv_half = __half;
using __nv_half2 = __half2;
using nv_half = __half;
using nv_half2 = __half2;
using half = __half;
using half2 = __half2;

GPULAB_FLOAT16_FUNCTIONS(half, __half, __half2)

#define CUDART_ZERO_FP16 __ushort_as_half(0x0000)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(0x0001)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
