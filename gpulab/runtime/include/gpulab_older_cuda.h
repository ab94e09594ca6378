// Before CUDA 12.2, the maxima and minima of halves exist only from sm_80 on. Later releases have
// them for every GPU, and so do these. They are templates because cuda_fp16.h may come after them.
#pragma once

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800 && \
    __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1202

template <typename Half>
__device__ Half __hmax_nan(Half a, Half b) {
  return float(a) > float(b) || isnan(float(a)) ? a : b;
}

template <typename Half>
__device__ Half __hmin_nan(Half a, Half b) {
  return float(a) < float(b) || isnan(float(a)) ? a : b;
}

template <typename Pair>
__device__ Pair __hmax2_nan(Pair a, Pair b) {
  return Pair(__hmax_nan(a.x, b.x), __hmax_nan(a.y, b.y));
}

template <typename Pair>
__device__ Pair __hmin2_nan(Pair a, Pair b) {
  return Pair(__hmin_nan(a.x, b.x), __hmin_nan(a.y, b.y));
}

#endif
