// The C functions that Python looks up. This follows the user's source, which decides whether the
// 16-bit types exist, and GPULAB_FUNCTIONS, which lists what to bind.
#pragma once

namespace gpulab::binding {

#ifdef __CUDA_FP16_TYPES_EXIST__
template <>
struct ElementOf<__half> {
  static constexpr int number = real, bytes = 2;
};
#endif

#ifdef __CUDA_BF16_TYPES_EXIST__
template <>
struct ElementOf<__nv_bfloat16> {
  static constexpr int number = brain_real, bytes = 2;
};
#endif

}  // namespace gpulab::binding

// The guard in gpulab_guard.h calls this, and Python reads the types from it.
GPULAB_ENTRY const gpulab::binding::Function* gpulab_function(int gpulab_index) {
  static const gpulab::binding::Function gpulab_functions[] = {GPULAB_FUNCTIONS{}};
  return &gpulab_functions[gpulab_index];
}

// The error of the last launch or call that failed and that the source did not look at itself.
GPULAB_ENTRY const char* gpulab_take_error() {
  const cudaError_t gpulab_error = cudaGetLastError();
  return gpulab_error == cudaSuccess ? nullptr : cudaGetErrorString(gpulab_error);
}

GPULAB_ENTRY void gpulab_synchronize() { cudaDeviceSynchronize(); }
