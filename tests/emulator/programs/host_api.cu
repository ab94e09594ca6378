// A whole textbook program: its own memory, streams, events and error checks.

#include <cuda.h>
#include <cuda_runtime.h>
#include <device_launch_parameters.h>

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <memory>
#include <vector>

using namespace std;

#define CHECK(call)                                       \
  do {                                                    \
    const cudaError_t status = call;                      \
    if (status != cudaSuccess) {                          \
      printf("failed: %s\n", cudaGetErrorString(status)); \
      exit(EXIT_FAILURE);                                 \
    }                                                     \
  } while (0)

__constant__ float coefficients[3];
__device__ int launches;

__global__ void polynomial(const float* x, float* y, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] += coefficients[0] + x[i] * (coefficients[1] + x[i] * coefficients[2]);
  if (i == 0) atomicAdd(&launches, 1);
}

double sum_of_polynomial(int count) {
  vector<float> x(count);
  for (int i = 0; i < count; ++i) x[i] = i;
  const float host_coefficients[] = {1, 2, 3};
  const size_t bytes = count * sizeof(float);
  float *device_x, *device_y, *pinned;
  cudaStream_t stream;
  cudaEvent_t start, end;
  CHECK(cudaMalloc((void**)&device_x, bytes));
  CHECK(cudaMalloc(&device_y, bytes));
  CHECK(cudaMallocHost(&pinned, bytes));
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaEventCreate(&start));
  CHECK(cudaEventCreate(&end));

  CHECK(cudaMemcpyToSymbol(coefficients, host_coefficients, sizeof(host_coefficients)));
  CHECK(cudaMemcpy(device_x, x.data(), bytes, cudaMemcpyHostToDevice));
  CHECK(cudaMemset(device_y, 0, bytes));
  CHECK(cudaEventRecord(start, stream));
  polynomial<<<(count + 63) / 64, 64, 0, stream>>>(device_x, device_y, count);
  CHECK(cudaGetLastError());
  CHECK(cudaEventRecord(end, stream));
  CHECK(cudaMemcpyAsync(pinned, device_y, bytes, cudaMemcpyDeviceToHost, stream));
  CHECK(cudaStreamSynchronize(stream));

  float milliseconds = -1;
  CHECK(cudaEventElapsedTime(&milliseconds, start, end));
  const auto sum = make_shared<double>(milliseconds >= 0 ? 0 : NAN);
  for_each(pinned, pinned + count, [&](float value) { *sum += value; });
  CHECK(cudaFree(device_x));
  CHECK(cudaFree(device_y));
  CHECK(cudaFreeHost(pinned));
  CHECK(cudaEventDestroy(start));
  CHECK(cudaEventDestroy(end));
  CHECK(cudaStreamDestroy(stream));
  return *sum;
}

int launch_count() {
  int count;
  CHECK(cudaMemcpyFromSymbol(&count, launches, sizeof(count)));
  return count;
}

bool handles_its_own_error() {
  polynomial<<<1, 2000>>>(nullptr, nullptr, 0);
  const bool peeked = cudaPeekAtLastError() != cudaSuccess;
  return peeked && cudaGetLastError() != cudaSuccess && cudaGetLastError() == cudaSuccess;
}

void exits_on_error() {
  polynomial<<<1, 2000>>>(nullptr, nullptr, 0);
  CHECK(cudaGetLastError());
}

void ignores_an_earlier_error() {
  polynomial<<<1, 2000>>>(nullptr, nullptr, 0);
  polynomial<<<1, 1>>>(nullptr, nullptr, 0);
}

__global__ void greet() { printf("thread %d\n", threadIdx.x); }

int main() {
  cudaDeviceProp properties;
  CHECK(cudaGetDeviceProperties(&properties, 0));
  cout << "warps of " << properties.warpSize << endl;
  greet<<<1, 2>>>();
  return cudaDeviceSynchronize();
}
