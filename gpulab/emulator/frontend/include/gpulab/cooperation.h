// Barriers, shuffles and votes: the ways in which threads wait for one another.
#pragma once

#include <type_traits>

#include "device_math.h"
#include "services.h"

// A barrier is known by its line, so that threads waiting at different ones can be reported.
inline void __syncthreads(int line = __builtin_LINE()) {
  gpulab::emulator::block_barrier(line, false);
}
inline int __syncthreads_count(int predicate, int line = __builtin_LINE()) {
  return gpulab::emulator::block_barrier(line, predicate);
}
inline int __syncthreads_or(int predicate, int line = __builtin_LINE()) {
  return __syncthreads_count(predicate, line) != 0;
}
inline int __syncthreads_and(int predicate, int line = __builtin_LINE()) {
  return __syncthreads_count(!predicate, line) == 0;
}

inline void __threadfence_block() { gpulab::emulator::fence(false); }
inline void __threadfence() { gpulab::emulator::fence(true); }
inline void __threadfence_system() { __threadfence(); }
inline void __nanosleep(unsigned) {}

inline unsigned __ballot_sync(unsigned mask, int predicate) {
  return gpulab::emulator::ballot(mask, predicate);
}
inline void __syncwarp(unsigned mask = 0xffffffff) { gpulab::emulator::warp_barrier(mask); }
inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }
inline unsigned __activemask(int line = __builtin_LINE()) {
  return gpulab::emulator::active_lanes(line);
}

namespace gpulab::emulator {

template <typename Value>
uint64_t to_word(Value value) {
  uint64_t word = 0;
  __builtin_memcpy(&word, &value, sizeof(value));
  return word;
}

template <typename Value>
Value shuffled(unsigned mask, Value value, Shuffle mode, int operand, int width) {
  return same_bits<Value>(shuffle(mask, to_word(value), mode, operand, width));
}

}  // namespace gpulab::emulator

// Overloads and not templates, so that the types which nvcc rejects are rejected here.
#define GPULAB_SHUFFLE(name, mode, Value)                                                    \
  inline Value name(unsigned mask, const Value& value, int operand, int width = warpSize) {  \
    return gpulab::emulator::shuffled(mask, value, gpulab::emulator::Shuffle::mode, operand, \
                                      width);                                                \
  }
#define GPULAB_SHUFFLES(Value)                  \
  GPULAB_SHUFFLE(__shfl_sync, index, Value)     \
  GPULAB_SHUFFLE(__shfl_up_sync, up, Value)     \
  GPULAB_SHUFFLE(__shfl_down_sync, down, Value) \
  GPULAB_SHUFFLE(__shfl_xor_sync, butterfly, Value)
#define GPULAB_WARP_FUNCTIONS(Value)                                        \
  GPULAB_SHUFFLES(Value)                                                    \
  inline unsigned __match_any_sync(unsigned mask, Value value) {            \
    return gpulab::emulator::match(mask, gpulab::emulator::to_word(value)); \
  }
GPULAB_WARP_FUNCTIONS(int)
GPULAB_WARP_FUNCTIONS(unsigned)
GPULAB_WARP_FUNCTIONS(long)
GPULAB_WARP_FUNCTIONS(unsigned long)
GPULAB_WARP_FUNCTIONS(long long)
GPULAB_WARP_FUNCTIONS(unsigned long long)
GPULAB_WARP_FUNCTIONS(float)
GPULAB_WARP_FUNCTIONS(double)
#undef GPULAB_WARP_FUNCTIONS
