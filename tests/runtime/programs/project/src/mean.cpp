#if defined(__CUDACC__) || defined(__CUDA_ARCH__)
#error "nvcc hands a .cpp file straight to the host compiler"
#endif

#include <cuda_runtime.h>

// That header gives these only to a .cu file, so a .cpp file may have its own.
inline int max(int a, int b) { return a > b ? a : b; }
inline float rsqrtf(float x) { return 1 / __builtin_sqrtf(x); }

double mean_on_host(const float* values, int count) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += values[i];  // invalid-pointer
  return sum / count;
}
