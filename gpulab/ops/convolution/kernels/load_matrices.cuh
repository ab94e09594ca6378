// ldmatrix loads four matrices of 8 rows by 16 bytes. Lanes 8i to 8i + 7 give the rows of the i-th.
#pragma once

#include "gemm.cuh"
#include "tensor_core.cuh"

// From a swizzled tile.
template <int RowBytes>
__device__ __forceinline__ uint4 load_matrices(const unsigned char* tile, int row, int byte) {
  uint4 bits;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
               : "r"(shared_address(tile + swizzled<RowBytes>(row, byte)))
               : "memory");
  return rounded(bits);
}

// For 16-bit values only.
__device__ __forceinline__ uint4 load_matrices_transposed(const Element* row) {
  uint4 bits;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
               : "r"(shared_address(row))
               : "memory");
  return bits;
}
