// The C++ half of operators.cu.
#include <ATen/ATen.h>
#include <torch/library.h>

at::Tensor shift(const at::Tensor& x, double amount);

// Each half has a static function of this name.
static int blocks_for(int64_t count) { return count; }

at::Tensor shift_twice(const at::Tensor& x, double amount) {
  return shift(shift(x, amount), amount);
}

int64_t count_positive(const at::Tensor& x) {
  const float* values = x.data_ptr<float>();
  return std::count_if(values, values + blocks_for(x.numel()),
                       [](float value) { return value > 0; });
}

TORCH_LIBRARY(gpulab_tests, m) {
  m.def("shift(Tensor x, *, float amount=1.0) -> Tensor");
  m.def("shift_into(Tensor x, Tensor(a!) y, float amount) -> ()");
  m.def("shift_twice", &shift_twice);
  m.def("count_positive(Tensor x) -> int");
}

TORCH_LIBRARY_IMPL(gpulab_tests, CPU, m) { m.impl("count_positive", &count_positive); }

TORCH_LIBRARY_IMPL(gpulab_tests, Meta, m) {
  m.impl("shift", [](const at::Tensor& x, double) { return at::empty_like(x); });
}
