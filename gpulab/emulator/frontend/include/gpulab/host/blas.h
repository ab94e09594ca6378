// cuBLAS's types, and the calls of it that the runtime defines. cublas_v2.h adds the typed forms.
#pragma once

#include <stdint.h>

#include "../../library_types.h"
#include "queues.h"

#define GPULAB_CUBLAS_STATUSES(STATUS)                                                      \
  STATUS(CUBLAS_STATUS_SUCCESS, 0, "success")                                               \
  STATUS(CUBLAS_STATUS_NOT_INITIALIZED, 1, "the handle was never created")                  \
  STATUS(CUBLAS_STATUS_ALLOC_FAILED, 3, "an allocation failed")                             \
  STATUS(CUBLAS_STATUS_INVALID_VALUE, 7, "an argument is invalid")                          \
  STATUS(CUBLAS_STATUS_ARCH_MISMATCH, 8, "this GPU lacks a feature")                        \
  STATUS(CUBLAS_STATUS_MAPPING_ERROR, 11, "a copy to or from the GPU failed")               \
  STATUS(CUBLAS_STATUS_EXECUTION_FAILED, 13, "a kernel failed")                             \
  STATUS(CUBLAS_STATUS_INTERNAL_ERROR, 14, "the library failed")                            \
  STATUS(CUBLAS_STATUS_NOT_SUPPORTED, 15, "this combination of arguments is not supported") \
  STATUS(CUBLAS_STATUS_LICENSE_ERROR, 16, "a licence is missing")

#define GPULAB_ENUMERATOR(name, code, text) name = code,
enum cublasStatus_t { GPULAB_CUBLAS_STATUSES(GPULAB_ENUMERATOR) };
#undef GPULAB_ENUMERATOR

typedef struct cublasContext* cublasHandle_t;
typedef cudaDataType cublasDataType_t;

enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C };
enum cublasPointerMode_t { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE };

// Modes and algorithms let a GPU trade precision for speed. The emulator never does.
enum cublasMath_t {
  CUBLAS_DEFAULT_MATH,
  CUBLAS_TENSOR_OP_MATH,
  CUBLAS_PEDANTIC_MATH,
  CUBLAS_TF32_TENSOR_OP_MATH,
  CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16
};

enum cublasGemmAlgo_t {
  CUBLAS_GEMM_DEFAULT = -1,
  CUBLAS_GEMM_DFALT = -1,
  CUBLAS_GEMM_ALGO0 = 0,
  CUBLAS_GEMM_ALGO23 = 23,
  CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99,
  CUBLAS_GEMM_DFALT_TENSOR_OP = 99,
  CUBLAS_GEMM_ALGO0_TENSOR_OP = 100,
  CUBLAS_GEMM_ALGO15_TENSOR_OP = 115
};

enum cublasComputeType_t {
  CUBLAS_COMPUTE_16F = 64,
  CUBLAS_COMPUTE_16F_PEDANTIC = 65,
  CUBLAS_COMPUTE_32F = 68,
  CUBLAS_COMPUTE_32F_PEDANTIC = 69,
  CUBLAS_COMPUTE_64F = 70,
  CUBLAS_COMPUTE_64F_PEDANTIC = 71,
  CUBLAS_COMPUTE_32I = 72,
  CUBLAS_COMPUTE_32I_PEDANTIC = 73,
  CUBLAS_COMPUTE_32F_FAST_16F = 74,
  CUBLAS_COMPUTE_32F_FAST_16BF = 75,
  CUBLAS_COMPUTE_32F_FAST_TF32 = 77
};

#pragma GCC visibility push(default)
namespace gpulab::emulator::blas {

// The type of alpha and beta. Older programs give it in place of a compute type.
struct ScaleType {
  cudaDataType type;

  ScaleType(cudaDataType type) : type(type) {}
  ScaleType(cublasComputeType_t compute);
};

struct Call {
  const char* name;
  cublasHandle_t handle;
  cudaDataType type;  // Of its scalars, and of any operand that names no other.
};

struct MatrixArgument {
  const void* address;
  cudaDataType type;
  int leading_dimension;
  cublasOperation_t operation = CUBLAS_OP_N;
  long long batch_stride = 0;
};

struct VectorArgument {
  const void* address;
  int increment;
};

struct Batch {
  int count = 1;
  bool is_listed = false;  // Each address is that of an array of pointers, in device memory.
};

cublasStatus_t gemm(Call call, int m, int n, int k, const void* alpha, MatrixArgument a,
                    MatrixArgument b, const void* beta, MatrixArgument c, Batch batch = {});
cublasStatus_t geam(Call call, int m, int n, const void* alpha, MatrixArgument a, const void* beta,
                    MatrixArgument b, MatrixArgument c);
cublasStatus_t gemv(Call call, int m, int n, const void* alpha, MatrixArgument a, VectorArgument x,
                    const void* beta, VectorArgument y);
cublasStatus_t ger(Call call, int m, int n, const void* alpha, VectorArgument x, VectorArgument y,
                   MatrixArgument a);

enum class Update { scale, copy, add_scaled, swap };
cublasStatus_t update(Call call, Update kind, int n, const void* alpha, VectorArgument x,
                      VectorArgument y);
enum class Reduction { dot, norm, absolute_sum, index_of_largest, index_of_smallest };
cublasStatus_t reduce(Call call, Reduction kind, int n, VectorArgument x, VectorArgument y,
                      void* result);

}  // namespace gpulab::emulator::blas

inline namespace gpulab_cuda {
const char* cublasGetStatusName(cublasStatus_t status);
const char* cublasGetStatusString(cublasStatus_t status);
cublasStatus_t cublasCreate(cublasHandle_t* handle);
cublasStatus_t cublasDestroy(cublasHandle_t handle);
cublasStatus_t cublasGetVersion(cublasHandle_t handle, int* version);
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream);
cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t* stream);
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode);
cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t* mode);
cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode);
cublasStatus_t cublasGetPointerMode(cublasHandle_t handle, cublasPointerMode_t* mode);
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes);

#define GPULAB_VECTOR_COPY \
  int n, int element_bytes, const void *from, int from_increment, void *to, int to_increment
#define GPULAB_MATRIX_COPY \
  int rows, int columns, int element_bytes, const void *from, int from_ld, void *to, int to_ld
cublasStatus_t cublasSetVector(GPULAB_VECTOR_COPY);
cublasStatus_t cublasGetVector(GPULAB_VECTOR_COPY);
cublasStatus_t cublasSetMatrix(GPULAB_MATRIX_COPY);
cublasStatus_t cublasGetMatrix(GPULAB_MATRIX_COPY);
cublasStatus_t cublasSetVectorAsync(GPULAB_VECTOR_COPY, cudaStream_t stream);
cublasStatus_t cublasGetVectorAsync(GPULAB_VECTOR_COPY, cudaStream_t stream);
cublasStatus_t cublasSetMatrixAsync(GPULAB_MATRIX_COPY, cudaStream_t stream);
cublasStatus_t cublasGetMatrixAsync(GPULAB_MATRIX_COPY, cudaStream_t stream);
}  // namespace gpulab_cuda
#pragma GCC visibility pop
