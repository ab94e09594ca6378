// The maths that CUDA adds to <math.h>. The fast approximations are computed exactly here.
#pragma once

#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include "conversions.h"
#include "integer_intrinsics.h"

inline float __saturatef(float x) {
  return gpulab::emulator::smaller(gpulab::emulator::larger(x, 0), 1);
}

// A .cpp file has none of the rest with CUDA either, and may define its own.
#ifdef __CUDACC__

// Macros, because some C libraries declare these names for themselves.
#define __expf(x) expf(x)
#define __exp10f(x) powf(10.0f, x)
#define __logf(x) logf(x)
#define __log2f(x) log2f(x)
#define __log10f(x) log10f(x)
#define __powf(x, y) powf(x, y)
#define __sinf(x) sinf(x)
#define __cosf(x) cosf(x)
#define __tanf(x) tanf(x)
#define __tanhf(x) tanhf(x)
#define __sincosf sincosf
#define sincos gpulab_sincos
#define sincosf gpulab_sincosf
#define rsqrt gpulab_rsqrt
#define rsqrtf gpulab_rsqrtf
#define sinpi gpulab_sinpi
#define sinpif gpulab_sinpif
#define cospi gpulab_cospi
#define cospif gpulab_cospif

// Defines `name` for doubles, and both `name` and `float_name` for floats.
#define GPULAB_FUNCTION(name, float_name, result)        \
  inline double name(double x) { return result; }        \
  inline float name(float x) { return name(double(x)); } \
  inline float float_name(float x) { return name(x); }
GPULAB_FUNCTION(rsqrt, rsqrtf, 1 / sqrt(x))
GPULAB_FUNCTION(rcbrt, rcbrtf, 1 / cbrt(x))
GPULAB_FUNCTION(sinpi, sinpif, gpulab::emulator::sine_of_half_turns(x))
GPULAB_FUNCTION(cospi, cospif, gpulab::emulator::cosine_of_half_turns(x))
GPULAB_FUNCTION(erfinv, erfinvf, gpulab::emulator::inverse_erf(x))
GPULAB_FUNCTION(erfcinv, erfcinvf, gpulab::emulator::inverse_erfc(x))
GPULAB_FUNCTION(erfcx, erfcxf, gpulab::emulator::scaled_erfc(x))
GPULAB_FUNCTION(normcdf, normcdff, 0.5 * erfc(-M_SQRT1_2 * x))
GPULAB_FUNCTION(normcdfinv, normcdfinvf, -M_SQRT2* erfcinv(2 * x))
GPULAB_FUNCTION(cyl_bessel_i0, cyl_bessel_i0f, gpulab::emulator::modified_bessel(0, x))
GPULAB_FUNCTION(cyl_bessel_i1, cyl_bessel_i1f, gpulab::emulator::modified_bessel(1, x))
#undef GPULAB_FUNCTION

// An integer, as in rsqrt(n), would fit both of those alike.
template <typename Integer, typename = std::enable_if_t<std::is_integral_v<Integer>>>
double rsqrt(Integer x) {
  return rsqrt(double(x));
}

#define GPULAB_SINE_AND_COSINE(name, Real, sine_of, cosine_of) \
  inline void name(Real x, Real* sine, Real* cosine) {         \
    *sine = sine_of(double(x));                                \
    *cosine = cosine_of(double(x));                            \
  }
GPULAB_SINE_AND_COSINE(sincos, double, sin, cos)
GPULAB_SINE_AND_COSINE(sincos, float, sin, cos)
GPULAB_SINE_AND_COSINE(sincosf, float, sin, cos)
GPULAB_SINE_AND_COSINE(sincospi, double, sinpi, cospi)
GPULAB_SINE_AND_COSINE(sincospi, float, sinpi, cospi)
GPULAB_SINE_AND_COSINE(sincospif, float, sinpi, cospi)
#undef GPULAB_SINE_AND_COSINE

#define GPULAB_LENGTHS(Real, f)                                                             \
  inline Real norm3d##f(Real x, Real y, Real z) { return hypot(hypot(double(x), y), z); }   \
  inline Real norm4d##f(Real x, Real y, Real z, Real w) {                                   \
    return hypot(hypot(double(x), y), hypot(double(z), w));                                 \
  }                                                                                         \
  inline Real norm##f(int count, const Real* parts) {                                       \
    double length = 0;                                                                      \
    for (int i = 0; i < count; ++i) length = hypot(length, parts[i]);                       \
    return length;                                                                          \
  }                                                                                         \
  inline Real rhypot##f(Real x, Real y) { return 1 / hypot(double(x), y); }                 \
  inline Real rnorm3d##f(Real x, Real y, Real z) { return 1 / norm3d(x, y, z); }            \
  inline Real rnorm4d##f(Real x, Real y, Real z, Real w) { return 1 / norm4d(x, y, z, w); } \
  inline Real rnorm##f(int count, const Real* parts) { return 1 / norm##f(count, parts); }
GPULAB_LENGTHS(double, )
GPULAB_LENGTHS(float, f)
#undef GPULAB_LENGTHS

#define GPULAB_MIN_MAX(Result, Left, Right)                                      \
  inline Result min(Left a, Right b) { return gpulab::emulator::smaller(a, b); } \
  inline Result max(Left a, Right b) { return gpulab::emulator::larger(a, b); }
GPULAB_MIN_MAX(float, float, float)
GPULAB_MIN_MAX(double, double, double)
GPULAB_MIN_MAX(double, float, double)
GPULAB_MIN_MAX(double, double, float)
#undef GPULAB_MIN_MAX

// Arithmetic in each rounding mode, as in __fadd_rz and __dsqrt_ru.
#define GPULAB_COMPUTE(operation, mode, ...)                        \
  gpulab::emulator::compute(gpulab::emulator::Operation::operation, \
                            gpulab::emulator::Rounding::mode, __VA_ARGS__)
#define GPULAB_ROUNDED(Real, letter, fma, mode)                                                   \
  inline Real __##letter##add_##mode(Real a, Real b) { return GPULAB_COMPUTE(add, mode, a, b); }  \
  inline Real __##letter##sub_##mode(Real a, Real b) {                                            \
    return GPULAB_COMPUTE(subtract, mode, a, b);                                                  \
  }                                                                                               \
  inline Real __##letter##mul_##mode(Real a, Real b) {                                            \
    return GPULAB_COMPUTE(multiply, mode, a, b);                                                  \
  }                                                                                               \
  inline Real __##letter##div_##mode(Real a, Real b) {                                            \
    return GPULAB_COMPUTE(divide, mode, a, b);                                                    \
  }                                                                                               \
  inline Real __##letter##rcp_##mode(Real x) { return GPULAB_COMPUTE(divide, mode, Real{1}, x); } \
  inline Real __##letter##sqrt_##mode(Real x) { return GPULAB_COMPUTE(square_root, mode, x); }    \
  inline Real __##fma##_##mode(Real a, Real b, Real c) {                                          \
    return GPULAB_COMPUTE(fused, mode, a, b, c);                                                  \
  }
GPULAB_EACH_ROUNDING(GPULAB_ROUNDED, float, f, fmaf)
GPULAB_EACH_ROUNDING(GPULAB_ROUNDED, double, d, fma)
#undef GPULAB_ROUNDED
#undef GPULAB_COMPUTE

inline float __fdividef(float a, float b) { return a / b; }
inline float fdividef(float a, float b) { return a / b; }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }

#endif
