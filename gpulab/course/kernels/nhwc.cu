// One thread owns one output.
// New: channels come last in memory, so neighbouring threads take neighbouring channels of a pixel.
// x is [batch][height][width][channels]. Requires fewer than 2^31 outputs.

#include <cuda_fp16.h>

struct Pool {
  int batch, channels, height, width, out_height, out_width, window, stride, padding;
};

__global__ void pool_kernel(const half* x, half* y, Pool pool) {
  const int per_pixel = pool.channels;
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= pool.batch * pool.out_height * pool.out_width * per_pixel) return;

  const unsigned pixel = index / per_pixel;
  const int left = pixel % pool.out_width * pool.stride - pool.padding;
  const int top = pixel / pool.out_width % pool.out_height * pool.stride - pool.padding;
  const size_t image = pixel / pool.out_width / pool.out_height;
  x += image * pool.height * pool.width * per_pixel + index % per_pixel;

  half best = -INFINITY;
  for (int row = max(top, 0); row < min(top + pool.window, pool.height); ++row) {
    for (int column = max(left, 0); column < min(left + pool.window, pool.width); ++column) {
      best = __hmax_nan(best, x[(row * pool.width + column) * per_pixel]);
    }
  }
  y[index] = best;
}

void max_pool2d(const half* x, half* y, int batch, int channels, int height, int width,
                int out_height, int out_width, int window, int stride, int padding,
                int block_size = 128) {
  const Pool pool{batch, channels, height, width, out_height, out_width, window, stride, padding};
  const int threads = batch * out_height * out_width * channels;
  pool_kernel<<<(threads - 1) / block_size + 1, block_size>>>(x, y, pool);
}
