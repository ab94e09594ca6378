// The emulator's stand-in for the C functions of barriers in shared memory.
#pragma once

#include "cuda_runtime.h"
#include "gpulab/barriers.h"

using __mbarrier_t = gpulab::emulator::PhasedBarrier;
using __mbarrier_token_t = uint64_t;

inline void __mbarrier_init(__mbarrier_t* barrier, unsigned arrivals) {
  start_barrier(barrier, arrivals);
}
inline void __mbarrier_inval(__mbarrier_t* barrier) { memset(barrier, 0, sizeof(*barrier)); }
inline __mbarrier_token_t __mbarrier_arrive(__mbarrier_t* barrier) {
  return arrive_at_barrier(barrier, 1, false);
}
inline __mbarrier_token_t __mbarrier_arrive_and_drop(__mbarrier_t* barrier) {
  return arrive_at_barrier(barrier, 1, true);
}
inline bool __mbarrier_test_wait(__mbarrier_t* barrier, __mbarrier_token_t token) {
  return has_phase_ended(barrier, token);
}
