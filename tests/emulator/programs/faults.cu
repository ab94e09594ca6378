// Each fault is planted on the line that ends with the name of its case.

#include <mma.h>

#include <cassert>

using namespace nvcuda;

__device__ int recurse(int depth) { return depth ? recurse(depth + 1) + 1 : 0; }  // recursion

__global__ void kernel(const float* x, float* y, const half* h, int which, int zero) {
  __shared__ float tile[4][8];
  extern __shared__ float dynamic[];
  const int i = threadIdx.x;
  float local[4] = {};
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
  y[i] = 1;
  if (which == 0) y[i] = x[i + 1];                                   // read_past_end
  if (which == 1) y[i - 1] = 0;                                      // write_before_start
  if (which == 2) y[i] = x[i + 3000000];                             // far_overrun
  if (which == 3) tile[0][i] = 0;                                    // shared_row
  if (which == 4) (&tile[0][0])[i + 1] = 0;                          // shared_end
  if (which == 5) dynamic[i] = 0;                                    // dynamic_shared
  if (which == 6) y[i] = local[i];                                   // local_array
  if (which == 7) y[0] = reinterpret_cast<const float4*>(x + 1)->x;  // misaligned_vector
  if (which == 8) y[i] = i / zero;                                   // division
  while (which == 9) y[i] = 0;                                       // endless
  if (which == 10) y[i] = recurse(1);
  if (which == 11) y[i] = *static_cast<float*>(nullptr);                       // null_pointer
  if (which == 12) assert(i != 5);                                             // assertion
  if (which == 13) y[i] = __half2float(h[i + 230]);                            // half_past_end
  if (which == 14) wmma::load_matrix_sync(a, h + 8, 16);                       // wmma_misaligned
  if (which == 15) wmma::load_matrix_sync(a, h + 16, 16);                      // wmma_past_end
  if (which == 16 && i < 16) wmma::load_matrix_sync(a, h, 16);                 // wmma_half_a_warp
  if (which == 17) atomicAdd(y + 32, 1.0f);                                    // atomic_past_end
  if (which == 18) memcpy(y + 1, x, 128 + zero);                               // memcpy_past_end
  if (which == 19) reinterpret_cast<float4*>(y)[i] = make_float4(1, 2, 3, 4);  // vector_past_end
  if (which == 20 && i < 16) __shfl_sync(0xffffffff, i, 0);                    // lanes_never_come
  if (which == 20) __syncthreads();
  if (which == 21 && i < 16) __syncthreads();
  if (which == 21 && i >= 16) __syncthreads();  // other_barrier
}

void run(const float* x, float* y, const half* h, int which) {
  float on_host[32] = {};
  if (which == 22) y[0] = 1;                                             // host_touches_device
  if (which == 23) *static_cast<volatile int*>(nullptr) = 1;             // host_crash
  if (which == 24) kernel<<<1, 1025>>>(x, y, h, 0, 0);                   // large_block
  if (which == 25) kernel<<<dim3(1, 65536), 1>>>(x, y, h, 0, 0);         // tall_grid
  if (which == 26) kernel<<<1 << 30, 1024>>>(x, y, h, 0, 0);             // huge_grid
  if (which == 27) cudaMemcpy(y, on_host, 132, cudaMemcpyHostToDevice);  // long_copy
  if (which == 28) cudaMemcpy(on_host, y, 128, cudaMemcpyHostToDevice);  // wrong_direction
  kernel<<<1, 32, 64>>>(x, y, h, which, 0);
}
