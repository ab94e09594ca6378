// Inline PTX, and the tensor cores through it and through WMMA.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include "show.cuh"

// In the text, %0 is the result. %1 to %3 are words, %4 to %6 floats, %7 and %8 have 64 bits, %9 is
// a double, %10 has 16 bits, and %11 is the lane.
#define RUN(Type, constraint, text, Shown, error)                                             \
  {                                                                                           \
    Type result;                                                                              \
    asm volatile("{" text ";}"                                                                \
                 : constraint(result)                                                         \
                 : "r"(a), "r"(b), "r"(c), "f"(x), "f"(y), "f"(z), "l"(p), "l"(q), "d"(wide), \
                   "h"(narrow), "r"(lane));                                                   \
    show(text, error, Shown(result));                                                         \
  }
#define SHORT(text) RUN(uint16_t, "=h", text, uint16_t, 0)
#define WORD(text) RUN(unsigned, "=r", text, unsigned, 0)
#define LONG(text) RUN(uint64_t, "=l", text, uint64_t, 0)
#define FLOAT(text) RUN(float, "=f", text, float, 0)
#define DOUBLE(text) RUN(double, "=d", text, double, 0)
#define ROUGH(text) RUN(float, "=f", text, double, 2e-5)

__global__ void registers() {
  const unsigned lane = threadIdx.x;
  const unsigned a = words[lane], b = words[second_of(lane)], c = words[third_of(lane)];
  float x = floats[lane];
  const float y = floats[second_of(lane)], z = floats[third_of(lane)];
  const uint64_t p = uint64_t{a} << 32 | b, q = uint64_t{c} << 32 | a;
  const double wide = __dmul_rn(x, 1.1);
  const uint16_t narrow = __half_as_ushort(x);

  WORD("mov.u32 %0, %%laneid");
  WORD("mov.u32 %0, %lanemask_lt");
  WORD("mov.u32 %0, %%lanemask_le");
  WORD("mov.u32 %0, %%lanemask_gt");
  WORD("mov.u32 %0, %%lanemask_ge");
  WORD("mov.u32 %0, %%lanemask_eq");
  WORD("mov.u32 %0, %%ntid.x");
  WORD("mov.u32 %0, WARP_SZ");

  LONG("mov.b64 %0, {%1, %2}");
  WORD("mov.b64 {_, %0}, %7");
  FLOAT("mov.f32 %0, 0f3fc00000");
  FLOAT("mul.f32 %0, %4, -1.5");

  WORD("add.s32 %0, %1, -3");
  WORD("add.sat.s32 %0, %1, %2");
  LONG("sub.u64 %0, %7, %8");
  WORD("mul.lo.u32 %0, %1, %2");
  WORD("mul.hi.s32 %0, %1, %2");
  LONG("mul.wide.s32 %0, %1, %2");
  LONG("mul.hi.u64 %0, %7, %8");
  LONG("mad.wide.u32 %0, %1, %2, %7");
  WORD("mad.hi.u32 %0, %1, %2, %3");
  WORD("div.s32 %0, %1, 7");
  WORD("rem.s32 %0, %1, 7");
  WORD("abs.s32 %0, %1");
  WORD("neg.s32 %0, %1");
  WORD("min.s32 %0, %1, %2");
  WORD("max.u32 %0, %1, %2");
  WORD("sad.s32 %0, %1, %2, %3");
  WORD("dp4a.s32.u32 %0, %1, %2, %3");
  WORD("dp2a.hi.u32.s32 %0, %1, %2, %3");
  WORD("vabsdiff4.u32.u32.u32.add %0, %1, %2, %3");

  WORD("and.b32 %0, %1, 0xff0f");
  WORD("not.b32 %0, %1");
  WORD("lop3.b32 %0, %1, %2, %3, 0xea");
  WORD("shl.b32 %0, %1, %2");
  WORD("shr.s32 %0, %1, %2");
  LONG("shr.u64 %0, %7, %11");
  WORD("shf.l.wrap.b32 %0, %1, %2, %3");
  WORD("shf.r.clamp.b32 %0, %1, %2, %3");
  WORD("popc.b64 %0, %7");
  WORD("clz.b32 %0, %1");
  WORD("brev.b32 %0, %1");
  WORD("bfind.u32 %0, %1");
  WORD("bfind.shiftamt.s32 %0, %1");
  WORD("bfe.u32 %0, %1, %11, 9");
  WORD("bfe.s32 %0, %1, 12, %11");
  WORD("bfi.b32 %0, %1, %2, %11, 10");
  WORD("prmt.b32 %0, %1, %2, %3");

  FLOAT("add.rz.f32 %0, %4, %5");
  FLOAT("add.ftz.f32 %0, %4, %4");
  FLOAT("mul.sat.f32 %0, %4, %5");
  FLOAT("fma.rp.f32 %0, %4, %5, %6");
  FLOAT("div.rm.f32 %0, %4, %5");
  FLOAT("rcp.rn.f32 %0, %4");
  FLOAT("sqrt.rz.f32 %0, %4");
  DOUBLE("fma.rm.f64 %0, %9, %9, %9");
  FLOAT("max.f32 %0, %4, %5");
  FLOAT("min.NaN.f32 %0, %4, %5");
  FLOAT("copysign.f32 %0, %4, %5");
  FLOAT("neg.f32 %0, %4");

  WORD("add.f16x2 %0, %1, %2");
  WORD("fma.rn.relu.f16x2 %0, %1, %2, %3");
  WORD("fma.rn.bf16x2 %0, %1, %2, %3");
  WORD("max.bf16x2 %0, %1, %2");
  SHORT("mul.f16 %0, %10, %10");

  WORD("cvt.rni.s32.f32 %0, %4");
  WORD("cvt.rzi.sat.u8.f32 %0, %4");
  WORD("cvt.rmi.s8.f32 %0, %4");
  LONG("cvt.rpi.u64.f64 %0, %9");
  WORD("cvt.sat.s16.s32 %0, %1");
  WORD("cvt.s8.u32 %0, %1");
  LONG("cvt.s64.s32 %0, %1");
  WORD("cvt.u32.u64 %0, %7");
  FLOAT("cvt.rp.f32.s32 %0, %1");
  DOUBLE("cvt.rz.f64.u64 %0, %7");
  FLOAT("cvt.rmi.f32.f32 %0, %4");
  FLOAT("cvt.rz.f32.f64 %0, %9");
  FLOAT("cvt.f32.f16 %0, %10");
  SHORT("cvt.rz.f16.f32 %0, %4");
  SHORT("cvt.rn.relu.bf16.f32 %0, %4");
  WORD("cvt.rn.f16x2.f32 %0, %4, %5");
  WORD("cvt.rz.bf16x2.f32 %0, %4, %5");
  WORD("cvt.rna.tf32.f32 %0, %4");

  WORD(".reg .pred p; setp.lt.s32 p, %1, %2; selp.u32 %0, 1, 2, p");
  WORD(".reg .pred p, q; setp.geu.f32 p|q, %4, %5; mov.u32 %0, 0; @!q add.u32 %0, %0, 5");
  WORD(
      ".reg .pred p<2>; setp.hi.u32 p0, %1, %2; setp.ne.and.f32 p1, %4, %5, !p0; selp.u32 %0, 1, "
      "0, p1");
  WORD(
      ".reg .pred p; .reg .u32 n; mov.u32 n, 1; AGAIN: mul.lo.u32 n, n, 3; setp.le.u32 p, n, %11; "
      "@p bra AGAIN; mov.u32 %0, n");

  WORD("shfl.sync.bfly.b32 %0, %1, 5, 0x1f, 0xffffffff");
  WORD("shfl.sync.up.b32 %0, %1, 3, 0x1800, -1");
  WORD("shfl.sync.idx.b32 %0, %1, %2, 0x101f, -1");
  WORD(
      ".reg .pred p; .reg .b32 t; shfl.sync.down.b32 t|p, %1, 3, 0x181f, -1; selp.b32 %0, t, 7, p");
  WORD(".reg .pred p; setp.lt.u32 p, %1, %2; vote.sync.ballot.b32 %0, !p, -1");
  WORD(".reg .pred p; elect.sync _|p, -1; selp.u32 %0, 1, 0, p");
  WORD("redux.sync.max.s32 %0, %1, -1");
  WORD("match.any.sync.b32 %0, %2, -1");
  WORD("activemask.b32 %0");
  WORD("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1");

  x = (lane + 1) / 16.0f;
  ROUGH("ex2.approx.ftz.f32 %0, %4");
  ROUGH("lg2.approx.f32 %0, %4");
  ROUGH("tanh.approx.f32 %0, %4");
  ROUGH("rcp.approx.ftz.f32 %0, %4");
  ROUGH("rsqrt.approx.f32 %0, %4");
  ROUGH("sin.approx.f32 %0, %4");
  ROUGH("cos.approx.f32 %0, %4");
}

__device__ unsigned shared_address(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

__device__ __align__(16) unsigned memory[256];

__global__ void memory_and_barriers() {
  __shared__ __align__(128) unsigned cells[256];
  __shared__ uint64_t barrier;
  const unsigned rank = threadIdx.x, own = shared_address(cells) + 16 * rank;
  unsigned* const mine = memory + 4 * rank;
  uint4 v;
  asm volatile("st.global.cs.v4.u32 [%0], {%1, %2, 0xfe, %1};" ::"l"(mine), "r"(rank), "r"(~rank)
               : "memory");
  asm volatile("ld.global.L1::no_allocate.L2::128B.v2.u32 {%0, %1}, [%2];"
               : "=r"(v.x), "=r"(v.y)
               : "l"(mine)
               : "memory");
  asm volatile("ld.s8 %0, [%1 + %2];" : "=r"(v.z) : "l"(mine), "n"(8) : "memory");
  asm volatile("atom.global.max.s32 %0, [%1+4], 5; red.relaxed.gpu.global.add.u32 [%1+4], %2;"
               : "=r"(v.w)
               : "l"(mine), "r"(rank)
               : "memory");
  SHOW(v.x), SHOW(v.y), SHOW(v.z), SHOW(v.w), SHOW(mine[1]);
  asm volatile("membar.gl;\n\tbar.sync 0;" ::: "memory");

  asm volatile(
      "cp.async.cg.shared.global [%0], [%1], 16, %2;\n"
      "cp.async.commit_group;\n"
      "cp.async.wait_group %3;" ::"r"(own),
      "l"(mine), "r"(rank % 5 * 4), "n"(0)
      : "memory");
  asm volatile("bar.sync 1, 64;" ::: "memory");
  asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
               : "r"(own ^ 0x30)
               : "memory");
  SHOW(v.x + v.y), SHOW(v.z + v.w);
  unsigned converted;
  asm("{ .reg .u64 t; cvta.to.shared.u64 t, %1; cvt.u32.u64 %0, t; }"
      : "=r"(converted)
      : "l"(cells + rank));
  SHOW(converted - shared_address(cells)), SHOW(*(unsigned*)__cvta_shared_to_generic(converted));
  if (rank == 0)
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 64;" ::"r"(shared_address(&barrier))
                 : "memory");
  __syncthreads();

  // The second warp hands values to the first, without waiting for it.
  if (rank >= 32) {
    asm volatile("st.shared.u32 [%0], %1; bar.arrive 2, 64;" ::"r"(own), "r"(3 * rank) : "memory");
  } else {
    asm volatile("bar.sync 2, 64; ld.shared.u32 %0, [%1 + 512];" : "=r"(v.x) : "r"(own) : "memory");
  }
  SHOW(v.x);
  __syncthreads();

  asm volatile(
      "{ .reg .pred done;\n"
      "cp.async.ca.shared.global [%0], [%1 + 4], 4;\n"
      "cp.async.mbarrier.arrive.noinc.shared.b64 [%2];\n"
      "WAIT: mbarrier.try_wait.parity.shared::cta.b64 done, [%2], 0;\n"
      "@!done bra WAIT; }" ::"r"(own),
      "l"(mine), "r"(shared_address(&barrier))
      : "memory");
  SHOW(cells[4 * (63 - rank)]);
}

__global__ void matrix_moves() {
  __shared__ __align__(16) uint16_t cells[32][8];
  const int lane = threadIdx.x;
  for (int i = 0; i < 8; ++i) cells[lane][i] = lane << 4 | i;
  __syncwarp();
  const unsigned row = shared_address(cells[lane * 5 % 32]);
  unsigned r[4];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"(row)
               : "memory");
  SHOW(r[0]), SHOW(r[1]), SHOW(r[2]), SHOW(r[3]);
  asm volatile("ldmatrix.sync.aligned.x2.trans.m8n8.shared.b16 {%0, %1}, [%2];"
               : "=r"(r[0]), "=r"(r[1])
               : "r"(row)
               : "memory");
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.b16 {%0}, [%1];"
               : "=r"(r[2])
               : "l"(cells[31 - lane])
               : "memory");
  SHOW(r[0]), SHOW(r[1]), SHOW(r[2]);
  __syncwarp();
  asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1, %2};" ::"r"(row),
               "r"(r[3]), "r"(r[2])
               : "memory");
  __syncwarp();
  SHOW(((uint64_t*)cells)[lane]), SHOW(((uint64_t*)cells)[lane + 32]);
}

template <typename Element>
__device__ unsigned noisy_word(unsigned seed, float scale) {
  Element parts[4 / sizeof(Element)];
  for (Element& part : parts) part = Element(scale * noise(seed++));
  unsigned word;
  memcpy(&word, parts, 4);
  return word;
}

// %0 to %3 are the sums, %4 to %7 are of the left matrix, and %8 and %9 of the right one.
#define PRODUCT(Sum, constraint, Element, text, operands)                                        \
  {                                                                                              \
    unsigned in[6];                                                                              \
    Sum sums[4];                                                                                 \
    for (int i = 0; i < 6; ++i) in[i] = noisy_word<Element>(64 * threadIdx.x + 4 * i, scale);    \
    for (int i = 0; i < 4; ++i) sums[i] = Sum(scale * scale * noise(64 * threadIdx.x + 32 + i)); \
    asm volatile("mma.sync.aligned." text " " operands ";"                                       \
                 : constraint(sums[0]), constraint(sums[1]), constraint(sums[2]),                \
                   constraint(sums[3])                                                           \
                 : "r"(in[0]), "r"(in[1]), "r"(in[2]), "r"(in[3]), "r"(in[4]), "r"(in[5]));      \
    for (Sum sum : sums) show(text, 0, sum);                                                     \
  }
#define DEEP "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3}"
#define SHALLOW "{%0, %1, %2, %3}, {%4, %5}, {%8}, {%0, %1, %2, %3}"

// With a large divisor, many of the halves are subnormal.
template <int Divisor>
__global__ void float_products() {
  const float scale = 1.0f / Divisor;
  PRODUCT(float, "+f", half, "m16n8k16.row.col.f32.f16.f16.f32", DEEP);
  PRODUCT(float, "+f", half, "m16n8k8.row.col.f32.f16.f16.f32", SHALLOW);
  PRODUCT(float, "+f", nv_bfloat16, "m16n8k16.row.col.f32.bf16.bf16.f32", DEEP);
  PRODUCT(float, "+f", nv_bfloat16, "m16n8k8.row.col.f32.bf16.bf16.f32", SHALLOW);
  PRODUCT(float, "+f", float, "m16n8k8.row.col.f32.tf32.tf32.f32", DEEP);
  PRODUCT(float, "+f", float, "m16n8k4.row.col.f32.tf32.tf32.f32", SHALLOW);
  PRODUCT(int, "+r", half, "m16n8k16.row.col.f16.f16.f16.f16",
          "{%0, %1}, {%4, %5, %6, %7}, {%8, %9}, {%9, %4}");
}

__global__ void exact_products() {
  const float scale = 15;
  PRODUCT(int, "+r", int8_t, "m16n8k32.row.col.s32.s8.u8.s32", DEEP);
  PRODUCT(int, "+r", int8_t, "m16n8k16.row.col.satfinite.s32.s8.s8.s32", SHALLOW);
  PRODUCT(int, "+r", int8_t, "m8n8k16.row.col.s32.u8.u8.s32", "{%0, %1}, {%4}, {%8}, {%2, %3}");
  double sums[2] = {noise(threadIdx.x), 1};
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
               : "+d"(sums[0]), "+d"(sums[1])
               : "d"(noise(threadIdx.x + 99) / 3.0), "d"(noise(threadIdx.x + 999) / 7.0));
  SHOW(sums[0]), SHOW(sums[1]);
}

namespace wmma = nvcuda::wmma;

template <int Rows, int Columns, int Depth, typename Type, typename Stored, typename Sum>
__global__ void wmma_product() {
  __shared__ __align__(32) Stored left[Rows * Depth], right[Depth * Columns];
  __shared__ __align__(32) Sum sums[Rows * Columns];
  const float scale = sizeof(Stored) == 1 ? 15 : 1;
  for (int i = threadIdx.x; i < Rows * Depth; i += 32) left[i] = Stored(scale * noise(i));
  for (int i = threadIdx.x; i < Depth * Columns; i += 32)
    right[i] = Stored(scale * noise(i + 1000));
  __syncwarp();
  wmma::fragment<wmma::matrix_a, Rows, Columns, Depth, Type, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, Rows, Columns, Depth, Type, wmma::col_major> b;
  wmma::fragment<wmma::accumulator, Rows, Columns, Depth, Sum> c;
  wmma::load_matrix_sync(a, left, Depth);
  wmma::load_matrix_sync(b, right, Depth);
  if constexpr (std::is_same_v<Stored, float>) {
    for (int i = 0; i < a.num_elements; ++i) a.x[i] = wmma::__float_to_tf32(a.x[i]);
  }
  wmma::fill_fragment(c, Sum(3));
  wmma::mma_sync(c, a, b, c);
  wmma::store_matrix_sync(sums, c, Columns, wmma::mem_row_major);
  __syncwarp();
  SHOW(a.num_elements << 16 | b.num_elements << 8 | c.num_elements);
  for (int i = threadIdx.x; i < Rows * Columns; i += 32) SHOW(sums[i]);
}

int main() {
  FILE* const file = fopen("ptx.txt", "w");
  run(file, registers);
  run(file, memory_and_barriers, 64);
  run(file, matrix_moves);
  run(file, float_products<1>);
  run(file, float_products<32768>);
  run(file, exact_products);
  run(file, wmma_product<16, 16, 16, half, half, float>);
  run(file, wmma_product<16, 16, 16, half, half, half>);
  run(file, wmma_product<32, 8, 16, nv_bfloat16, nv_bfloat16, float>);
  run(file, wmma_product<16, 16, 8, wmma::precision::tf32, float, float>);
  run(file, wmma_product<8, 32, 16, signed char, signed char, int>);
  run(file, wmma_product<8, 8, 4, double, double, double>);
  return fclose(file);
}
