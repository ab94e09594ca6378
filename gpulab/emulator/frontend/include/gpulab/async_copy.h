// What the several spellings of an asynchronous copy have in common.
#pragma once

#include "../cuda_runtime.h"

namespace cuda {

// A size, with the promise that it and both addresses are multiples of Alignment.
template <size_t Alignment>
struct aligned_size_t {
  static constexpr size_t align = Alignment;
  size_t value;

  explicit constexpr aligned_size_t(size_t value) : value(value) {}
  constexpr operator size_t() const { return value; }
};

}  // namespace cuda

namespace gpulab::emulator {

template <typename Size>
constexpr size_t promised_alignment = 1;
template <size_t Alignment>
constexpr size_t promised_alignment<cuda::aligned_size_t<Alignment>> = Alignment;

struct ThreadAlone {
  static unsigned thread_rank() { return 0; }
  static unsigned size() { return 1; }
};

template <typename Group, typename Size>
void copy_together(const Group& group, void* to, const void* from, Size bytes) {
  copy_share(to, from, bytes, promised_alignment<Size>, group.thread_rank(), group.size());
}

}  // namespace gpulab::emulator
