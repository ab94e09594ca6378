// The checks of ATen/TensorUtils.h, as in `checkAllSameType("add", {{a, "a", 1}, {b, "b", 2}})`.
#pragma once

#include "tensor.h"

namespace at {

using CheckedFrom = const char*;

struct TensorArg {
  const Tensor& tensor;
  const char* name;
  int pos;

  const Tensor* operator->() const { return &tensor; }
  const Tensor& operator*() const { return tensor; }
};

inline void check_argument(bool is_right, CheckedFrom from, TensorArg argument,
                           const std::string& expected) {
  TORCH_CHECK(is_right, "Expected argument #", argument.pos, " '", argument.name, "' to ", expected,
              " (while checking arguments for ", from, ")");
}

inline void checkDim(CheckedFrom from, TensorArg argument, int64_t rank) {
  check_argument(argument->dim() == rank, from, argument, str("have ", rank, " dimensions"));
}

inline void checkSize(CheckedFrom from, TensorArg argument, IntArrayRef sizes) {
  check_argument(argument->sizes() == sizes, from, argument, str("have the sizes ", sizes));
}

inline void checkContiguous(CheckedFrom from, TensorArg argument) {
  check_argument(argument->is_contiguous(), from, argument, "be contiguous");
}

inline void checkScalarType(CheckedFrom from, TensorArg argument, ScalarType type) {
  check_argument(argument->scalar_type() == type, from, argument, str("have scalar type ", type));
}

inline void checkSameType(CheckedFrom from, TensorArg first, TensorArg second) {
  checkScalarType(from, second, first->scalar_type());
}

inline void checkSameSize(CheckedFrom from, TensorArg first, TensorArg second) {
  checkSize(from, second, first->sizes());
}

inline void checkAllContiguous(CheckedFrom from, std::initializer_list<TensorArg> arguments) {
  for (const TensorArg& argument : arguments) checkContiguous(from, argument);
}

inline void checkAllSameType(CheckedFrom from, std::initializer_list<TensorArg> arguments) {
  for (const TensorArg& argument : arguments) checkSameType(from, *arguments.begin(), argument);
}

inline void checkAllSameGPU(CheckedFrom from, std::initializer_list<TensorArg> arguments) {
  for (const TensorArg& argument : arguments) {
    check_argument(argument->is_cuda(), from, argument, "be on the GPU");
  }
}

}  // namespace at
