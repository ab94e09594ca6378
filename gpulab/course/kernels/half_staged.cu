// One thread owns one output, and a block 16x16 outputs in each of three planes: red, green, blue.
// New: each thread first copies its window into shared memory, and takes the maximum from there.
// Requires at most 3 * 65,535 planes, and a window of at most 5x5.

#include <cuda_fp16.h>

#include <stdexcept>

struct Pool {
  int planes, height, width, out_height, out_width, window, stride, padding;
};

// A cell of the image, or minus infinity for a cell in the padding.
__device__ half cell(const half* x, size_t plane, int row, int column, Pool pool) {
  const bool inside = row >= 0 && row < pool.height && column >= 0 && column < pool.width;
  return inside ? x[(plane * pool.height + row) * pool.width + column] : half(-INFINITY);
}

__global__ void max_pool_kernel(const half* x, half* y, Pool pool) {
  const int out_column = blockIdx.x * blockDim.x + threadIdx.x;
  const int out_row = blockIdx.y * blockDim.y + threadIdx.y;
  const size_t plane = blockIdx.z * blockDim.z + threadIdx.z;
  const bool has_output =
      plane < pool.planes && out_row < pool.out_height && out_column < pool.out_width;
  if (!has_output) return;

  extern __shared__ half windows[];  // [threads][window][window]
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  half* mine = windows + thread * pool.window * pool.window;
  const int top = out_row * pool.stride - pool.padding;
  const int left = out_column * pool.stride - pool.padding;
  for (int p = 0; p < pool.window; ++p) {
    for (int q = 0; q < pool.window; ++q) {
      mine[p * pool.window + q] = cell(x, plane, top + p, left + q, pool);
    }
  }
  // No barrier is needed: a thread reads back only what it wrote itself.

  half best = -INFINITY;
  for (int p = 0; p < pool.window; ++p) {
    for (int q = 0; q < pool.window; ++q) {
      best = __hmax_nan(best, mine[p * pool.window + q]);
    }
  }
  y[(plane * pool.out_height + out_row) * pool.out_width + out_column] = best;
}

void max_pool2d(const half* x, half* y, int planes, int height, int width, int out_height,
                int out_width, int window, int stride, int padding) {
  const Pool pool{planes, height, width, out_height, out_width, window, stride, padding};
  const dim3 block(16, 16, 3);
  const dim3 grid((out_width + block.x - 1) / block.x, (out_height + block.y - 1) / block.y,
                  (planes + block.z - 1) / block.z);
  const size_t shared_bytes = block.x * block.y * block.z * window * window * sizeof(half);
  if (shared_bytes > 48 * 1024) throw std::invalid_argument("the windows exceed shared memory");
  max_pool_kernel<<<grid, block, shared_bytes>>>(x, y, pool);
}
