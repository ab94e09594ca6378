// Device memory, and the check that every access of a kernel passes before it happens.
#pragma once

#include <vector>

#include "internal.h"

namespace gpulab::emulator {

enum class Space { global, managed, shared };
enum class Access { read, write };

// The buffer starts `offset` bytes after a 256-byte boundary. Returns null when memory runs out.
void* allocate(Space space, const char* name, size_t bytes, size_t element_bytes, size_t offset);
bool release(void* address);
bool is_device_memory(const void* address);

void begin_block_memory(const Launch& launch);
void check_alignment(const void* address, size_t alignment, const char* what);
// For cudaMemcpy and the like, which may touch either side's memory.
void check_copy(const void* address, size_t bytes, Access access);

// What this block has already been allowed to touch: a handful of ranges, searched in order.
inline std::vector<Range> known_ranges;
void check_unknown_access(const void* address, size_t bytes, Access access);

inline void check_access(const void* address, size_t bytes, Access access) {
  if (current_stack.holds(address, bytes)) return;
  if (side == Side::device) {
    for (const Range& range : known_ranges) {
      if (range.holds(address, bytes)) return;
    }
  }
  check_unknown_access(address, bytes, access);
}

}  // namespace gpulab::emulator
