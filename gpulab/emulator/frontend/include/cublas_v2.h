// The emulator's stand-in for cuBLAS: real GEMM in all its forms, and the simple calls beside it.
#pragma once

#include "cuda_bf16.h"
#include "cuda_fp16.h"
#include "gpulab/host/blas.h"

// Helper headers test these.
#define CUBLAS_API_H_
#define CUBLAS_V2_H_
#define CUBLAS_VER_MAJOR 13
#define CUBLAS_VER_MINOR 0
#define CUBLAS_VER_PATCH 0
#define CUBLAS_VERSION 130000

#define cublasCreate_v2 cublasCreate
#define cublasDestroy_v2 cublasDestroy
#define cublasSetStream_v2 cublasSetStream
#define cublasSgemm_v2 cublasSgemm
#define cublasDgemm_v2 cublasDgemm

// How every GEMM begins.
#define GPULAB_GEMM_SHAPE \
  cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k

#define GPULAB_GEMMS(letter, Number, type)                                                        \
  inline cublasStatus_t cublas##letter##gemm(GPULAB_GEMM_SHAPE, const Number* alpha,              \
                                             const Number* a, int lda, const Number* b, int ldb,  \
                                             const Number* beta, Number* c, int ldc) {            \
    return gpulab::emulator::blas::gemm({"cublas" #letter "gemm", handle, type}, m, n, k, alpha,  \
                                        {a, type, lda, op_a}, {b, type, ldb, op_b}, beta,         \
                                        {c, type, ldc});                                          \
  }                                                                                               \
  inline cublasStatus_t cublas##letter##gemmBatched(                                              \
      GPULAB_GEMM_SHAPE, const Number* alpha, const Number* const a[], int lda,                   \
      const Number* const b[], int ldb, const Number* beta, Number* const c[], int ldc,           \
      int count) {                                                                                \
    return gpulab::emulator::blas::gemm({"cublas" #letter "gemmBatched", handle, type}, m, n, k,  \
                                        alpha, {a, type, lda, op_a}, {b, type, ldb, op_b}, beta,  \
                                        {c, type, ldc}, {count, true});                           \
  }                                                                                               \
  inline cublasStatus_t cublas##letter##gemmStridedBatched(                                       \
      GPULAB_GEMM_SHAPE, const Number* alpha, const Number* a, int lda, long long stride_a,       \
      const Number* b, int ldb, long long stride_b, const Number* beta, Number* c, int ldc,       \
      long long stride_c, int count) {                                                            \
    return gpulab::emulator::blas::gemm({"cublas" #letter "gemmStridedBatched", handle, type}, m, \
                                        n, k, alpha, {a, type, lda, op_a, stride_a},              \
                                        {b, type, ldb, op_b, stride_b}, beta,                     \
                                        {c, type, ldc, CUBLAS_OP_N, stride_c}, {count});          \
  }

#define GPULAB_MATRIX_CALLS(letter, Number, type)                                                  \
  inline cublasStatus_t cublas##letter##geam(                                                      \
      cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,         \
      const Number* alpha, const Number* a, int lda, const Number* beta, const Number* b, int ldb, \
      Number* c, int ldc) {                                                                        \
    return gpulab::emulator::blas::geam({"cublas" #letter "geam", handle, type}, m, n, alpha,      \
                                        {a, type, lda, op_a}, beta, {b, type, ldb, op_b},          \
                                        {c, type, ldc});                                           \
  }                                                                                                \
  inline cublasStatus_t cublas##letter##gemv(cublasHandle_t handle, cublasOperation_t op, int m,   \
                                             int n, const Number* alpha, const Number* a, int lda, \
                                             const Number* x, int incx, const Number* beta,        \
                                             Number* y, int incy) {                                \
    return gpulab::emulator::blas::gemv({"cublas" #letter "gemv", handle, type}, m, n, alpha,      \
                                        {a, type, lda, op}, {x, incx}, beta, {y, incy});           \
  }                                                                                                \
  inline cublasStatus_t cublas##letter##ger(cublasHandle_t handle, int m, int n,                   \
                                            const Number* alpha, const Number* x, int incx,        \
                                            const Number* y, int incy, Number* a, int lda) {       \
    return gpulab::emulator::blas::ger({"cublas" #letter "ger", handle, type}, m, n, alpha,        \
                                       {x, incx}, {y, incy}, {a, type, lda});                      \
  }

#define GPULAB_BLAS_UPDATE(name, type, kind, ...)                                               \
  gpulab::emulator::blas::update({name, handle, type}, gpulab::emulator::blas::Update::kind, n, \
                                 __VA_ARGS__)
#define GPULAB_BLAS_REDUCE(name, type, kind, ...)                                                  \
  gpulab::emulator::blas::reduce({name, handle, type}, gpulab::emulator::blas::Reduction::kind, n, \
                                 __VA_ARGS__, result)

#define GPULAB_VECTOR_CALLS(letter, small_letter, Number, type)                                    \
  inline cublasStatus_t cublas##letter##scal(cublasHandle_t handle, int n, const Number* alpha,    \
                                             Number* x, int incx) {                                \
    return GPULAB_BLAS_UPDATE("cublas" #letter "scal", type, scale, alpha, {x, incx}, {x, incx});  \
  }                                                                                                \
  inline cublasStatus_t cublas##letter##copy(cublasHandle_t handle, int n, const Number* x,        \
                                             int incx, Number* y, int incy) {                      \
    return GPULAB_BLAS_UPDATE("cublas" #letter "copy", type, copy, nullptr, {x, incx}, {y, incy}); \
  }                                                                                                \
  inline cublasStatus_t cublas##letter##swap(cublasHandle_t handle, int n, Number* x, int incx,    \
                                             Number* y, int incy) {                                \
    return GPULAB_BLAS_UPDATE("cublas" #letter "swap", type, swap, nullptr, {x, incx}, {y, incy}); \
  }                                                                                                \
  inline cublasStatus_t cublas##letter##axpy(cublasHandle_t handle, int n, const Number* alpha,    \
                                             const Number* x, int incx, Number* y, int incy) {     \
    return GPULAB_BLAS_UPDATE("cublas" #letter "axpy", type, add_scaled, alpha, {x, incx},         \
                              {y, incy});                                                          \
  }                                                                                                \
  inline cublasStatus_t cublas##letter##dot(cublasHandle_t handle, int n, const Number* x,         \
                                            int incx, const Number* y, int incy, Number* result) { \
    return GPULAB_BLAS_REDUCE("cublas" #letter "dot", type, dot, {x, incx}, {y, incy});            \
  }                                                                                                \
  inline cublasStatus_t cublas##letter##nrm2(cublasHandle_t handle, int n, const Number* x,        \
                                             int incx, Number* result) {                           \
    return GPULAB_BLAS_REDUCE("cublas" #letter "nrm2", type, norm, {x, incx}, {x, incx});          \
  }                                                                                                \
  inline cublasStatus_t cublas##letter##asum(cublasHandle_t handle, int n, const Number* x,        \
                                             int incx, Number* result) {                           \
    return GPULAB_BLAS_REDUCE("cublas" #letter "asum", type, absolute_sum, {x, incx}, {x, incx});  \
  }                                                                                                \
  inline cublasStatus_t cublasI##small_letter##amax(cublasHandle_t handle, int n, const Number* x, \
                                                    int incx, int* result) {                       \
    return GPULAB_BLAS_REDUCE("cublasI" #small_letter "amax", type, index_of_largest, {x, incx},   \
                              {x, incx});                                                          \
  }                                                                                                \
  inline cublasStatus_t cublasI##small_letter##amin(cublasHandle_t handle, int n, const Number* x, \
                                                    int incx, int* result) {                       \
    return GPULAB_BLAS_REDUCE("cublasI" #small_letter "amin", type, index_of_smallest, {x, incx},  \
                              {x, incx});                                                          \
  }

inline namespace gpulab_cuda {

GPULAB_GEMMS(H, __half, CUDA_R_16F)
GPULAB_GEMMS(S, float, CUDA_R_32F)
GPULAB_GEMMS(D, double, CUDA_R_64F)
GPULAB_MATRIX_CALLS(S, float, CUDA_R_32F)
GPULAB_MATRIX_CALLS(D, double, CUDA_R_64F)
GPULAB_VECTOR_CALLS(S, s, float, CUDA_R_32F)
GPULAB_VECTOR_CALLS(D, d, double, CUDA_R_64F)

inline cublasStatus_t cublasSgemmEx(GPULAB_GEMM_SHAPE, const float* alpha, const void* a,
                                    cudaDataType a_type, int lda, const void* b,
                                    cudaDataType b_type, int ldb, const float* beta, void* c,
                                    cudaDataType c_type, int ldc) {
  return gpulab::emulator::blas::gemm({"cublasSgemmEx", handle, CUDA_R_32F}, m, n, k, alpha,
                                      {a, a_type, lda, op_a}, {b, b_type, ldb, op_b}, beta,
                                      {c, c_type, ldc});
}

inline cublasStatus_t cublasGemmEx(GPULAB_GEMM_SHAPE, const void* alpha, const void* a,
                                   cudaDataType a_type, int lda, const void* b, cudaDataType b_type,
                                   int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                                   gpulab::emulator::blas::ScaleType scale, cublasGemmAlgo_t) {
  return gpulab::emulator::blas::gemm({"cublasGemmEx", handle, scale.type}, m, n, k, alpha,
                                      {a, a_type, lda, op_a}, {b, b_type, ldb, op_b}, beta,
                                      {c, c_type, ldc});
}

inline cublasStatus_t cublasGemmBatchedEx(GPULAB_GEMM_SHAPE, const void* alpha,
                                          const void* const a[], cudaDataType a_type, int lda,
                                          const void* const b[], cudaDataType b_type, int ldb,
                                          const void* beta, void* const c[], cudaDataType c_type,
                                          int ldc, int count,
                                          gpulab::emulator::blas::ScaleType scale,
                                          cublasGemmAlgo_t) {
  return gpulab::emulator::blas::gemm({"cublasGemmBatchedEx", handle, scale.type}, m, n, k, alpha,
                                      {a, a_type, lda, op_a}, {b, b_type, ldb, op_b}, beta,
                                      {c, c_type, ldc}, {count, true});
}

inline cublasStatus_t cublasGemmStridedBatchedEx(
    GPULAB_GEMM_SHAPE, const void* alpha, const void* a, cudaDataType a_type, int lda,
    long long stride_a, const void* b, cudaDataType b_type, int ldb, long long stride_b,
    const void* beta, void* c, cudaDataType c_type, int ldc, long long stride_c, int count,
    gpulab::emulator::blas::ScaleType scale, cublasGemmAlgo_t) {
  return gpulab::emulator::blas::gemm({"cublasGemmStridedBatchedEx", handle, scale.type}, m, n, k,
                                      alpha, {a, a_type, lda, op_a, stride_a},
                                      {b, b_type, ldb, op_b, stride_b}, beta,
                                      {c, c_type, ldc, CUBLAS_OP_N, stride_c}, {count});
}

}  // namespace gpulab_cuda

#undef GPULAB_GEMM_SHAPE
#undef GPULAB_GEMMS
#undef GPULAB_MATRIX_CALLS
#undef GPULAB_BLAS_UPDATE
#undef GPULAB_BLAS_REDUCE
#undef GPULAB_VECTOR_CALLS
