// The CUDA half of an extension that registers operators. operators.cpp is the other half.
#include <ATen/ATen.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

static int blocks_for(int64_t count) { return (count + 127) / 128; }

__global__ void shift_kernel(const float* x, float* y, int count, float amount) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = x[i] + amount + EXTRA;
}

void shift_into(const at::Tensor& x, at::Tensor& y, double amount) {
  TORCH_INTERNAL_ASSERT(x.device().type() == at::DeviceType::CUDA);
  shift_kernel<<<blocks_for(x.numel()), 128, 0, at::cuda::getCurrentCUDAStream()>>>(
      x.const_data_ptr<float>(), y.mutable_data_ptr<float>(), x.numel(), amount);
}

at::Tensor shift(const at::Tensor& x, double amount) {
  at::Tensor y = at::empty(x.sizes(), x.options());
  shift_into(x.contiguous(), y, amount);
  return y;
}

TORCH_LIBRARY_IMPL(gpulab_tests, CUDA, m) {
  m.impl("shift", &shift);
  m.impl("defined_later", &shift);
  m.impl("shift_into", TORCH_FN(shift_into));
}
