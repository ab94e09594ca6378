// The maths that CUDA adds to <math.h>. The fast approximations are computed exactly here.
#pragma once

#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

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
#define __sincosf(x, sine, cosine) gpulab::emulator::sine_and_cosine<float>(x, sine, cosine)
#define sincosf(x, sine, cosine) gpulab::emulator::sine_and_cosine<float>(x, sine, cosine)
#define sincos(x, sine, cosine) gpulab::emulator::sine_and_cosine(x, sine, cosine)
#define rsqrtf(x) (1.0f / sqrtf(x))
#define rsqrt(x) (1 / sqrt(x))
#define sinpif(x) float(sin(M_PI * (x)))
#define cospif(x) float(cos(M_PI * (x)))
#define sinpi(x) sin(M_PI*(x))
#define cospi(x) cos(M_PI*(x))

namespace gpulab::emulator {

template <typename Real>
void sine_and_cosine(double x, Real* sine, Real* cosine) {
  *sine = sin(x);
  *cosine = cos(x);
}

template <typename To, typename From>
To same_bits(From from) {
  union {
    From from;
    To to;
  } both{from};
  return both.to;
}

// A GPU's conversions to integers saturate, and turn NaN into zero.
template <typename Integer>
Integer saturate(double whole, Integer lowest, Integer highest) {
  if (whole != whole) return 0;
  return whole <= lowest ? lowest : whole >= highest ? highest : Integer(whole);
}

}  // namespace gpulab::emulator

#define GPULAB_MIN_MAX(Result, Left, Right)                                    \
  inline Result min(Left a, Right b) { return (Result)a < (Result)b ? a : b; } \
  inline Result max(Left a, Right b) { return (Result)a > (Result)b ? a : b; }
#define GPULAB_INTEGER_MIN_MAX(Integer)                                \
  GPULAB_MIN_MAX(Integer, Integer, Integer)                            \
  GPULAB_MIN_MAX(unsigned Integer, unsigned Integer, unsigned Integer) \
  GPULAB_MIN_MAX(unsigned Integer, Integer, unsigned Integer)          \
  GPULAB_MIN_MAX(unsigned Integer, unsigned Integer, Integer)
GPULAB_INTEGER_MIN_MAX(int)
GPULAB_INTEGER_MIN_MAX(long)
GPULAB_INTEGER_MIN_MAX(long long)
#undef GPULAB_INTEGER_MIN_MAX
#undef GPULAB_MIN_MAX

inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }
inline double min(float a, double b) { return fmin(a, b); }
inline double max(float a, double b) { return fmax(a, b); }
inline double min(double a, float b) { return fmin(a, b); }
inline double max(double a, float b) { return fmax(a, b); }
inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }

inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fdividef(float a, float b) { return a / b; }
inline float fdividef(float a, float b) { return a / b; }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline float __frcp_rn(float x) { return 1.0f / x; }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __frsqrt_rn(float x) { return float(1.0 / sqrt(double(x))); }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0.0f), 1.0f); }
inline float normcdff(float x) { return 0.5f * erfcf(-x * float(M_SQRT1_2)); }
inline double normcdf(double x) { return 0.5 * erfc(-x * M_SQRT1_2); }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }

#define GPULAB_TO_INTEGER(suffix, round)                           \
  inline int __float2int_##suffix(float x) {                       \
    return gpulab::emulator::saturate(round(x), INT_MIN, INT_MAX); \
  }                                                                \
  inline int __double2int_##suffix(double x) {                     \
    return gpulab::emulator::saturate(round(x), INT_MIN, INT_MAX); \
  }                                                                \
  inline unsigned __float2uint_##suffix(float x) {                 \
    return gpulab::emulator::saturate(round(x), 0u, UINT_MAX);     \
  }
GPULAB_TO_INTEGER(rn, rint)
GPULAB_TO_INTEGER(rz, trunc)
GPULAB_TO_INTEGER(ru, ceil)
GPULAB_TO_INTEGER(rd, floor)
#undef GPULAB_TO_INTEGER
inline float __int2float_rn(int x) { return float(x); }
inline float __uint2float_rn(unsigned x) { return float(x); }
inline float __double2float_rn(double x) { return float(x); }

#define GPULAB_REINTERPRET(name, To, From) \
  inline To name(From x) { return gpulab::emulator::same_bits<To>(x); }
GPULAB_REINTERPRET(__float_as_int, int, float)
GPULAB_REINTERPRET(__float_as_uint, unsigned, float)
GPULAB_REINTERPRET(__int_as_float, float, int)
GPULAB_REINTERPRET(__uint_as_float, float, unsigned)
GPULAB_REINTERPRET(__double_as_longlong, long long, double)
GPULAB_REINTERPRET(__longlong_as_double, double, long long)
#undef GPULAB_REINTERPRET

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __mulhi(int a, int b) { return int64_t{a} * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mul24(int a, int b) { return (a << 8 >> 8) * (b << 8 >> 8); }
inline unsigned __sad(int a, int b, unsigned sum) { return llabs(int64_t{a} - b) + sum; }

inline unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed |= (x >> bit & 1) << (31 - bit);
  return reversed;
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t{high} << 32 | low) << (shift & 31) >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t{high} << 32 | low) >> (shift & 31);
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}
