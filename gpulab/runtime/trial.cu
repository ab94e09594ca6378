// Built once with each nvcc, to learn whether it works on this machine. Its headers are those that
// break when CUDA, the host compiler and the C library do not suit one another.

#include <cuda_fp16.h>

#include <cmath>
#include <stdexcept>

__global__ void kernel(half* y, float x) { *y = __float2half(rsqrtf(x)); }

void launch(half* y, float x) { kernel<<<1, 1>>>(y, x); }
