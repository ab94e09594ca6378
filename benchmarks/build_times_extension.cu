// An ordinary PyTorch extension, which build_times.py edits by changing THREADS.
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/extension.h>

#define THREADS 256

template <typename scalar_t>
__global__ void centre_kernel(const torch::PackedTensorAccessor32<scalar_t, 2> x,
                              const scalar_t* means, scalar_t* y) {
  const int row = blockIdx.x;
  for (int column = threadIdx.x; column < x.size(1); column += THREADS) {
    y[row * x.size(1) + column] = x[row][column] - means[row];
  }
}

torch::Tensor forward(torch::Tensor x) {
  TORCH_CHECK(x.is_cuda() && x.dim() == 2, "x must be a CUDA matrix, not of shape ", x.sizes());
  const at::cuda::CUDAGuard guard(x.device());
  const auto means = x.mean(1);
  auto y = torch::empty(x.sizes(), x.options());
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "centre", [&] {
    centre_kernel<scalar_t><<<x.size(0), THREADS, 0, at::cuda::getCurrentCUDAStream()>>>(
        x.packed_accessor32<scalar_t, 2>(), means.data_ptr<scalar_t>(), y.data_ptr<scalar_t>());
  });
  return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("forward", &forward); }
