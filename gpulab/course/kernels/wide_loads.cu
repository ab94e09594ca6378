// One thread owns eight channels of one output pixel: a Pack.
// New: every load and store moves 16 bytes, the most that one instruction can.
// x is [batch][height][width][channels]. Requires a multiple of 8 channels, and fewer than 2^31
// packs.

#include <cuda_fp16.h>

#include <stdexcept>

struct Pool {
  int batch, channels, height, width, out_height, out_width, window, stride, padding;
};

struct alignas(16) Pack {  // Without alignas, the compiler must load it in pieces.
  half part[8];
};

__global__ void pool_kernel(const Pack* x, Pack* y, Pool pool) {
  const int per_pixel = pool.channels / 8;
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= pool.batch * pool.out_height * pool.out_width * per_pixel) return;

  const unsigned pixel = index / per_pixel;
  const int left = pixel % pool.out_width * pool.stride - pool.padding;
  const int top = pixel / pool.out_width % pool.out_height * pool.stride - pool.padding;
  const size_t image = pixel / pool.out_width / pool.out_height;
  x += image * pool.height * pool.width * per_pixel + index % per_pixel;

  Pack best;
  for (int i = 0; i < 8; ++i) best.part[i] = -INFINITY;
  for (int row = max(top, 0); row < min(top + pool.window, pool.height); ++row) {
    for (int column = max(left, 0); column < min(left + pool.window, pool.width); ++column) {
      const Pack pack = x[(row * pool.width + column) * per_pixel];
      for (int i = 0; i < 8; ++i) best.part[i] = __hmax_nan(best.part[i], pack.part[i]);
    }
  }
  y[index] = best;
}

void max_pool2d(const half* x, half* y, int batch, int channels, int height, int width,
                int out_height, int out_width, int window, int stride, int padding,
                int block_size = 128) {
  if (channels % 8 != 0) throw std::invalid_argument("channels must be a multiple of 8");
  const Pool pool{batch, channels, height, width, out_height, out_width, window, stride, padding};
  const int threads = batch * out_height * out_width * (channels / 8);
  pool_kernel<<<(threads - 1) / block_size + 1, block_size>>>((const Pack*)x, (Pack*)y, pool);
}
