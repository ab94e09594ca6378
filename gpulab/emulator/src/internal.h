// What the parts of the runtime share. One operating-system thread runs it at a time.
#pragma once

#define GPULAB_BUILT_IN  // The runtime is what writes threadIdx.

#include <setjmp.h>

#include "gpulab/host_api.h"
#include "gpulab/services.h"

#define GPULAB_EXPORT extern "C" __attribute__((visibility("default")))

namespace gpulab::emulator {

// What is running. Kernel libraries also run code when they are loaded, outside any call.
enum class Side { idle, host, device };
inline Side side = Side::idle;

struct Range {
  uintptr_t begin = 0;
  size_t bytes = 0;

  Range() = default;
  Range(const void* begin, size_t bytes) : begin(uintptr_t(begin)), bytes(bytes) {}
  bool holds(const void* address, size_t size) const {
    const size_t offset = uintptr_t(address) - begin;
    return offset < bytes && size <= bytes - offset;
  }
};

// faults.cpp. Python reads this structure.
struct Fault {
  char kind[32];
  char message[1024];
  int frame_count;
  void* frames[32];  // Return addresses, innermost first.
};
void describe_fault(Fault& fault, const char* kind, const char* message);
void stop_if_interrupted();

// host_api.cpp
inline cudaError_t last_error = cudaSuccess;
inline Fault last_error_cause;

// fiber.cpp
struct Fiber {
  jmp_buf context;
  Range stack;
};
constexpr size_t stack_bytes = 256 * 1024;
inline Range current_stack;
Fiber* create_fiber(void (*body)());
void switch_fiber(Fiber& from, Fiber& to);
void destroy_fiber(Fiber* fiber);

// scheduler.cpp
// Runs once all lanes of `lanes` have arrived. offers[lane] is what that lane passed in.
using Exchange = void (*)(void* const offers[warpSize], unsigned lanes);
void meet_warp(unsigned mask, Exchange exchange, void* offer);
void yield_thread();
void abandon_grid();

// instrumentation.cpp
inline bool inside_atomic = false;
void reset_step_budget();

constexpr unsigned whole_warp = 0xffffffff;
inline void require_whole_warp(unsigned lanes) {
  if (lanes == whole_warp) return;
  fault("missing-lanes", "tensor cores need all 32 lanes of a warp, and only %d make this call",
        __builtin_popcount(lanes));
}

template <typename Visit>
void for_each_lane(unsigned lanes, Visit visit) {
  for (; lanes; lanes &= lanes - 1) visit(__builtin_ctz(lanes));
}

}  // namespace gpulab::emulator
