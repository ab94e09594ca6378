// A block owns a row, and its threads share the columns.

constexpr int kThreads = 64;

// Every thread gets the largest of all their values, or else the sum.
__device__ float combine(float value, bool largest) {
  __shared__ float cells[kThreads];
  cells[threadIdx.x] = value;
  __syncthreads();  // Or a thread could read a cell that is not yet written.
  for (int half = kThreads / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) {
      const float a = cells[threadIdx.x], b = cells[threadIdx.x + half];
      cells[threadIdx.x] = largest ? fmaxf(a, b) : a + b;
    }
    __syncthreads();  // Or the next round could read too early.
  }
  const float result = cells[0];
  __syncthreads();  // Or the next call could overwrite the result.
  return result;
}

__global__ void kernel(const float* x, float* y, int columns) {
  x += size_t(blockIdx.x) * columns;
  y += size_t(blockIdx.x) * columns;
  float most = -INFINITY, sum = 0;
  for (int i = threadIdx.x; i < columns; i += kThreads) most = fmaxf(most, x[i]);
  most = combine(most, true);
  for (int i = threadIdx.x; i < columns; i += kThreads) sum += __expf(x[i] - most);
  sum = combine(sum, false);
  for (int i = threadIdx.x; i < columns; i += kThreads) y[i] = __expf(x[i] - most) / sum;
}

void softmax(const float* x, float* y, int rows, int columns) {
  kernel<<<rows, kThreads>>>(x, y, columns);
}
