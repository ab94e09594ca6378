// What PyTorch's headers offer to device code.
#pragma once

#include "element_types.h"

#define C10_HOST_DEVICE __host__ __device__
#define C10_DEVICE __device__
#define C10_HOST __host__
#define C10_ALWAYS_INLINE inline
#define C10_RESTRICT __restrict__
#define C10_UNUSED [[maybe_unused]]
#define C10_LIKELY(test) (test)
#define C10_UNLIKELY(test) (test)
#define C10_WARP_SIZE 32
#define C10_LAUNCH_BOUNDS_1(threads) __launch_bounds__(threads)
#define C10_LAUNCH_BOUNDS_2(threads, blocks) __launch_bounds__(threads, blocks)
#define C10_CONCATENATE_IMPL(a, b) a##b
#define C10_CONCATENATE(a, b) C10_CONCATENATE_IMPL(a, b)
#define C10_STRINGIZE_IMPL(text) #text
#define C10_STRINGIZE(text) C10_STRINGIZE_IMPL(text)
#define CUDA_KERNEL_ASSERT(test) assert(test)
#define TORCH_API

namespace at {

// The type in which PyTorch does arithmetic on an element, and that in which it sums them.
template <typename Element>
using opmath_type = std::conditional_t<std::is_arithmetic_v<Element>, Element, float>;

template <typename Element, bool is_cuda>
using acc_type = std::conditional_t<
    std::is_integral_v<Element>, std::conditional_t<std::is_same_v<Element, bool>, bool, int64_t>,
    std::conditional_t<!is_cuda && std::is_same_v<Element, float>, double, opmath_type<Element>>>;

template <typename Integer>
constexpr Integer ceil_div(Integer a, Integer b) {
  return (a + b - 1) / b;
}

template <typename Integer>
constexpr Integer round_up(Integer a, Integer b) {
  return ceil_div(a, b) * b;
}

namespace cuda {
template <typename Integer>
constexpr Integer ATenCeilDiv(Integer a, Integer b) {
  return ceil_div(a, b);
}
}  // namespace cuda

}  // namespace at

namespace c10::cuda::compat {
using ::abs, ::ceil, ::copysign, ::exp, ::floor, ::log, ::log1p, ::max, ::min, ::pow, ::rsqrt;
using ::sqrt, ::tan, ::tanh;
}  // namespace c10::cuda::compat
