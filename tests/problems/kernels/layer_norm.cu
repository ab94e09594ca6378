// A warp owns a row. The tensors are half, and the sums float.

#include <cuda_fp16.h>

__device__ float warp_sum(float value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(0xffffffff, value, step);
  return value;
}

__global__ void kernel(const half* x, const half* gain, const half* bias, half* y, int columns,
                       float epsilon) {
  x += size_t(blockIdx.x) * columns;
  y += size_t(blockIdx.x) * columns;
  float sum = 0, squares = 0;
  for (int i = threadIdx.x; i < columns; i += 32) sum += float(x[i]);
  const float mean = warp_sum(sum) / columns;
  for (int i = threadIdx.x; i < columns; i += 32) {
    const float centred = float(x[i]) - mean;
    squares += centred * centred;
  }
  const float scale = rsqrtf(warp_sum(squares) / columns + epsilon);
  for (int i = threadIdx.x; i < columns; i += 32) {
    y[i] = (float(x[i]) - mean) * scale * float(gain[i]) + float(bias[i]);
  }
}

void layer_norm(const half* x, const half* gain, const half* bias, half* y, int rows, int columns,
                float epsilon) {
  kernel<<<rows, 32>>>(x, gain, bias, y, columns, epsilon);
}
