// One thread owns one output: it walks over that output's window and keeps the largest value.
// x is [planes][height][width] and y is [planes][out_height][out_width].
// Requires at most 65,535 planes.

struct Pool {
  int planes, height, width, out_height, out_width, window, stride, padding, dilation;
};

// Unlike fmaxf, this lets a NaN win, as PyTorch does.
__device__ float larger(float best, float value) {
  return value > best || isnan(value) ? value : best;
}

// The largest value under one window. Cells in the padding do not take part.
__device__ float window_max(const float* plane, int top, int left, Pool pool) {
  float best = -INFINITY;
  for (int p = 0; p < pool.window; ++p) {
    for (int q = 0; q < pool.window; ++q) {
      const int row = top + p * pool.dilation, column = left + q * pool.dilation;
      if (row >= 0 && row < pool.height && column >= 0 && column < pool.width) {
        best = larger(best, plane[row * pool.width + column]);
      }
    }
  }
  return best;
}

__global__ void max_pool_kernel(const float* x, float* y, Pool pool) {
  const int out_row = blockIdx.x * blockDim.x + threadIdx.x;
  const int out_column = blockIdx.y * blockDim.y + threadIdx.y;
  const size_t plane = blockIdx.z;
  if (out_row >= pool.out_height || out_column >= pool.out_width) return;

  const size_t index = (plane * pool.out_height + out_row) * pool.out_width + out_column;
  const int top = out_row * pool.stride - pool.padding;
  const int left = out_column * pool.stride - pool.padding;
  y[index] = window_max(x + plane * pool.height * pool.width, top, left, pool);
}

void max_pool2d(const float* x, float* y, int planes, int height, int width, int out_height,
                int out_width, int window, int stride, int padding, int dilation,
                int block_side = 16) {
  const Pool pool{planes, height, width, out_height, out_width, window, stride, padding, dilation};
  const dim3 block(block_side, block_side);
  const dim3 grid((out_height + block.x - 1) / block.x, (out_width + block.y - 1) / block.y,
                  planes);
  max_pool_kernel<<<grid, block>>>(x, y, pool);
}
