// The emulator's stand-in for the C functions that make asynchronous copies.
#pragma once

#include "cuda_awbarrier_primitives.h"

inline void __pipeline_memcpy_async(void* shared, const void* global, size_t bytes,
                                    size_t trailing_zeros = 0) {
  gpulab::emulator::copy_async(shared, global, bytes, bytes - trailing_zeros);
}
inline void __pipeline_commit() { gpulab::emulator::commit_copies(); }
inline void __pipeline_wait_prior(size_t groups) { gpulab::emulator::wait_for_copies(groups); }
inline void __pipeline_arrive_on(__mbarrier_t* barrier) { attach_copies(barrier); }
