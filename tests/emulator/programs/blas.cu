// Thin wrappers of cuBLAS. Tensors are row-major, so cuBLAS sees each of them transposed.

#include <cublasLt.h>
#include <cublas_v2.h>

struct Library {
  cublasHandle_t handle;
  Library() { cublasCreate(&handle); }
  ~Library() { cublasDestroy(handle); }
};

cublasOperation_t operation_of(bool transposes) { return transposes ? CUBLAS_OP_T : CUBLAS_OP_N; }

int sgemm(bool op_a, bool op_b, int m, int n, int k, float alpha, const float* a, int lda,
          const float* b, int ldb, float beta, float* c, int ldc) {
  return cublasSgemm(Library().handle, operation_of(op_a), operation_of(op_b), m, n, k, &alpha, a,
                     lda, b, ldb, &beta, c, ldc);
}

// c[i] = a[i] b[i]^T, for operands of any of cuBLAS's types. The scalars lie on the device.
int strided(int count, int m, int n, int k, const void* a, const void* b, int type, void* c,
            int c_type, const void* one, const void* zero, int compute) {
  Library library;
  cublasSetPointerMode(library.handle, CUBLAS_POINTER_MODE_DEVICE);
  return cublasGemmStridedBatchedEx(library.handle, CUBLAS_OP_T, CUBLAS_OP_N, n, m, k, one, b,
                                    cudaDataType(type), k, n * k, a, cudaDataType(type), k, m * k,
                                    zero, c, cudaDataType(c_type), n, m * n, count,
                                    cublasComputeType_t(compute), CUBLAS_GEMM_DEFAULT);
}

// c[0] = a[1] a[0] and c[1] = a[0] a[1].
int listed(int n, const double* a, double* c) {
  const double* pointers[] = {a, a + n * n, a + n * n, a, c, c + n * n};
  double** list;
  cudaMalloc(&list, sizeof(pointers));
  cublasSetVector(6, sizeof(double*), pointers, 1, list, 1);
  const double one = 1, zero = 0;
  const int status = cublasDgemmBatched(Library().handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one,
                                        list, n, list + 2, n, &zero, list + 4, n, 2);
  cudaFree(list);
  return status;
}

// y = 2 a x + y, then a += y x^T, then t = a^T.
int matrix_and_vectors(int rows, int columns, float* a, const float* x, float* y, float* t) {
  Library library;
  const float two = 2, one = 1, zero = 0;
  return cublasSgemv(library.handle, CUBLAS_OP_T, columns, rows, &two, a, columns, x, 1, &one, y,
                     1) |
         cublasSger(library.handle, columns, rows, &one, x, 1, y, 1, a, columns) |
         cublasSgeam(library.handle, CUBLAS_OP_T, CUBLAS_OP_N, rows, columns, &one, a, columns,
                     &zero, nullptr, rows, t, rows);
}

int vectors(int n, double* x, double* y, double* results) {
  Library library;
  const double three = 3;
  double found[5];
  int largest, smallest;
  const int status = cublasDdot(library.handle, n / 2, x, 2, y, -1, found) |
                     cublasDnrm2(library.handle, n, x, 1, found + 1) |
                     cublasDasum(library.handle, n, x, 1, found + 2) |
                     cublasIdamax(library.handle, n, x, 1, &largest) |
                     cublasIdamin(library.handle, n, x, 1, &smallest);
  found[3] = largest;
  found[4] = smallest;
  cublasSetVector(5, sizeof(double), found, 1, results, 1);
  cublasDaxpy(library.handle, n, &three, x, 1, y, 1);
  cublasDscal(library.handle, n, &three, x, 1);
  cublasDswap(library.handle, n, x, 1, y, 1);
  cublasDcopy(library.handle, 1, x, 1, y, 1);
  return status;
}

// A linear layer as language models call it: y = b a^T, or y = b^T a if `is_backward`.
int layer(int epilogue, bool is_backward, int m, int n, int k, const float* a, const float* b,
          float* bias, float* aux, float* y) {
  cublasLtHandle_t handle;
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t a_layout, b_layout, y_layout;
  const cublasOperation_t op_a = operation_of(!is_backward), op_b = operation_of(is_backward);
  const bool has_bias = is_backward || epilogue & CUBLASLT_EPILOGUE_BIAS;
  const bool has_aux = epilogue & (CUBLASLT_EPILOGUE_GELU_AUX ^ CUBLASLT_EPILOGUE_GELU);
  const int64_t aux_ld = m;
  cublasLtCreate(&handle);
  cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, const auto& value) {
    cublasLtMatmulDescSetAttribute(operation, attribute, &value, sizeof(value));
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, op_a);
  set(CUBLASLT_MATMUL_DESC_TRANSB, op_b);
  set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
  if (has_bias) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  if (has_aux) set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, aux);
  if (has_aux) set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, aux_ld);
  if (is_backward) {
    cublasLtMatrixLayoutCreate(&a_layout, CUDA_R_32F, m, k, m);
    cublasLtMatrixLayoutCreate(&b_layout, CUDA_R_32F, n, k, n);
  } else {
    cublasLtMatrixLayoutCreate(&a_layout, CUDA_R_32F, k, m, k);
    cublasLtMatrixLayoutCreate(&b_layout, CUDA_R_32F, k, n, k);
  }
  cublasLtMatrixLayoutCreate(&y_layout, CUDA_R_32F, m, n, m);
  const float one = 1, zero = 0;
  const int status = cublasLtMatmul(handle, operation, &one, a, a_layout, b, b_layout, &zero, y,
                                    y_layout, y, y_layout, nullptr, nullptr, 0, nullptr);
  for (const auto layout : {a_layout, b_layout, y_layout}) cublasLtMatrixLayoutDestroy(layout);
  cublasLtMatmulDescDestroy(operation);
  cublasLtDestroy(handle);
  return status;
}

float read_before_the_product_is_done() {
  Library library;
  float* cells;
  const float one = 1;
  cudaMallocManaged(&cells, 2 * sizeof(float));
  cells[0] = cells[1] = 3;
  cublasSaxpy(library.handle, 1, &one, cells, 1, cells + 1, 1);
  const float early = cells[1];
  cudaFree(cells);
  return early;
}
