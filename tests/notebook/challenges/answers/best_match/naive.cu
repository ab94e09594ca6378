// One thread owns one query, and reads it and every key from global memory.

#include <cuda_fp16.h>

__global__ void kernel(const half* a, const half* b, half* y, int rows, int columns, int depth) {
  const int row = blockIdx.x * 128 + threadIdx.x;
  if (row >= rows) return;
  float best = -INFINITY;
  for (int column = 0; column < columns; ++column) {
    float sum = 0;
    for (int k = 0; k < depth; ++k) sum += float(a[row * depth + k]) * float(b[column * depth + k]);
    best = fmaxf(best, sum);
  }
  y[row] = __float2half(best);
}

void best_match(const half* a, const half* b, half* y, int rows, int columns, int depth) {
  kernel<<<(rows + 127) / 128, 128>>>(a, b, y, rows, columns, depth);
}
