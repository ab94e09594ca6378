// What differs between host code and device code. Each host function writes its results to `y`.
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#ifndef __CUDA_ARCH__
#include <algorithm>
static int only_on_the_host() { return std::min(7, 8); }
#endif

#ifdef __CUDA_ARCH__
#define SIDE 2
#else
#define SIDE 1
#endif

namespace sides {

__host__ __device__ int by_directive() {
#ifdef __CUDA_ARCH__
  return 2;
#else
  return 1;
#endif
}

template <typename Number>
struct Teller {
  Number offset;
  __host__ __device__ Teller() : offset{10} {}
  __host__ __device__ Number operator()() const { return offset + SIDE; }
};

}  // namespace sides

__global__ void tell(int* y) {
  y[0] = sides::by_directive();
  y[1] = sides::Teller<int>()();
  y[2] = SIDE;
}

void architecture(int* y) {
  int on_host[] = {sides::by_directive(), sides::Teller<int>()(), SIDE, 0};
#ifndef __CUDA_ARCH__
  on_host[3] = only_on_the_host();
#endif
  tell<<<1, 1>>>(y);
  cudaMemcpy(y + 3, on_host, sizeof(on_host), cudaMemcpyHostToDevice);
}

__global__ void newer(int* y) {
#if __CUDA_ARCH__ >= 800
  *y = 1;
#endif
}  // empty-kernel

__global__ void always_empty() {
  // It measures the cost of a launch.
}

void needs_ampere(int* y) {
  newer<<<2, 32>>>(y);
  always_empty<<<1, 1>>>();
}

int last_of(int count) {
  int values[count];
  for (int i = 0; i < count; ++i) values[i] = i;
  return values[count - 1];
}

long long_reference(int size) {
  long total = 0;
  for (int i = 0; i < size; ++i)
    for (int j = 0; j < 1024; ++j)
      for (int k = 0; k < 1024; ++k) total += 1;
  return total;
}

int __constant__ factor = 2;
int static __device__ calls;
int inline __device__ twice(int value) { return factor * value; }

static void __global__ qualified(int* y) {
  extern int __shared__ row[];
  int volatile static __shared__ __align__(16) cell;
  row[0] = 3;
  cell = 4;
  calls = 5;
  y[0] = twice(row[0]) + cell + calls;
}

void qualifiers(int* y) { qualified<<<1, 1, sizeof(int)>>>(y); }
