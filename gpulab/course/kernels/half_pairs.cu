// One thread owns two outputs that lie side by side: a half2.
// New: every load, maximum and store handles two values at once.
// Requires a 2x2 window with stride 2, a width that is a multiple of 4, and fewer than 2^31
// outputs.

#include <cuda_fp16.h>

#include <stdexcept>

// x is [planes][height][2 * out_pairs] and y is [planes][out_height][out_pairs], in half2.
__global__ void max_pool_kernel(const half2* x, half2* y, int planes, int height, int out_height,
                                int out_pairs) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= planes * out_height * out_pairs) return;

  const int out_pair = index % out_pairs;
  const int out_row = index / out_pairs % out_height;
  const size_t plane = index / out_pairs / out_height;
  const half2* upper = x + ((plane * height + 2 * out_row) * out_pairs + out_pair) * 2;
  const half2* lower = upper + 2 * out_pairs;

  const half2 first = __hmax2_nan(upper[0], lower[0]);  // The two columns of the first window.
  const half2 second = __hmax2_nan(upper[1], lower[1]);
  y[index] = __hmax2_nan(__lows2half2(first, second), __highs2half2(first, second));
}

void max_pool2d(const half2* x, half2* y, int planes, int height, int width, int window, int stride,
                int padding, int block_size = 256) {
  if (window != 2 || stride != 2 || padding != 0) throw std::invalid_argument("2x2 pooling only");
  if (width % 4 != 0) throw std::invalid_argument("the width must be a multiple of 4");
  const int out_height = height / 2, out_pairs = width / 4;
  const int blocks = (planes * out_height * out_pairs - 1) / block_size + 1;
  max_pool_kernel<<<blocks, block_size>>>(x, y, planes, height, out_height, out_pairs);
}
