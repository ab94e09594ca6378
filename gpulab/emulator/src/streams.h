// Where the access checks report to the model of streams.
#pragma once

#include "buffers.h"

namespace gpulab::emulator::streams {

// Set while some work has not been waited for. Until then these calls would find nothing.
inline bool is_watching = false;

// A kernel's access to global or managed memory, in a trace.
inline void record_kernel_access(const Buffer&, const void*, size_t, Access) {}
// Any access of host code.
inline void check_host_access(const void*, size_t, Access) {}

}  // namespace gpulab::emulator::streams
