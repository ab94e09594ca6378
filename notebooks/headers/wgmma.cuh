// Hopper's product, for which four warps work together as a warpgroup. Their tensor cores read both
// operands from shared memory by themselves, while the warps go on.
#pragma once

#include "async_tile.cuh"

// Rows of 128 bytes with lesson 14's swizzle, which the hardware knows too. It takes a row's number
// from its address, so a panel must start at a multiple of 1,024 bytes.
template <int Rows>
using Panel = AsyncTile<Rows, 64>;

// A block's dynamic shared memory, as one struct that begins with panels.
template <typename Shared>
__device__ Shared& aligned_shared() {
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  return *reinterpret_cast<Shared*>(shared_bytes + -shared_address(shared_bytes) % 1024);
}

// Lets a kernel have that struct, and returns the bytes to launch it with.
template <typename Shared, typename Kernel>
size_t reserve_shared(Kernel kernel) {
  const size_t bytes = sizeof(Shared) + 1024;
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  return bytes;
}

// wgmma and the copy engine see this thread's own stores to shared memory only after this.
__device__ inline void publish_shared() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Tells wgmma where an operand's first cell would lie with no swizzle, and how to find the others.
__device__ inline uint64_t descriptor(const half* first) {
  constexpr uint64_t kSwizzle = 1;  // The one for rows of 128 bytes.
  constexpr uint64_t kToNextEightRows = 1024 / 16, kToNextPanel = sizeof(Panel<64>) / 16;
  const uint64_t address = shared_address(first) % (1 << 18) / 16;
  return kSwizzle << 62 | kToNextEightRows << 32 | kToNextPanel << 16 | address;
}

// A warpgroup's 64x128 sums. Each warp has 16 of the rows, as a row of Sums.
struct GroupProduct {
  Sums sums[16] = {};

  // Starts to add a * b, with a depth of 16. The depth runs along the rows of a, and either down
  // the columns of b or along its rows.
  template <bool DepthRunsDown>
  __device__ void start_one(const half* a, const half* b) {
#define FOUR(i) "+f"(sums[i][0]), "+f"(sums[i][1]), "+f"(sums[i][2]), "+f"(sums[i][3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 1), FOUR(i + 2), FOUR(i + 3)
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16"
        " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15,"
        " %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31,"
        " %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47,"
        " %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63},"
        " %64, %65, 1, 1, 1, 0, %66;"  // Add to the sums, negate nothing, and do not transpose a.
        : SIXTEEN(0), SIXTEEN(4), SIXTEEN(8), SIXTEEN(12)
        : "l"(descriptor(a)), "l"(descriptor(b)), "n"(DepthRunsDown ? 1 : 0)
        : "memory");
#undef SIXTEEN
#undef FOUR
  }

  // Starts a batch of four, for a depth of 64. b is depth x columns, in two panels side by side.
  template <int Rows>
  __device__ void start(const Panel<Rows>& a, const Panel<64> (&b)[2]) {
    begin_batch();
#pragma unroll
    for (int k = 0; k < 64; k += 16) start_one<true>(&a.cells[first_row()][k], &b[0].cells[k][0]);
    commit_batch();
  }

  // The same where b is columns x depth, as filters are.
  template <int Rows>
  __device__ void start(const Panel<Rows>& a, const Panel<128>& b) {
    begin_batch();
#pragma unroll
    for (int k = 0; k < 64; k += 16) start_one<false>(&a.cells[first_row()][k], &b.cells[0][k]);
    commit_batch();
  }

  // Waits until all batches are done, but for the latest `Pending`.
  template <int Pending>
  __device__ void wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
    pin();
  }

  // (top, left) is the corner of the block's tile in y.
  __device__ void store(Matrix<half> y, int top, int left) const {
#pragma unroll
    for (int j = 0; j < 16; ++j) store_sums(sums[j], y, top + threadIdx.x / 32 * 16, left + 8 * j);
  }

 private:
  __device__ static unsigned first_row() { return threadIdx.x / 128 * 64; }

  __device__ void begin_batch() {
    pin();
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");  // Or it could see outdated sums.
  }

  __device__ void commit_batch() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

  // The compiler thinks that a product is over after its instruction. This keeps it from moving a
  // use of the sums across a wait.
  __device__ void pin() {
#pragma unroll
    for (int i = 0; i < 64; ++i) asm volatile("" : "+f"(sums[i / 4][i % 4])::"memory");
  }
};
