// One thread owns one pixel, and turns black into white.

__global__ void invert_kernel(const float* x, float* y, int count) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) {  // The last block usually has threads to spare.
    y[index] = 1.0f - x[index];
  }
}

void invert(const float* x, float* y, int count, int block_size = 256) {
  const int blocks = (count + block_size - 1) / block_size;  // Rounds up.
  invert_kernel<<<blocks, block_size>>>(x, y, count);
}
