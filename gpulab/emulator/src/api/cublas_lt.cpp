// cuBLASLt's matmul, with its descriptors and epilogues.
#include <math.h>
#include <string.h>

#include "gpulab/host/blas_lt.h"
#include "handles.h"
#include "matrices.h"
#include "streams.h"

struct cublasLtContext {};
struct cublasLtMatmulPreferenceOpaque_t {};

struct cublasLtMatmulDescOpaque_t {
  cublasComputeType_t compute;
  cudaDataType scale_type;
  cublasLtPointerMode_t pointers = CUBLASLT_POINTER_MODE_HOST;
  cublasOperation_t op_a = CUBLAS_OP_N, op_b = CUBLAS_OP_N;
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  void *bias = nullptr, *aux = nullptr;
  int32_t bias_type = -1;  // That of D.
  int64_t bias_stride = 0, aux_leading_dimension = 0, aux_stride = 0;
};

struct cublasLtMatrixLayoutOpaque_t {
  cudaDataType type;
  int64_t rows, columns, leading_dimension;
  cublasLtOrder_t order = CUBLASLT_ORDER_COL;
  int32_t batch_count = 1;
  int64_t batch_stride = 0;
};

namespace gpulab::emulator::blas::lt {

using Operation = cublasLtMatmulDescOpaque_t;
using Layout = cublasLtMatrixLayoutOpaque_t;

constexpr const char* matmul = "cublasLtMatmul";
// An epilogue's number is made of these, and of the plain epilogues.
constexpr int sums_bias_gradient = 16, differentiates_gelu = 64, has_aux = 128;

Handles<cublasLtContext> contexts("cuBLASLt handle");
Handles<cublasLtMatmulPreferenceOpaque_t> preferences("preference");
Handles<Operation> operations("matmul descriptor");
Handles<Layout> layouts("matrix layout");

template <typename Object>
cublasStatus_t destroy(Handles<Object>& all, Object* object) {
  if (!object) return CUBLAS_STATUS_SUCCESS;
  if (!all.has(object)) return CUBLAS_STATUS_INVALID_VALUE;
  all.destroy(object);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t refuse_descriptor(const char* call) {
  return refuse(CUBLAS_STATUS_INVALID_VALUE,
                "%s got a descriptor that was never created, or has been destroyed", call);
}

struct Setter {
  const void* value;
  size_t bytes;

  template <typename Field>
  cublasStatus_t operator()(Field& field) const {
    if (!value || bytes != sizeof(field)) {
      return refuse(CUBLAS_STATUS_INVALID_VALUE,
                    "this cuBLASLt attribute has %zu bytes, and its value has %zu", sizeof(field),
                    value ? bytes : 0);
    }
    memcpy(&field, value, bytes);
    return CUBLAS_STATUS_SUCCESS;
  }
};

Matrix laid_out(const char* name, const void* address, const Layout& layout,
                cublasOperation_t operation = CUBLAS_OP_N) {
  Matrix matrix(name, address, layout.type, layout.rows, layout.columns, 1,
                layout.leading_dimension);
  if (layout.order == CUBLASLT_ORDER_ROW) std::swap(matrix.row_step, matrix.column_step);
  return operation == CUBLAS_OP_N ? matrix : matrix.transposed();
}

// cuBLASLt's GELU is the one that is made of tanh.
constexpr double gelu_scale = 0.7978845608028654, gelu_cubic = 0.044715;

double gelu(double x) { return x / 2 * (1 + tanh(gelu_scale * (x + gelu_cubic * x * x * x))); }

double gelu_slope(double x) {
  const double t = tanh(gelu_scale * (x + gelu_cubic * x * x * x));
  return (1 + t) / 2 + x / 2 * (1 - t * t) * gelu_scale * (1 + 3 * gelu_cubic * x * x);
}

void store_row_sums(const Matrix& sums, const Matrix& matrix) {
  matrix.touch(matmul, Access::read);
  for (long row = 0; row < matrix.rows; ++row) {
    double sum = 0;
    for (long column = 0; column < matrix.columns; ++column) sum += matrix.get(row, column);
    sums.set(row, 0, sum);
  }
}

// Computes member `index` of the batch.
void multiply_and_finish(const Operation& operation, int index, double alpha, const Matrix& a,
                         const Matrix& b, double beta, const Matrix& c, const Matrix& d) {
  const int epilogue = operation.epilogue;
  const bool sums_b = epilogue & CUBLASLT_EPILOGUE_BGRADB;
  const bool sums_a = epilogue & CUBLASLT_EPILOGUE_BGRADA, sums_d = epilogue & sums_bias_gradient;
  const cudaDataType bias_type =
      operation.bias_type < 0 ? d.type : cudaDataType(operation.bias_type);
  const Matrix bias =
      Matrix("the bias", operation.bias, bias_type, sums_b ? d.columns : d.rows, 1, 1, 0)
          .moved_by(index * operation.bias_stride);
  const Matrix aux = Matrix("the epilogue's matrix", operation.aux, d.type, d.rows, d.columns, 1,
                            operation.aux_leading_dimension)
                         .moved_by(index * operation.aux_stride);
  if (epilogue & CUBLASLT_EPILOGUE_BIAS) bias.touch(matmul, Access::read);
  if (sums_a || sums_b || sums_d) bias.touch(matmul, Access::write);
  if (epilogue & has_aux) {
    aux.touch(matmul, epilogue & differentiates_gelu ? Access::read : Access::write);
  }
  multiply_add(matmul, alpha, a, b, beta, c, d, [&](long row, long column, double value) {
    if (epilogue & CUBLASLT_EPILOGUE_BIAS) value += bias.get(row);
    if (epilogue & differentiates_gelu) return value * gelu_slope(aux.get(row, column));
    if (epilogue & has_aux) aux.set(row, column, value);
    if (epilogue & CUBLASLT_EPILOGUE_RELU) return fmax(value, 0);
    return epilogue & CUBLASLT_EPILOGUE_GELU ? gelu(value) : value;
  });
  if (sums_a) store_row_sums(bias, a);
  if (sums_b) store_row_sums(bias, b.transposed());
  if (sums_d) store_row_sums(bias, d);
}

cublasStatus_t check_product(const char* call, const Operation* operation, const Layout* a,
                             const Layout* b, const Layout* c, const Layout* d) {
  if (!operations.has(operation)) return refuse_descriptor(call);
  for (const Layout* layout : {a, b, c, d}) {
    if (!layouts.has(layout)) return refuse_descriptor(call);
    const long stored = layout->order == CUBLASLT_ORDER_ROW ? layout->columns : layout->rows;
    if (layout->leading_dimension < stored) {
      return refuse(CUBLAS_STATUS_INVALID_VALUE, "%s got a leading dimension of %ld, below %ld",
                    call, long(layout->leading_dimension), stored);
    }
    if (layout->batch_count != a->batch_count) {
      return refuse(CUBLAS_STATUS_INVALID_VALUE, "%s got layouts of different batch counts", call);
    }
  }
  const Matrix left = laid_out("A", nullptr, *a, operation->op_a);
  const Matrix right = laid_out("B", nullptr, *b, operation->op_b);
  if (left.columns != right.rows || left.rows != d->rows || right.columns != d->columns ||
      c->rows != d->rows || c->columns != d->columns) {
    return refuse(CUBLAS_STATUS_INVALID_VALUE,
                  "%s cannot multiply %ld x %ld by %ld x %ld, add %ld x %ld and give %ld x %ld",
                  call, left.rows, left.columns, right.rows, right.columns, long(c->rows),
                  long(c->columns), long(d->rows), long(d->columns));
  }
  constexpr int uses_bias = CUBLASLT_EPILOGUE_BIAS | CUBLASLT_EPILOGUE_BGRADA |
                            CUBLASLT_EPILOGUE_BGRADB | sums_bias_gradient;
  if (operation->bias && !(operation->epilogue & uses_bias)) {
    return refuse(CUBLAS_STATUS_INVALID_VALUE, "%s got a bias, and an epilogue that has none",
                  call);
  }
  if (!has_product(a->type, b->type, d->type, ScaleType(operation->compute).type)) {
    return refuse(CUBLAS_STATUS_NOT_SUPPORTED,
                  "%s has no product of these types of A, B and D with this compute type", call);
  }
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace gpulab::emulator::blas::lt

inline namespace gpulab_cuda {
using namespace gpulab::emulator;

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  *handle = blas::lt::contexts.create();
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  cudaDeviceSynchronize();
  return blas::lt::destroy(blas::lt::contexts, handle);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation,
                                        cublasComputeType_t compute, cudaDataType scale_type) {
  *operation = blas::lt::operations.create();
  **operation = {compute, scale_type};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return blas::lt::destroy(blas::lt::operations, operation);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes) {
  if (!blas::lt::operations.has(operation)) return blas::lt::refuse_descriptor(__func__);
  const blas::lt::Setter set{value, bytes};
  switch (attribute) {
    case CUBLASLT_MATMUL_DESC_COMPUTE_TYPE:
      return set(operation->compute);
    case CUBLASLT_MATMUL_DESC_SCALE_TYPE:
      return set(operation->scale_type);
    case CUBLASLT_MATMUL_DESC_POINTER_MODE:
      return set(operation->pointers);
    case CUBLASLT_MATMUL_DESC_TRANSA:
      return set(operation->op_a);
    case CUBLASLT_MATMUL_DESC_TRANSB:
      return set(operation->op_b);
    case CUBLASLT_MATMUL_DESC_EPILOGUE:
      return set(operation->epilogue);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER:
      return set(operation->bias);
    case CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE:
      return set(operation->bias_stride);
    case CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE:
      return set(operation->bias_type);
    case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER:
      return set(operation->aux);
    case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD:
      return set(operation->aux_leading_dimension);
    case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE:
      return set(operation->aux_stride);
  }
  fault("unsupported", "the emulator lacks attribute %d of a matmul descriptor", int(attribute));
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns,
                                          int64_t leading_dimension) {
  *layout = blas::lt::layouts.create();
  **layout = {type, int64_t(rows), int64_t(columns), leading_dimension};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return blas::lt::destroy(blas::lt::layouts, layout);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute,
                                                const void* value, size_t bytes) {
  if (!blas::lt::layouts.has(layout)) return blas::lt::refuse_descriptor(__func__);
  const blas::lt::Setter set{value, bytes};
  switch (attribute) {
    case CUBLASLT_MATRIX_LAYOUT_TYPE:
      return set(layout->type);
    case CUBLASLT_MATRIX_LAYOUT_ORDER:
      return set(layout->order);
    case CUBLASLT_MATRIX_LAYOUT_ROWS:
      return set(layout->rows);
    case CUBLASLT_MATRIX_LAYOUT_COLS:
      return set(layout->columns);
    case CUBLASLT_MATRIX_LAYOUT_LD:
      return set(layout->leading_dimension);
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT:
      return set(layout->batch_count);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET:
      return set(layout->batch_stride);
  }
  fault("unsupported", "the emulator lacks attribute %d of a matrix layout", int(attribute));
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  *preference = blas::lt::preferences.create();
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return blas::lt::destroy(blas::lt::preferences, preference);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t,
                                                    const void*, size_t) {
  if (!blas::lt::preferences.has(preference)) return blas::lt::refuse_descriptor(__func__);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t, int wanted,
                                              cublasLtMatmulHeuristicResult_t* results,
                                              int* found) {
  const cublasStatus_t status = blas::lt::check_product(__func__, operation, a, b, c, d);
  *found = status == CUBLAS_STATUS_SUCCESS && wanted > 0;
  if (*found) results[0] = {};
  return status;
}

// The handle has no state, and programs may pass one of cuBLAS's in its place.
cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t operation, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                              cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t*, void*,
                              size_t, cudaStream_t stream) {
  using namespace blas::lt;
  ++audit.cublas_calls;
  const cublasStatus_t status =
      check_product(matmul, operation, a_layout, b_layout, c_layout, d_layout);
  if (status) return status;
  const bool is_on_device = operation->pointers == CUBLASLT_POINTER_MODE_DEVICE;
  const blas::Scalar scale(matmul, "alpha", alpha, operation->scale_type, is_on_device);
  const blas::Scalar keep(matmul, "beta", beta, operation->scale_type, is_on_device);
  // A graph may run this after the descriptors have been destroyed.
  const auto action = [=, operation = *operation, a_layout = *a_layout, b_layout = *b_layout,
                       c_layout = *c_layout, d_layout = *d_layout] {
    for (int index = 0; index < a_layout.batch_count; ++index) {
      multiply_and_finish(
          operation, index, scale.value(),
          laid_out("A", a, a_layout, operation.op_a).moved_by(index * a_layout.batch_stride),
          laid_out("B", b, b_layout, operation.op_b).moved_by(index * b_layout.batch_stride),
          keep.value(), laid_out("C", c, c_layout).moved_by(index * c_layout.batch_stride),
          laid_out("D", d, d_layout).moved_by(index * d_layout.batch_stride));
    }
  };
  return streams::submit(stream, matmul, action) ? CUBLAS_STATUS_EXECUTION_FAILED
                                                 : CUBLAS_STATUS_SUCCESS;
}

}  // namespace gpulab_cuda
