// One tensor-core product, sum += A * B, with A of 16 rows and B of 8 columns.
//
// Unlike WMMA, mma.sync says which lane holds what. With group = lane / 4 and member = lane % 4:
//   a[0], a[2]  row `group` of A         a[1], a[3]  row `group + 8`
//   b[0], b[1]  column `group` of B
//   sum[0], sum[1]  row `group`, columns 2 * member and the next;  sum[2], sum[3]  row `group + 8`
// The four members share out the depth. Any order along it gives the same sum if A and B agree, so
// we let each member take kLaneDepth neighbouring values: one 8-byte load is a whole B operand.
#pragma once

#include "../../kernels/common.cuh"

// TF32 is a float that keeps 10 bits of its fraction: half's precision over float's range.
using Operand = std::conditional_t<TF32, float, std::conditional_t<BFLOAT16, Element, half>>;
constexpr int kLaneDepth = 8 / sizeof(Operand), kDepth = 4 * kLaneDepth;
using Operands = Pack<Operand, kLaneDepth>;

template <typename Value>
__device__ __forceinline__ Operand to_operand(Value value) {
  if constexpr (TF32) {
    // Tensor cores cut the low bits off, so round first. What would round to infinity stays finite.
    const unsigned bits = __float_as_uint(value);
    return fabsf(value) < 0x1.ffcp127f ? __uint_as_float((bits + 0x1000) & ~0x1fffu) : float(value);
  } else {
    return Operand(value);
  }
}

// Four bytes of a tensor as an operand: two 16-bit values as they are, or a float rounded to TF32.
__device__ __forceinline__ unsigned rounded(unsigned bits) {
  return TF32 ? __float_as_uint(to_operand(__uint_as_float(bits))) : bits;
}

__device__ __forceinline__ uint2 rounded(uint2 bits) { return {rounded(bits.x), rounded(bits.y)}; }

__device__ __forceinline__ uint4 rounded(uint4 bits) {
  return {rounded(bits.x), rounded(bits.y), rounded(bits.z), rounded(bits.w)};
}

__device__ __forceinline__ uint4 a_operand(const Operands& row, const Operands& row_plus_8) {
  const uint2 upper = bit_cast<uint2>(row), lower = bit_cast<uint2>(row_plus_8);
  return make_uint4(upper.x, lower.x, upper.y, lower.y);
}

__device__ __forceinline__ void multiply_add(float (&sum)[4], uint4 a, uint2 b) {
#define SUM "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
#define ALL_OPERANDS "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y)
#if defined(GPULAB_EMULATOR)
  using gpulab::emulator::Format;
  const Format format = TF32 ? Format::single : BFLOAT16 ? Format::bfloat16 : Format::half;
  gpulab::emulator::multiply_registers(format, sum, a, b);
#elif __CUDA_ARCH__ >= 800 && TF32
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : SUM
      : ALL_OPERANDS);
#elif __CUDA_ARCH__ >= 800 && BFLOAT16
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : SUM
      : ALL_OPERANDS);
#elif __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : SUM
      : ALL_OPERANDS);
#elif !TF32
  // A T4 does half the depth at a time.
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
      " {%0, %1, %2, %3}, {%4, %5}, {%8}, {%0, %1, %2, %3};"
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
      " {%0, %1, %2, %3}, {%6, %7}, {%9}, {%0, %1, %2, %3};"
      : SUM
      : ALL_OPERANDS);
#else
  // A T4 has no TF32. Its lanes fetch the operands from one another and use ordinary arithmetic.
  const int lane = threadIdx.x % warpSize;
  const auto from = [](int source, unsigned word) {
    return __uint_as_float(__shfl_sync(0xffffffff, word, source));
  };
#pragma unroll 1
  for (int member = 0; member < 4; ++member) {
    const int row = lane / 4 * 4 + member;
    const float4 left = {from(row, a.x), from(row, a.y), from(row, a.z), from(row, a.w)};
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int column = (lane % 4 * 2 + i) * 4 + member;
      const float2 right = {from(column, b.x), from(column, b.y)};
      sum[i] += left.x * right.x + left.z * right.y;
      sum[2 + i] += left.y * right.x + left.w * right.y;
    }
  }
#endif
#undef SUM
#undef ALL_OPERANDS
}
