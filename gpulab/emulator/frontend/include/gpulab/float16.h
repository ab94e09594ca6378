// half and bfloat16, alone and in pairs. Each operation is done in double and rounded once.
//
// The conversions mirror CUDA's, ambiguities included: `h + 1.0f` fails here as it does in nvcc.
#pragma once

#include "../cuda_runtime.h"

namespace gpulab::emulator {

#define GPULAB_EACH_NUMBER(APPLY) \
  APPLY(float)                    \
  APPLY(short)                    \
  APPLY(unsigned short)           \
  APPLY(int)                      \
  APPLY(unsigned)                 \
  APPLY(long)                     \
  APPLY(unsigned long)            \
  APPLY(long long)                \
  APPLY(unsigned long long)

#define GPULAB_EACH_ARITHMETIC(APPLY) APPLY(+, +=, add) APPLY(-, -=, sub) APPLY(*, *=, mul)

#define GPULAB_EACH_COMPARISON(APPLY) \
  APPLY(==, eq) APPLY(<, lt) APPLY(<=, le) APPLY(>, gt) APPLY(>=, ge)

#define GPULAB_EACH_FUNCTION(APPLY) \
  APPLY(sqrt)                       \
  APPLY(exp)                        \
  APPLY(exp2)                       \
  APPLY(log)                        \
  APPLY(log2) APPLY(log10) APPLY(sin) APPLY(cos) APPLY(floor) APPLY(ceil) APPLY(trunc) APPLY(rint)

template <Format format>
struct Float16 {
  using Operand = const Float16&;
  uint16_t bits;

  Float16(double value) : bits(round_to_16_bits(format, value)) {}
  GPULAB_VISIBLE_COPIES(Float16)

  static Float16 from_bits(uint16_t bits) { return same_bits<Float16>(bits); }
  double wide() const { return widen_16_bits(format, bits); }
  operator bool() const { return wide() != 0; }

#define GPULAB_CONVERSION(Number)                   \
  Float16(Number value) : Float16(double(value)) {} \
  operator Number() const { return (Number)wide(); }
  GPULAB_EACH_NUMBER(GPULAB_CONVERSION)
#undef GPULAB_CONVERSION

#define GPULAB_ARITHMETIC(op, assign, name)                                         \
  friend Float16 operator op(Operand a, Operand b) { return a.wide() op b.wide(); } \
  friend Float16& operator assign(Float16& a, Operand b) { return a = a op b; }     \
  friend Float16 __h##name(Operand a, Operand b) { return a op b; }
  GPULAB_EACH_ARITHMETIC(GPULAB_ARITHMETIC)
  GPULAB_ARITHMETIC(/, /=, div)
#undef GPULAB_ARITHMETIC

#define GPULAB_COMPARISON(op, name)                                              \
  friend bool operator op(Operand a, Operand b) { return a.wide() op b.wide(); } \
  friend bool __h##name(Operand a, Operand b) { return a op b; }
  GPULAB_EACH_COMPARISON(GPULAB_COMPARISON)
#undef GPULAB_COMPARISON
  friend bool operator!=(Operand a, Operand b) { return !(a == b); }
  friend bool __hne(Operand a, Operand b) { return islessgreater(a.wide(), b.wide()); }

#define GPULAB_FUNCTION(name) \
  friend Float16 h##name(Operand a) { return ::name(a.wide()); }
  GPULAB_EACH_FUNCTION(GPULAB_FUNCTION)
#undef GPULAB_FUNCTION
  friend Float16 hrcp(Operand a) { return 1 / a.wide(); }
  friend Float16 hrsqrt(Operand a) { return 1 / ::sqrt(a.wide()); }

  friend Float16 operator+(Operand a) { return a; }
  friend Float16 operator-(Operand a) { return -a.wide(); }
  friend Float16 __hneg(Operand a) { return -a; }
  friend Float16 __habs(Operand a) { return fabs(a.wide()); }
  friend Float16 __hfma(Operand a, Operand b, Operand c) {
    return fma(a.wide(), b.wide(), c.wide());
  }
  friend bool __hisnan(Operand a) { return isnan(a.wide()); }
  friend int __hisinf(Operand a) { return isinf(a.wide()) ? (a.wide() > 0 ? 1 : -1) : 0; }
  friend Float16 __hmax(Operand a, Operand b) { return fmax(a.wide(), b.wide()); }
  friend Float16 __hmin(Operand a, Operand b) { return fmin(a.wide(), b.wide()); }
  friend Float16 __hmax_nan(Operand a, Operand b) { return keep_nan(fmax, a.wide(), b.wide()); }
  friend Float16 __hmin_nan(Operand a, Operand b) { return keep_nan(fmin, a.wide(), b.wide()); }

 private:
  static double keep_nan(double (*choose)(double, double), double a, double b) {
    return isunordered(a, b) ? NAN : choose(a, b);
  }
};

template <Format format>
struct alignas(4) Float16Pair {
  using Single = Float16<format>;
  // By value: the copy is one 4-byte access, as on a GPU, where a reference would make two.
  using Pair = Float16Pair;
  Single x, y;

  Float16Pair(const Single& x, const Single& y) : x(x), y(y) {}
  GPULAB_VISIBLE_COPIES(Float16Pair)

#define GPULAB_ARITHMETIC(op, assign, name)                                    \
  friend Pair operator op(Pair a, Pair b) { return {a.x op b.x, a.y op b.y}; } \
  friend Pair& operator assign(Pair& a, Pair b) { return a = a op b; }         \
  friend Pair __h##name##2(Pair a, Pair b) { return a op b; }
  GPULAB_EACH_ARITHMETIC(GPULAB_ARITHMETIC)
#undef GPULAB_ARITHMETIC
  friend Pair operator/(Pair a, Pair b) { return {a.x / b.x, a.y / b.y}; }
  friend Pair& operator/=(Pair& a, Pair b) { return a = a / b; }
  friend Pair __h2div(Pair a, Pair b) { return a / b; }

#define GPULAB_COMPARISON(op, name)                                            \
  friend bool operator op(Pair a, Pair b) { return a.x op b.x && a.y op b.y; } \
  friend bool __hb##name##2(Pair a, Pair b) { return a op b; }                 \
  friend Pair __h##name##2(Pair a, Pair b) { return {int(a.x op b.x), int(a.y op b.y)}; }
  GPULAB_EACH_COMPARISON(GPULAB_COMPARISON)
#undef GPULAB_COMPARISON

#define GPULAB_FUNCTION(name) \
  friend Pair h2##name(Pair a) { return {h##name(a.x), h##name(a.y)}; }
  GPULAB_EACH_FUNCTION(GPULAB_FUNCTION)
  GPULAB_FUNCTION(rcp)
#undef GPULAB_FUNCTION

  friend Pair operator-(Pair a) { return {-a.x, -a.y}; }
  friend Pair __hneg2(Pair a) { return -a; }
  friend Pair __habs2(Pair a) { return {__habs(a.x), __habs(a.y)}; }
  friend Pair __hfma2(Pair a, Pair b, Pair c) {
    return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};
  }
  friend Pair __hmax2(Pair a, Pair b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }
  friend Pair __hmin2(Pair a, Pair b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }
  friend Pair __hmax2_nan(Pair a, Pair b) { return {__hmax_nan(a.x, b.x), __hmax_nan(a.y, b.y)}; }
  friend Pair __hmin2_nan(Pair a, Pair b) { return {__hmin_nan(a.x, b.x), __hmin_nan(a.y, b.y)}; }
  friend float __low2float(Pair a) { return a.x; }
  friend float __high2float(Pair a) { return a.y; }
  friend Pair __lowhigh2highlow(Pair a) { return {a.y, a.x}; }
};

#undef GPULAB_EACH_NUMBER
#undef GPULAB_EACH_ARITHMETIC
#undef GPULAB_EACH_COMPARISON
#undef GPULAB_EACH_FUNCTION

}  // namespace gpulab::emulator

// The functions that have the type in their name: `name` is half or bfloat16.
#define GPULAB_FLOAT16_FUNCTIONS(name, Single, Pair)                                        \
  inline Single __float2##name(float x) { return x; }                                       \
  inline Single __float2##name##_rn(float x) { return x; }                                  \
  inline Single __double2##name(double x) { return x; }                                     \
  inline Single __int2##name##_rn(int x) { return x; }                                      \
  inline float __##name##2float(const Single& x) { return x; }                              \
  inline int __##name##2int_rn(const Single& x) { return __float2int_rn(x); }               \
  inline int __##name##2int_rz(const Single& x) { return __float2int_rz(x); }               \
  inline unsigned short __##name##_as_ushort(const Single& x) { return x.bits; }            \
  inline short __##name##_as_short(const Single& x) { return x.bits; }                      \
  inline Single __ushort_as_##name(unsigned short bits) { return Single::from_bits(bits); } \
  inline Single __short_as_##name(short bits) { return Single::from_bits(bits); }           \
  inline Pair make_##name##2(const Single& x, const Single& y) { return {x, y}; }           \
  inline Pair __halves2##name##2(const Single& x, const Single& y) { return {x, y}; }       \
  inline Pair __##name##2##name##2(const Single& x) { return {x, x}; }                      \
  inline Pair __float2##name##2_rn(float x) { return {x, x}; }                              \
  inline Pair __floats2##name##2_rn(float x, float y) { return {x, y}; }                    \
  inline Pair __float22##name##2_rn(float2 a) { return {a.x, a.y}; }                        \
  inline float2 __##name##22float2(Pair a) { return {a.x, a.y}; }                           \
  inline Single __low2##name(Pair a) { return a.x; }                                        \
  inline Single __high2##name(Pair a) { return a.y; }                                       \
  inline Pair __low2##name##2(Pair a) { return {a.x, a.x}; }                                \
  inline Pair __high2##name##2(Pair a) { return {a.y, a.y}; }                               \
  inline Pair __lows2##name##2(Pair a, Pair b) { return {a.x, b.x}; }                       \
  inline Pair __highs2##name##2(Pair a, Pair b) { return {a.y, b.y}; }                      \
  GPULAB_SHUFFLES(Single)                                                                   \
  GPULAB_SHUFFLES(Pair)                                                                     \
  GPULAB_ATOMIC(atomicAdd, Single, old + value)                                             \
  GPULAB_ATOMIC(atomicAdd, Pair, old + value)
