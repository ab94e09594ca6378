// The emulator's stand-in for CUDA's 8-bit floats, E4M3 and E5M2. They only convert.
#pragma once

#include "cuda_bf16.h"
#include "cuda_fp16.h"

#define __CUDA_FP8_TYPES_EXIST__

using __nv_fp8_storage_t = uint8_t;
using __nv_fp8x2_storage_t = uint16_t;
using __nv_fp8x4_storage_t = uint32_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

namespace gpulab::emulator {
template <typename Number>
double exactly(Number value) {
  if constexpr (std::is_class_v<Number>) {
    return value.wide();
  } else {
    return value;
  }
}
}  // namespace gpulab::emulator

#define GPULAB_TO_FP8(name, Source, Number, pair_name, SourcePair, Pair)                        \
  inline uint8_t __nv_cvt_##name##_to_fp8(Source x, __nv_saturation_t saturation,               \
                                          __nv_fp8_interpretation_t kind) {                     \
    return gpulab::emulator::round_to_8_bits(                                                   \
        kind == __NV_E5M2, gpulab::emulator::exactly(Number(x)), saturation == __NV_SATFINITE); \
  }                                                                                             \
  inline uint16_t __nv_cvt_##pair_name##_to_fp8x2(SourcePair x, __nv_saturation_t saturation,   \
                                                  __nv_fp8_interpretation_t kind) {             \
    const Pair pair = x;                                                                        \
    return __nv_cvt_##name##_to_fp8(pair.y, saturation, kind) << 8 |                            \
           __nv_cvt_##name##_to_fp8(pair.x, saturation, kind);                                  \
  }
GPULAB_TO_FP8(double, double, double, double2, double2, double2)
GPULAB_TO_FP8(float, float, float, float2, float2, float2)
GPULAB_TO_FP8(halfraw, __half_raw, half, halfraw2, __half2_raw, half2)
GPULAB_TO_FP8(bfloat16raw, __nv_bfloat16_raw, nv_bfloat16, bfloat16raw2, __nv_bfloat162_raw,
              nv_bfloat162)
#undef GPULAB_TO_FP8

inline __half_raw __nv_cvt_fp8_to_halfraw(uint8_t bits, __nv_fp8_interpretation_t kind) {
  return half(gpulab::emulator::widen_8_bits(kind == __NV_E5M2, bits));
}
inline __half2_raw __nv_cvt_fp8x2_to_halfraw2(uint16_t bits, __nv_fp8_interpretation_t kind) {
  return {__nv_cvt_fp8_to_halfraw(bits, kind).x, __nv_cvt_fp8_to_halfraw(bits >> 8, kind).x};
}

namespace gpulab::emulator {

template <__nv_fp8_interpretation_t kind>
struct Float8 {
  uint8_t __x;

  Float8() = default;
  template <typename Number>
  explicit Float8(Number value) : __x(round_to_8_bits(kind == __NV_E5M2, exactly(value), true)) {}

  template <typename Number>
  explicit operator Number() const {
    const float value = widen_8_bits(kind == __NV_E5M2, __x);
    if constexpr (std::is_integral_v<Number> && !std::is_same_v<Number, bool>) {
      return rounded_to<Number>(value, Rounding::rz);
    } else {
      return Number(value);
    }
  }
};

template <__nv_fp8_interpretation_t kind>
struct Float8Pair {
  uint16_t __x;

  Float8Pair() = default;
  template <typename Pair>
  explicit Float8Pair(const Pair& pair)
      : __x(Float8<kind>(pair.y).__x << 8 | Float8<kind>(pair.x).__x) {}

  explicit operator half2() const { return __nv_cvt_fp8x2_to_halfraw2(__x, kind); }
  explicit operator float2() const { return __half22float2(operator half2()); }
};

template <__nv_fp8_interpretation_t kind>
struct Float8Quad {
  uint32_t __x;

  Float8Quad() = default;
  template <typename Pair>
  explicit Float8Quad(const Pair& low, const Pair& high)
      : __x(Float8Pair<kind>(high).__x << 16 | Float8Pair<kind>(low).__x) {}
  template <typename Vector>
  explicit Float8Quad(const Vector& v)
      : Float8Quad(make_double2(v.x, v.y), make_double2(v.z, v.w)) {}

  explicit operator float4() const {
    const auto part = [&](int i) { return widen_8_bits(kind == __NV_E5M2, __x >> 8 * i); };
    return make_float4(part(0), part(1), part(2), part(3));
  }
};

}  // namespace gpulab::emulator

using __nv_fp8_e4m3 = gpulab::emulator::Float8<__NV_E4M3>;
using __nv_fp8_e5m2 = gpulab::emulator::Float8<__NV_E5M2>;
using __nv_fp8x2_e4m3 = gpulab::emulator::Float8Pair<__NV_E4M3>;
using __nv_fp8x2_e5m2 = gpulab::emulator::Float8Pair<__NV_E5M2>;
using __nv_fp8x4_e4m3 = gpulab::emulator::Float8Quad<__NV_E4M3>;
using __nv_fp8x4_e5m2 = gpulab::emulator::Float8Quad<__NV_E5M2>;
