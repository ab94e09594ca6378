// One thread owns one output.
// New: outputs are numbered as they lie in memory, so neighbouring threads touch neighbouring
// bytes. Requires fewer than 2^31 outputs.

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
  const unsigned outputs = pool.planes * pool.out_height * pool.out_width;
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= outputs) return;

  const int out_column = index % pool.out_width;
  const int out_row = index / pool.out_width % pool.out_height;
  const size_t plane = index / pool.out_width / pool.out_height;
  const int top = out_row * pool.stride - pool.padding;
  const int left = out_column * pool.stride - pool.padding;
  y[index] = window_max(x + plane * pool.height * pool.width, top, left, pool);
}

void max_pool2d(const float* x, float* y, int planes, int height, int width, int out_height,
                int out_width, int window, int stride, int padding, int dilation,
                int block_size = 256) {
  const Pool pool{planes, height, width, out_height, out_width, window, stride, padding, dilation};
  const int blocks = (planes * out_height * out_width - 1) / block_size + 1;
  max_pool_kernel<<<blocks, block_size>>>(x, y, pool);
}
