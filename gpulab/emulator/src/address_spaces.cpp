// A GPU's shared memory has 32-bit addresses. Here its arrays lie far apart, so each
// neighbourhood of them gets a window in those 32 bits. Within an array, arithmetic on an address
// works as on a pointer.
#include <algorithm>
#include <vector>

#include "buffers.h"

namespace gpulab::emulator {
namespace {

constexpr uintptr_t window_bytes = 1 << 21, window_step = window_bytes / 4;
constexpr size_t most_windows = (size_t{1} << 31) / window_bytes - 1;
std::vector<uintptr_t> window_starts;  // No window has the number 0, so no address is null.

}  // namespace

uint32_t to_shared_address(const void* pointer) {
  if (!is_shared_memory(pointer)) {
    fault("invalid-pointer",
          "asks for the shared address of something that is not in shared memory");
  }
  // All of an array must get the same window, so one is reused as long as the array fits in it.
  const uintptr_t address = uintptr_t(pointer);
  auto window = std::find_if(window_starts.begin(), window_starts.end(), [=](uintptr_t start) {
    return address - start - window_step / 2 < window_bytes - window_step;
  });
  if (window == window_starts.end()) {
    if (window_starts.size() == most_windows) window_starts.clear();
    window = window_starts.insert(window_starts.end(), (address / window_step - 1) * window_step);
  }
  return (window - window_starts.begin() + 1) * window_bytes + (address - *window);
}

void* from_shared_address(uint32_t address) {
  const size_t window = address / window_bytes - 1;
  if (window >= window_starts.size()) {
    fault("invalid-pointer",
          "uses 0x%x as an address in shared memory: get one from __cvta_generic_to_shared",
          address);
  }
  return reinterpret_cast<void*>(window_starts[window] + address % window_bytes);
}

MemoryKind kind_of_memory(const void* pointer) {
  if (current_stack.holds(pointer, 1)) return MemoryKind::local;
  return is_shared_memory(pointer) ? MemoryKind::shared : MemoryKind::global;
}

}  // namespace gpulab::emulator
