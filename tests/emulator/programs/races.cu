// Pairs of kernels: with `mended` each is correct, and without it has a fault on its marked lines.

#include <mma.h>

__global__ void reverse(float* y, bool mended) {
  __shared__ float tile[64];
  tile[threadIdx.x] = y[threadIdx.x];  // missing_barrier
  if (mended) __syncthreads();
  y[threadIdx.x] = tile[63 - threadIdx.x];  // missing_barrier
}
void missing_barrier(float* y, bool mended) { reverse<<<1, 64>>>(y, mended); }

// The emulator runs low threads first, so here it gets the right values.
__global__ void from_the_left(float* y, bool mended) {
  __shared__ float tile[64];
  tile[threadIdx.x] = 1;  // lucky_order
  if (mended) __syncthreads();
  y[threadIdx.x] = tile[threadIdx.x / 2];  // lucky_order
}
void lucky_order(float* y, bool mended) { from_the_left<<<1, 64>>>(y, mended); }

__global__ void rounds(float* y, bool mended) {
  __shared__ float tile[64];
  for (int round = 0; round < 3; ++round) {
    tile[threadIdx.x] = round;  // second_barrier
    __syncthreads();
    y[threadIdx.x] += tile[63 - threadIdx.x];  // second_barrier
    if (mended) __syncthreads();
  }
}
void second_barrier(float* y, bool mended) { rounds<<<1, 64>>>(y, mended); }

__global__ void slices(bool mended) {
  __shared__ half tile[3 * 32];
  tile[(mended ? threadIdx.z * 32 : 0) + threadIdx.x] = threadIdx.z;  // same_index
}
void same_index(float*, bool mended) { slices<<<1, dim3(32, 1, 3)>>>(mended); }

__global__ void add_one(float* y, bool mended) {
  if (mended) atomicAdd(y, 1.0f);
  if (!mended) y[0] += 1;  // lost_update
}
void lost_update(float* y, bool mended) { add_one<<<2, 32>>>(y, mended); }

__global__ void shift(float* y, int first) {
  const int i = first + blockIdx.x;
  y[i + 1] = y[i];  // between_blocks
  __syncthreads();
}
void between_blocks(float* y, bool mended) {
  shift<<<mended ? 1 : 2, 1>>>(y, 0);
  if (mended) shift<<<1, 1>>>(y, 1);
}

__global__ void neighbours(float* y, bool mended) {
  __shared__ float tile[32];
  tile[threadIdx.x] = 1;  // within_a_warp
  if (mended) __syncwarp();
  y[threadIdx.x] = tile[threadIdx.x ^ 1];  // within_a_warp
}
void within_a_warp(float* y, bool mended) { neighbours<<<1, 32>>>(y, mended); }

__global__ void across(float* y, int distance) {
  __shared__ float tile[64];
  tile[threadIdx.x] = 1;  // syncwarp_too_narrow
  __syncwarp(threadIdx.x % 32 < 16 ? 0x0000ffff : 0xffff0000);
  y[threadIdx.x] = tile[threadIdx.x ^ distance];  // syncwarp_too_narrow
}
void syncwarp_too_narrow(float* y, bool mended) { across<<<1, 64>>>(y, mended ? 8 : 16); }

__global__ void histogram(float* y, bool mended) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  atomicAdd(&count, 1);  // atomic_and_plain
  if (mended) __syncthreads();
  y[threadIdx.x] = count;  // atomic_and_plain
}
void atomic_and_plain(float* y, bool mended) { histogram<<<1, 64>>>(y, mended); }

__global__ void overlap(float* y, bool mended) {
  if (threadIdx.x == 0) *reinterpret_cast<float4*>(y) = make_float4(1, 2, 3, 4);  // mixed_widths
  if (threadIdx.x == 1) reinterpret_cast<char*>(y)[mended ? 16 : 15] = 0;         // mixed_widths
}
void mixed_widths(float* y, bool mended) { overlap<<<1, 2>>>(y, mended); }

__device__ int total, unused[2] = {1, 2};
__global__ void count_threads(bool mended) {
  if (mended) atomicAdd(&total, 1);
  if (!mended) ++total;  // device_variable
}
void device_variable(float*, bool mended) { count_threads<<<1, 2>>>(mended); }

// The last block to finish reads what all the others wrote, as in the CUDA guide's reduction.
__global__ void last_block(float* y, unsigned* finished, bool mended) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    y[blockIdx.x] = 1;  // missing_fence
    if (mended) __threadfence();
    is_last = atomicInc(finished, gridDim.x) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last && threadIdx.x == 0) y[32] = y[0];  // missing_fence
}
void missing_fence(float* y, bool mended) {
  last_block<<<4, 32>>>(y, reinterpret_cast<unsigned*>(y + 63), mended);
}

__global__ void product(float* y, bool mended) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) half tile[256];
  for (int i = threadIdx.x; i < 256; i += 64) tile[i] = 1;  // wmma_too_early
  if (mended) __syncthreads();
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  load_matrix_sync(a, tile, 16);  // wmma_too_early
  y[threadIdx.x] = a.x[0];
}
void wmma_too_early(float* y, bool mended) { product<<<1, 64>>>(y, mended); }

__global__ void with_halo(float* y, bool mended) {
  extern __shared__ float row[];
  for (int i = threadIdx.x; i < (mended ? 33 : 32); i += 32) row[i] = 1;
  __syncthreads();
  y[threadIdx.x] = row[threadIdx.x + 1];  // unwritten_edge
}
void unwritten_edge(float* y, bool mended) { with_halo<<<1, 32, 33 * sizeof(float)>>>(y, mended); }

__global__ void count_into(bool mended) {
  __shared__ int count;
  if (threadIdx.x == 0 && (mended || blockIdx.x == 0)) count = 0;
  __syncthreads();
  atomicAdd(&count, 1);  // left_by_another_block
}
void left_by_another_block(float*, bool mended) { count_into<<<2, 32>>>(mended); }

__global__ void leave(float* y, bool mended) {
  if (!mended && threadIdx.x >= 40) return;
  __syncthreads();  // early_return
  if (threadIdx.x < 40) y[threadIdx.x] = 1;
}
void early_return(float* y, bool mended) { leave<<<1, 64>>>(y, mended); }

__device__ void wait() { __syncthreads(); }  // barrier_in_two_branches
__global__ void branch(bool mended) {
  if (mended || threadIdx.x < 32) {
    wait();
  } else {
    wait();
  }
}
void barrier_in_two_branches(float*, bool mended) { branch<<<1, 64>>>(mended); }

__global__ void add_neighbour(float* y, bool mended) {
  if (threadIdx.x >= 16) return;
  const unsigned mask = mended ? 0xffff : 0xffffffff;
  y[threadIdx.x] = __shfl_down_sync(mask, 1.0f, 1, mended ? 16 : 32);  // returned_lanes
}
void returned_lanes(float* y, bool mended) { add_neighbour<<<1, 32>>>(y, mended); }

struct Pair {
  float first, second;
};
__device__ Pair pair_of(float value) { return {value, value}; }
__global__ void structs(float* y, bool mended) {
  __shared__ Pair pairs[32];
  pairs[threadIdx.x] = pair_of(1);  // whole_structs
  if (mended) __syncthreads();
  y[threadIdx.x] = pairs[31 - threadIdx.x].second;  // whole_structs
}
void whole_structs(float* y, bool mended) { structs<<<1, 32>>>(y, mended); }
