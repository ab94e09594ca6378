// Conversions, arithmetic in each rounding mode, integer intrinsics, maths functions and atomics.
#include <math_constants.h>

#include "show.cuh"

#define EACH_ROUNDING(name, ...)                                                            \
  SHOW(name##_rn(__VA_ARGS__)), SHOW(name##_rz(__VA_ARGS__)), SHOW(name##_ru(__VA_ARGS__)), \
      SHOW(name##_rd(__VA_ARGS__))
#define BOTH_WIDTHS(name, ...) SHOW(name##2(__VA_ARGS__)), SHOW(name##4(__VA_ARGS__))
#define BOTH_SIGNS(name) BOTH_WIDTHS(name##s, a, b), BOTH_WIDTHS(name##u, a, b)

__global__ void plain_cpp() {
  const int lane = threadIdx.x;
  const float x = floats[lane];
  const double wide = x;
  SHOW(int(x)), SHOW(unsigned(x)), SHOW((long long)x), SHOW((unsigned long long)x);
  SHOW(int(wide)), SHOW(unsigned(wide)), SHOW((long long)wide), SHOW((unsigned long long)wide);
  SHOW(int(short(x))), SHOW(int((unsigned short)x)), SHOW(int((signed char)x)),
      SHOW(int((unsigned char)x));
  SHOW(int(short(wide))), SHOW(int((unsigned char)wide));
  int implicit = 1;
  implicit *= x;
  SHOW(implicit);
}

__global__ void wide_shifts() {
  const int lane = threadIdx.x,
            count = lane < 28 ? 4 * lane : int(words[lane - 27] + (lane & 1) * 0xfffffff0);
  unsigned a = words[22];
  const long long wide = 0x8123456789abcdefull + words[0];
  SHOW(a << count), SHOW(a >> count), SHOW(int(a) >> count);
  SHOW(wide << count), SHOW(wide >> count), SHOW((unsigned long long)wide >> count);
  SHOW(a <<= count);
}

__global__ void rounding() {
  const int lane = threadIdx.x;
  const float x = floats[lane], y = floats[second_of(lane)], z = floats[third_of(lane)];
  const double p = lane % 4 == 3 ? x : __dmul_rn(x, 1.1), q = y, r = z;
  const unsigned word = words[lane];
  const unsigned long long wide = (unsigned long long)word << 32 | words[second_of(lane)];
  EACH_ROUNDING(__float2int, x), EACH_ROUNDING(__float2uint, x);
  EACH_ROUNDING(__float2ll, x), EACH_ROUNDING(__float2ull, x);
  EACH_ROUNDING(__double2int, p), EACH_ROUNDING(__double2uint, p);
  EACH_ROUNDING(__double2ll, p), EACH_ROUNDING(__double2ull, p), EACH_ROUNDING(__double2float, p);
  EACH_ROUNDING(__int2float, word), EACH_ROUNDING(__uint2float, word);
  EACH_ROUNDING(__ll2float, wide), EACH_ROUNDING(__ull2float, wide);
  EACH_ROUNDING(__ll2double, wide), EACH_ROUNDING(__ull2double, wide);
  EACH_ROUNDING(__fadd, x, y), EACH_ROUNDING(__fsub, x, y), EACH_ROUNDING(__fmul, x, y);
  EACH_ROUNDING(__fdiv, x, y), EACH_ROUNDING(__frcp, x), EACH_ROUNDING(__fsqrt, x);
  EACH_ROUNDING(__fmaf, x, y, z);
  EACH_ROUNDING(__dadd, p, q), EACH_ROUNDING(__dmul, p, q), EACH_ROUNDING(__ddiv, p, q);
  EACH_ROUNDING(__dsqrt, p), EACH_ROUNDING(__fma, p, q, r);
  SHOW(__dsub_rd(p, q)), SHOW(__drcp_ru(p)), SHOW(__int2double_rn(word)), SHOW(__frsqrt_rn(x));
  SHOW(__saturatef(x)), SHOW(min(x, y)), SHOW(max(x, y)), SHOW(max(p, q));
  SHOW(__hiloint2double(__double2loint(1.0 / (lane + 1)), __double2hiint(lane)));
}

__global__ void integers() {
  const int lane = threadIdx.x;
  const unsigned a = words[lane], b = lane % 8 == 5 ? a : words[second_of(lane)],
                 c = words[third_of(lane)];
  const unsigned long long p = (unsigned long long)a << 32 | b, q = (unsigned long long)c << 32 | a;
  SHOW(__brev(a)), SHOW(__brevll(p)), SHOW(__clzll(p)), SHOW(__ffsll(p)), SHOW(__popcll(p));
  SHOW(__fns(a, lane, 0)), SHOW(__fns(a, lane % 9, 3)), SHOW(__fns(a, lane, -2));
  SHOW(__funnelshift_l(a, b, 3 * lane)), SHOW(__funnelshift_lc(a, b, 3 * lane));
  SHOW(__funnelshift_r(a, b, 3 * lane)), SHOW(__funnelshift_rc(a, b, 3 * lane));
  SHOW(__byte_perm(a, b, c)), SHOW(__mulhi(a, b)), SHOW(__mul24(a, b)), SHOW(__umul24(a, b));
  SHOW(__mul64hi(p, q)), SHOW(__umul64hi(p, q)), SHOW(__sad(a, b, c)), SHOW(__usad(a, b, c));
  SHOW(__rhadd(a, b)), SHOW(__uhadd(a, b)), SHOW(__urhadd(a, b));
  SHOW(llmin(p, q)), SHOW(ullmax(p, q));
  SHOW(__dp4a(a, b, c)), SHOW(__dp4a(int(a), int(b), int(c)));
  SHOW(__dp4a(make_char4(a, b, c, 3), make_char4(c, a, -7, b), 5));
  SHOW(__dp2a_lo(a, b, c)), SHOW(__dp2a_hi(int(a), int(b), int(c)));
  BOTH_WIDTHS(__vadd, a, b), BOTH_WIDTHS(__vsub, a, b), BOTH_WIDTHS(__vhaddu, a, b);
  BOTH_WIDTHS(__vaddss, a, b), BOTH_WIDTHS(__vaddus, a, b);
  BOTH_WIDTHS(__vsubss, a, b), BOTH_WIDTHS(__vsubus, a, b);
  BOTH_WIDTHS(__vneg, a), BOTH_WIDTHS(__vnegss, a), BOTH_WIDTHS(__vabs, a),
      BOTH_WIDTHS(__vabsss, a);
  BOTH_SIGNS(__vabsdiff), BOTH_SIGNS(__vavg), BOTH_SIGNS(__vmax), BOTH_SIGNS(__vmin),
      BOTH_SIGNS(__vsad);
  BOTH_WIDTHS(__vcmpeq, a, b), BOTH_WIDTHS(__vsetne, a, b);
  BOTH_SIGNS(__vcmplt), BOTH_SIGNS(__vcmpge), BOTH_SIGNS(__vsetle), BOTH_SIGNS(__vsetgt);
}

__global__ void maths() {
  const float x = (int(threadIdx.x) - 16) / 16.0f, y = 6 * x;
  const double p = x, q = y, parts[] = {p, q, 2};
  NEAR(1e-6, rsqrtf(y)), NEAR(1e-6, rcbrtf(y)), NEAR(1e-6, sinpif(y)), NEAR(1e-6, cospif(y));
  NEAR(1e-6, erfinvf(x)), NEAR(1e-6, erfcinvf(x + 1)), NEAR(1e-6, erfcxf(y));
  NEAR(1e-6, normcdff(y)), NEAR(1e-6, normcdfinvf(x)), NEAR(1e-6, cyl_bessel_i0f(y));
  NEAR(1e-6, rhypotf(x, 2)), NEAR(1e-6, norm3df(x, y, 2)), NEAR(1e-6, rnorm4df(x, y, 2, 3));
  NEAR(1e-5, __tanhf(y)), NEAR(1e-6, exp10f(y));
  NEAR(1e-13, sinpi(q * 101)), NEAR(1e-13, cospi(q * 101)), NEAR(1e-13, erfinv(p));
  NEAR(1e-13, erfcinv(exp(-600 * p * p))), NEAR(1e-13, erfcx(4 * q)), NEAR(1e-13, normcdfinv(p));
  NEAR(1e-13, cyl_bessel_i1(8 * q)), NEAR(1e-13, norm(3, parts));
  float sine, cosine;
  sincospif(y, &sine, &cosine);
  NEAR(1e-6, sine), NEAR(1e-6, cosine);
  SHOW(CUDART_PIO2_F * CUDART_L2E_F), SHOW(CUDART_SQRT_2_OVER_PI_F), SHOW(CUDART_L2T_F),
      SHOW(CUDART_LN2);
}

__device__ struct {
  int sum, least;
  unsigned bits, wrapped;
  unsigned short swapped[32];
  long long wide;
  float4 vector;
} totals;

__global__ void atomics() {
  const int lane = threadIdx.x;
  atomicAdd_system(&totals.sum, lane), atomicSub_block(&totals.sum, 3);
  atomicMin_system(&totals.least, words[lane]), atomicXor_system(&totals.bits, words[lane]);
  atomicDec_system(&totals.wrapped, 6), atomicOr(&totals.wide, 1ll << 2 * lane);
  atomicAdd(&totals.vector, make_float4(1, lane, 3, -lane));
  SHOW(atomicCAS(&totals.swapped[lane], lane % 2, 7));
  __syncthreads();
  SHOW(totals.sum), SHOW(totals.least), SHOW(totals.bits), SHOW(totals.wrapped), SHOW(totals.wide);
  SHOW(__ldcv(&totals.swapped[lane])), SHOW(totals.vector.y + totals.vector.z);
}

int main() {
  FILE* const file = fopen("intrinsics.txt", "w");
  for (auto kernel : {plain_cpp, wide_shifts, rounding, integers, maths, atomics})
    run(file, kernel);
  return fclose(file);
}
