// Hopper's copy engine, the Tensor Memory Accelerator, and the barriers that it reports to.
#pragma once

#include <cuda.h>

#include "wgmma.cuh"

// A barrier in shared memory, at which one may arrive and wait separately. It goes through phases.
// A phase ends when all its arrivals have come, and all the bytes that they announced.
struct Barrier {
  uint64_t state;

  __device__ void set_up(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)),
                 "r"(arrivals)
                 : "memory");
    publish_shared();
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }

  __device__ void arrive_expecting(int bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
        "r"(bytes)
        : "memory");
  }

  // Waits for the end of a phase, counted from 0. The barrier keeps only whether its phase is odd,
  // so this must be the present one or the one before it.
  __device__ void wait(unsigned phase) {
    unsigned is_over = 0;
    while (!is_over) {
      asm volatile(
          "{ .reg .pred over;"
          " mbarrier.try_wait.parity.shared::cta.b64 over, [%1], %2;"
          " selp.u32 %0, 1, 0, over; }"
          : "=r"(is_over)
          : "r"(shared_address(this)), "r"(phase % 2)
          : "memory");
    }
  }
};

// Starts to fill a panel from (top, left) of a matrix, with zeros beyond the matrix's edge. All the
// panel's bytes count at the barrier, the zeros too. One thread calls it.
template <int Rows>
__device__ void start_load(Panel<Rows>& panel, const CUtensorMap& matrix, int top, int left,
                           Barrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(&panel)),
      "l"(&matrix), "r"(left), "r"(top), "r"(shared_address(&barrier))
      : "memory");
}

// The other way round. What falls beyond the edge is dropped.
template <int Rows>
__device__ void start_store(const CUtensorMap& matrix, int top, int left,
                            const Panel<Rows>& panel) {
  asm volatile(
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(&matrix),
      "r"(left), "r"(top), "r"(shared_address(&panel))
      : "memory");
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Waits until the engine has read the panels of all this thread's stores.
__device__ inline void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

// Tensor maps are made by the driver, whose functions the runtime hands out by name.
template <typename Function>
Function* from_driver(const char* name) {
  void* address = nullptr;
#if CUDART_VERSION >= 12050
  cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault);
#else
  cudaGetDriverEntryPoint(name, &address, cudaEnableDefault);
#endif
  if (!address) throw std::runtime_error("the driver is too old to make tensor maps");
  return reinterpret_cast<Function*>(address);
}

// Describes a matrix to the engine, which is to move it in panels of `panel_rows` rows.
inline CUtensorMap map_of(const half* cells, int rows, int columns, int panel_rows) {
  static const auto encode =
      from_driver<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
  require_aligned_rows<half>({cells}, {columns});
  const cuuint64_t sizes[] = {cuuint64_t(columns), cuuint64_t(rows)};  // The innermost comes first.
  const cuuint64_t row_bytes = columns * sizeof(half);
  const cuuint32_t panel[] = {64, cuuint32_t(panel_rows)}, steps[] = {1, 1};
  CUtensorMap map;
  const CUresult result =
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, const_cast<half*>(cells), sizes, &row_bytes,
             panel, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (result != CUDA_SUCCESS) throw std::invalid_argument("the driver refuses such a matrix");
  return map;
}
