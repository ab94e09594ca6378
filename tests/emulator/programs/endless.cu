// Each endless loop stands on the line that ends with the name of its case.

#include <mma.h>
#include <unistd.h>

using namespace nvcuda;

// clang-format off
__global__ void kernel(float* y, half* h, int which) {
  volatile float* flag = y;
  __shared__ float tile[8192];
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> b;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> c;
  half value = 1;
  if (which == 0) while (true) {}  // empty
  if (which == 1) for (;;) {}  // empty_for
  if (which == 2) while (*flag == 0) {}  // spin
  if (which == 3) while (true) __syncthreads();  // barrier
  if (which == 4) while (true) __shfl_xor_sync(0xffffffff, which, 1);  // shuffle
  if (which == 5) while (atomicAdd(y, 0.0f) == 0) {}  // atomic
  if (which == 6) while (true) wmma::mma_sync(c, a, b, c);  // wmma
  if (which == 7) while (true) value = hexp(value * h[0]);  // half_maths
  if (which == 8) while (true) memcpy(tile, y, sizeof(tile));  // memcpy
  if (which == 9) while (true) printf("%99d\n", which);  // printf
  if (which == 10) while (true) __threadfence();  // fence
  if (which == 11) while (true) __syncwarp(__activemask());  // converge
}

__global__ void brief(float* y) { if (threadIdx.x == 0) y[blockIdx.x] += 1; }  // brief

void run(float* y, half* h, int which, int threads) {
  float* buffer;
  cudaEvent_t event;
  if (which == 12) while (true) {}  // host_empty
  if (which == 13) while (true) printf("%99d\n", which);  // host_printf
  if (which == 14) while (true) fprintf(stderr, "%99d\n", which);  // host_stderr
  if (which == 15) while (true) cudaMemset(y, 0, 32768);  // host_memset
  if (which == 16) while (true) cudaMalloc(&buffer, 4);  // small_allocations
  if (which == 17) while (true) cudaMalloc(&buffer, 1 << 24);  // large_allocations
  if (which == 18) while (true) cudaEventCreate(&event);  // events
  if (which == 19) while (true) brief<<<0, threads>>>(y);  // refused_launches
  if (which == 20) while (true) brief<<<1, threads>>>(y);  // launches
  if (which == 21) while (true) sleep(100);  // sleep
  if (which == 22) for (int i = 0; i < 10000; ++i) brief<<<1, threads>>>(y);
  kernel<<<1, threads>>>(y, h, which);
  cudaMalloc(&buffer, 1 << 24);
  cudaFree(buffer);
}
// clang-format on
