// CUDA's functions on integers: bits, wide products, and the bytes or halves of a word.
#pragma once

#include <stdlib.h>

#include "number_services.h"
#include "vector_types.h"

// A .cpp file has none of these with CUDA either, and may define its own.
#ifdef __CUDACC__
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

#define GPULAB_NAMED_MIN_MAX(prefix, Integer)                            \
  inline Integer prefix##min(Integer a, Integer b) { return min(a, b); } \
  inline Integer prefix##max(Integer a, Integer b) { return max(a, b); }
GPULAB_NAMED_MIN_MAX(u, unsigned)
GPULAB_NAMED_MIN_MAX(ll, long long)
GPULAB_NAMED_MIN_MAX(ull, unsigned long long)
#undef GPULAB_NAMED_MIN_MAX
#endif

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned __fns(unsigned mask, unsigned base, int offset) {
  return gpulab::emulator::find_set_bit(mask, base, offset);
}

inline unsigned __brev(unsigned x) {
  x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
  x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
  return __builtin_bswap32((x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f));
}
inline unsigned long long __brevll(unsigned long long x) {
  return uint64_t{__brev(x)} << 32 | __brev(x >> 32);
}

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t{high} << 32 | low) << (shift < 32 ? shift : 32) >> 32;
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t{high} << 32 | low) >> (shift < 32 ? shift : 32);
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_lc(low, high, shift & 31);
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_rc(low, high, shift & 31);
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

inline int __mulhi(int a, int b) { return int64_t{a} * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return __int128_t{a} * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return __uint128_t{a} * b >> 64;
}
inline int __mul24(int a, int b) { return (a << 8 >> 8) * (b << 8 >> 8); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline unsigned __sad(int a, int b, unsigned sum) { return llabs(int64_t{a} - b) + sum; }
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) { return llabs(int64_t{a} - b) + sum; }
inline int __hadd(int a, int b) { return (int64_t{a} + b) >> 1; }
inline int __rhadd(int a, int b) { return (int64_t{a} + b + 1) >> 1; }
inline unsigned __uhadd(unsigned a, unsigned b) { return (uint64_t{a} + b) >> 1; }
inline unsigned __urhadd(unsigned a, unsigned b) { return (uint64_t{a} + b + 1) >> 1; }

#define GPULAB_DOT_PRODUCTS(Word, Bytes, is_signed)                             \
  inline Word __dp4a(Word a, Word b, Word sum) {                                \
    return gpulab::emulator::dot_product(a, 8, is_signed, b, is_signed) + sum;  \
  }                                                                             \
  inline Word __dp4a(Bytes a, Bytes b, Word sum) {                              \
    return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w + sum;                 \
  }                                                                             \
  inline Word __dp2a_lo(Word a, Word b, Word sum) {                             \
    return gpulab::emulator::dot_product(a, 16, is_signed, b, is_signed) + sum; \
  }                                                                             \
  inline Word __dp2a_hi(Word a, Word b, Word sum) { return __dp2a_lo(a, b >> 16, sum); }
GPULAB_DOT_PRODUCTS(int, char4, true)
GPULAB_DOT_PRODUCTS(unsigned, uchar4, false)
#undef GPULAB_DOT_PRODUCTS

// As in __vadd4 and __vmaxs2. The digit is the number of parts.
#define GPULAB_PACKED(name, parts, operation, is_signed)                                     \
  inline unsigned __v##name##parts(unsigned a, unsigned b) {                                 \
    return compute_packed(gpulab::emulator::Packed::operation, 32 / parts, is_signed, a, b); \
  }
#define GPULAB_BOTH_SIGNS(name, parts, operation) \
  GPULAB_PACKED(name##s, parts, operation, true) GPULAB_PACKED(name##u, parts, operation, false)
#define GPULAB_COMPARISON(name, parts, operation, is_signed)                   \
  GPULAB_PACKED(cmp##name, parts, operation, is_signed)                        \
  inline unsigned __vset##name##parts(unsigned a, unsigned b) {                \
    return __vcmp##name##parts(a, b) & (parts == 4 ? 0x01010101 : 0x00010001); \
  }
#define GPULAB_ORDER(name, parts) \
  GPULAB_COMPARISON(name##s, parts, name, true) GPULAB_COMPARISON(name##u, parts, name, false)
#define GPULAB_ALL_PACKED(parts)                                                 \
  GPULAB_PACKED(add, parts, add, false)                                          \
  GPULAB_PACKED(sub, parts, subtract, false)                                     \
  GPULAB_PACKED(addss, parts, add_saturated, true)                               \
  GPULAB_PACKED(addus, parts, add_saturated, false)                              \
  GPULAB_PACKED(subss, parts, subtract_saturated, true)                          \
  GPULAB_PACKED(subus, parts, subtract_saturated, false)                         \
  GPULAB_PACKED(haddu, parts, average_down, false)                               \
  GPULAB_BOTH_SIGNS(absdiff, parts, distance)                                    \
  GPULAB_BOTH_SIGNS(avg, parts, average)                                         \
  GPULAB_BOTH_SIGNS(max, parts, larger)                                          \
  GPULAB_BOTH_SIGNS(min, parts, smaller)                                         \
  GPULAB_BOTH_SIGNS(sad, parts, sum_of_distances)                                \
  GPULAB_COMPARISON(eq, parts, eq, false)                                        \
  GPULAB_COMPARISON(ne, parts, ne, false)                                        \
  GPULAB_ORDER(lt, parts)                                                        \
  GPULAB_ORDER(le, parts)                                                        \
  GPULAB_ORDER(gt, parts)                                                        \
  GPULAB_ORDER(ge, parts)                                                        \
  inline unsigned __vneg##parts(unsigned a) { return __vsub##parts(0, a); }      \
  inline unsigned __vnegss##parts(unsigned a) { return __vsubss##parts(0, a); }  \
  inline unsigned __vabs##parts(unsigned a) { return __vabsdiffs##parts(a, 0); } \
  inline unsigned __vabsss##parts(unsigned a) { return __vmaxs##parts(a, __vnegss##parts(a)); }
GPULAB_ALL_PACKED(2)
GPULAB_ALL_PACKED(4)
#undef GPULAB_ALL_PACKED
#undef GPULAB_ORDER
#undef GPULAB_COMPARISON
#undef GPULAB_BOTH_SIGNS
#undef GPULAB_PACKED
