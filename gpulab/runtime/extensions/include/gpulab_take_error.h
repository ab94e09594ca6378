// For the GPU: the error of the last launch or call that failed, if the source did not take it.
#pragma once

#include <cuda_runtime.h>

extern "C" __attribute__((visibility("default"))) const char* gpulab_take_error() {
  const cudaError_t gpulab_error = cudaGetLastError();
  return gpulab_error == cudaSuccess ? nullptr : cudaGetErrorString(gpulab_error);
}

extern "C" __attribute__((visibility("default"))) void gpulab_synchronize() {
  cudaDeviceSynchronize();
}
