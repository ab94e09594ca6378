// Conversions between integers, floats and doubles in each rounding mode, and of their bits.
#pragma once

#include <type_traits>

#include "number_services.h"
#include "undefined_arithmetic.h"

#define GPULAB_EACH_ROUNDING(APPLY, ...) \
  APPLY(__VA_ARGS__, rn) APPLY(__VA_ARGS__, rz) APPLY(__VA_ARGS__, ru) APPLY(__VA_ARGS__, rd)

namespace gpulab::emulator {

template <typename To, typename From>
To same_bits(From from) {
  union {
    From from;
    To to;
  } both{from};
  return both.to;
}

template <typename Integer, typename Real>
Integer rounded_to(Real value, Rounding rounding) {
  return to_integer(value, sizeof(Real) == 8, rounding, 8 * sizeof(Integer),
                    std::is_signed_v<Integer>);
}

template <typename Integer>
uint64_t magnitude_of(Integer value) {
  return value < 0 ? -uint64_t(value) : uint64_t(value);
}

// A double that rounds to any narrower format as the number itself would.
template <typename Number>
double before_rounding(Number value) {
  if constexpr (std::is_integral_v<Number> && sizeof(Number) == 8) {
    return odd_integer(value < 0, magnitude_of(value));
  } else {
    return value;
  }
}

}  // namespace gpulab::emulator

#define GPULAB_CONVERSIONS(name, Integer, mode)                                                   \
  inline Integer __float2##name##_##mode(float x) {                                               \
    return gpulab::emulator::rounded_to<Integer>(x, gpulab::emulator::Rounding::mode);            \
  }                                                                                               \
  inline Integer __double2##name##_##mode(double x) {                                             \
    return gpulab::emulator::rounded_to<Integer>(x, gpulab::emulator::Rounding::mode);            \
  }                                                                                               \
  inline float __##name##2float_##mode(Integer x) {                                               \
    return to_float(gpulab::emulator::before_rounding(x), gpulab::emulator::Rounding::mode);      \
  }                                                                                               \
  inline double __##name##2double_##mode(Integer x) {                                             \
    return to_double(x < 0, gpulab::emulator::magnitude_of(x), gpulab::emulator::Rounding::mode); \
  }
GPULAB_EACH_ROUNDING(GPULAB_CONVERSIONS, int, int)
GPULAB_EACH_ROUNDING(GPULAB_CONVERSIONS, uint, unsigned)
GPULAB_EACH_ROUNDING(GPULAB_CONVERSIONS, ll, long long)
GPULAB_EACH_ROUNDING(GPULAB_CONVERSIONS, ull, unsigned long long)
#undef GPULAB_CONVERSIONS

#define GPULAB_NARROWING(name, mode) \
  inline float name##_##mode(double x) { return to_float(x, gpulab::emulator::Rounding::mode); }
GPULAB_EACH_ROUNDING(GPULAB_NARROWING, __double2float)
#undef GPULAB_NARROWING

#define GPULAB_REINTERPRET(name, To, From) \
  inline To name(From x) { return gpulab::emulator::same_bits<To>(x); }
GPULAB_REINTERPRET(__float_as_int, int, float)
GPULAB_REINTERPRET(__float_as_uint, unsigned, float)
GPULAB_REINTERPRET(__int_as_float, float, int)
GPULAB_REINTERPRET(__uint_as_float, float, unsigned)
GPULAB_REINTERPRET(__double_as_longlong, long long, double)
GPULAB_REINTERPRET(__longlong_as_double, double, long long)
#undef GPULAB_REINTERPRET

inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low) {
  return __longlong_as_double(uint64_t(high) << 32 | unsigned(low));
}
