#if defined(__CUDACC__) || defined(__CUDA_ARCH__)
#error "nvcc hands a .cpp file straight to the host compiler"
#endif

double mean_on_host(const float* values, int count) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += values[i];  // invalid-pointer
  return sum / count;
}
