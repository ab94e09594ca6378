// half and bfloat16: every conversion in each rounding mode, and arithmetic alone and in pairs.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "show.cuh"

#define EACH_ROUNDING(name, value) \
  SHOW(name##_rn(value)), SHOW(name##_rz(value)), SHOW(name##_ru(value)), SHOW(name##_rd(value))
#define BOTH_WAYS(name, integer, value) \
  EACH_ROUNDING(__##name##2##integer, a), EACH_ROUNDING(__##integer##2##name, value)
#define CONVERSIONS(name)                                                                       \
  const auto a = __float2##name(x);                                                             \
  EACH_ROUNDING(__float2##name, x), SHOW(__double2##name(x * 1.0000000001));                    \
  BOTH_WAYS(name, short, word), BOTH_WAYS(name, ushort, word), BOTH_WAYS(name, int, word);      \
  BOTH_WAYS(name, uint, word), BOTH_WAYS(name, ll, wide), BOTH_WAYS(name, ull, wide);           \
  SHOW(__##name##2char_rz(a)), SHOW(__##name##2uchar_rz(a)), SHOW(short(a)), SHOW(unsigned(a)); \
  SHOW((long long)a), SHOW((unsigned char)a), SHOW(bool(a))

__global__ void conversions() {
  const int lane = threadIdx.x;
  const float x = floats[lane];
  const unsigned word = words[lane];
  const long long wide = lane % 2 ? int(word) : (long long)word << 32 | 1;
  {
    CONVERSIONS(half);
  }
  {
    CONVERSIONS(bfloat16);
  }
  SHOW(half(__half_raw{(unsigned short)word})), SHOW(__nv_bfloat16_raw(nv_bfloat16(x)).x);
}

template <typename Single, typename Pair>
__global__ void arithmetic() {
  const int lane = threadIdx.x;
  const Single a = floats[lane], b = floats[second_of(lane)], c = floats[third_of(lane)];
  SHOW(a + b), SHOW(a - b), SHOW(a * b), SHOW(a / b), SHOW(-a), SHOW(__habs(a));
  SHOW(__hadd_sat(a, b)), SHOW(__hsub_rn(a, b)), SHOW(__hmul_sat(a, b));
  SHOW(__hfma(a, b, c)), SHOW(__hfma_sat(a, b, c)), SHOW(__hfma_relu(a, b, c));
  SHOW(__hmax(a, b)), SHOW(__hmin(a, b)), SHOW(__hmax_nan(a, b)), SHOW(__hmin_nan(a, b));
  SHOW(__hne(a, b)), SHOW(__hneu(a, b)), SHOW(__hequ(a, b)), SHOW(__hltu(a, b)), SHOW(a != b);
  SHOW(__hisinf(a)), SHOW(hrint(a)), SHOW(hceil(a)), SHOW(hsqrt(a)), SHOW(hrcp(a)), SHOW(hrsqrt(a));
  Single counter = a;
  SHOW(counter++), SHOW(--counter);

  const Pair p(a, c), q(b, c), r(c, a);
  SHOW(p + q), SHOW(p / q), SHOW(__hmul2_sat(p, q)), SHOW(__hfma2_relu(p, q, r)),
      SHOW(__hcmadd(p, q, r));
  SHOW(__hne2(p, q)), SHOW(__hgeu2(p, q)), SHOW(__hle2_mask(p, q)), SHOW(__hbequ2(p, q));
  SHOW(p == q), SHOW(p != Pair(b, a)), SHOW(p != q), SHOW(__hisnan2(p)), SHOW(h2trunc(p));

  const Single small = (lane + 1) / 8.0f;
  NEAR(1e-2, hexp(small)), NEAR(1e-2, hexp10(small)), NEAR(1e-2, hlog2(small)),
      NEAR(1e-2, htanh(small));
  NEAR(1e-2, __high2float(h2rsqrt(Pair(a, small))));
}

template <__nv_fp8_interpretation_t kind, typename Single, typename Pair, typename Quad>
__global__ void eight_bits() {
  const int lane = threadIdx.x;
  const float x = floats[lane], y = noise(lane) / 64;
  SHOW(__nv_cvt_float_to_fp8(x, __NV_SATFINITE, kind));
  SHOW(__nv_cvt_double_to_fp8(isnan(x) ? 464 : x, __NV_NOSAT, kind));
  SHOW(__nv_cvt_halfraw2_to_fp8x2(half2(x, y), __NV_SATFINITE, kind));
  SHOW(__nv_cvt_fp8_to_halfraw(255 - 8 * lane - lane % 8, kind).x);
  SHOW(float(Single(y))), SHOW(half(Single(nv_bfloat16(x)))), SHOW(short(Single(x))),
      SHOW(Single(lane).__x);
  SHOW(float2(Pair(make_float2(y, x))).x), SHOW(Quad(make_float4(x, y, 1, -y)).__x);
  SHOW(float4(Quad(half2(1, 2), half2(y, x))).z);
}

int main() {
  FILE* const file = fopen("halves.txt", "w");
  run(file, conversions);
  run(file, arithmetic<half, half2>);
  run(file, arithmetic<nv_bfloat16, nv_bfloat162>);
  run(file, eight_bits<__NV_E4M3, __nv_fp8_e4m3, __nv_fp8x2_e4m3, __nv_fp8x4_e4m3>);
  run(file, eight_bits<__NV_E5M2, __nv_fp8_e5m2, __nv_fp8x2_e5m2, __nv_fp8x4_e5m2>);
  return fclose(file);
}
