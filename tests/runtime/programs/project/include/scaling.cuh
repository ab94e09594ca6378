#pragma once

template <int factor>
__global__ void multiply(float* values, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] *= factor;  // out-of-bounds
}

inline void scale(float* values, int count) {
  multiply<FACTOR><<<(count + 31) / 32, 32>>>(values, count);
}
