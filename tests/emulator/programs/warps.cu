// Shuffles, votes and atomics.

#include <cuda_fp16.h>

constexpr unsigned kAll = 0xffffffff;

__global__ void shuffle_kernel(const double* x, double* y, int operand, int width) {
  const double value = x[threadIdx.x];
  y[threadIdx.x] = __shfl_sync(kAll, value, operand, width);
  y[64 + threadIdx.x] = __shfl_up_sync(kAll, value, operand, width);
  y[128 + threadIdx.x] = __shfl_down_sync(kAll, value, operand, width);
  y[192 + threadIdx.x] = __shfl_xor_sync(kAll, value, operand, width);
}
void shuffles(const double* x, double* y, int operand, int width) {
  shuffle_kernel<<<1, 64>>>(x, y, operand, width);
}

__global__ void vote_kernel(long long* y) {
  const int lane = threadIdx.x;
  y[lane] = __ballot_sync(kAll, lane % 3 == 0);
  y[32 + lane] = __any_sync(kAll, lane == 7) + 2 * __all_sync(kAll, lane != 7);
  y[64 + lane] = __match_any_sync(kAll, lane / 8);
  const unsigned side = lane < 12 ? 0xfffu : ~0xfffu;  // Two groups, each with its own mask.
  y[96 + lane] = __shfl_sync(side, lane, lane < 12 ? 3 : 20);
  y[128 + lane] = 0;
  if (lane % 2) y[128 + lane] = __activemask();
}
void votes(long long* y) { vote_kernel<<<1, 32>>>(y); }

__global__ void atomic_kernel(const int* x, int* bins, int* extremes, float* sum, half2* halves,
                              unsigned* wrapped, int count) {
  __shared__ int local[8];
  if (threadIdx.x < 8) local[threadIdx.x] = 0;
  __syncthreads();
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) {
    const int value = __ldg(&x[index]);
    atomicAdd(&local[value & 7], 1);
    atomicMin(&extremes[0], value);
    atomicMax(&extremes[1], value);
    atomicXor(&extremes[2], value);
    atomicSub(&extremes[3], value);
    for (int old = extremes[4], seen; (seen = atomicCAS(&extremes[4], old, old + 2)) != old;) {
      old = seen;
    }
    atomicAdd(sum, float(value));
    atomicAdd(halves, __floats2half2_rn(1.0f, -2.0f));
    atomicInc(wrapped, 6u);
  }
  __syncthreads();
  if (threadIdx.x < 8) atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
}
void atomics(const int* x, int* bins, int* extremes, float* sum, half2* halves, unsigned* wrapped,
             int count) {
  atomic_kernel<<<(count + 95) / 96, 96>>>(x, bins, extremes, sum, halves, wrapped, count);
}
