// c = a * b, for an a of m by k and a b of k by n. A block owns a tile of c.

#include <cuda_fp16.h>

constexpr int kTile = 16;

__global__ void kernel(const float* a, const float* b, float* c, int m, int n, int k) {
  __shared__ float left[kTile][kTile], right[kTile][kTile];
  const int tx = threadIdx.x, ty = threadIdx.y;
  const int row = blockIdx.y * kTile + ty, column = blockIdx.x * kTile + tx;
  float sum = 0;
  for (int start = 0; start < k; start += kTile) {
    left[ty][tx] = row < m && start + tx < k ? a[row * k + start + tx] : 0;
    right[ty][tx] = start + ty < k && column < n ? b[(start + ty) * n + column] : 0;
    __syncthreads();  // Or a thread could read a cell that is not yet written.
    for (int i = 0; i < kTile; ++i) sum += left[ty][i] * right[i][tx];
    __syncthreads();  // Or the next tiles could overwrite these.
  }
  if (row < m && column < n) c[row * n + column] = sum;
}

void matmul(const float* a, const float* b, float* c, int m, int n, int k) {
  const dim3 grid((n + kTile - 1) / kTile, (m + kTile - 1) / kTile);
  kernel<<<grid, dim3(kTile, kTile)>>>(a, b, c, m, n, k);
}
