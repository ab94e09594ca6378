// A rehearsal runs host code alone, to learn what it launches on a problem too large to emulate.
#include <vector>

#include "internal.h"

namespace gpulab::emulator {
namespace {

constexpr size_t most_rehearsed_launches = 4096;

// ../tables.py mirrors it.
struct RehearsedLaunch {
  dim3 grid, block;
};
std::vector<RehearsedLaunch> rehearsed_launches;

}  // namespace

void rehearse_launch(const Launch& launch) {
  rehearsed_launches.push_back({launch.grid, launch.block});
  if (rehearsed_launches.size() == most_rehearsed_launches) {
    fault("rehearsed-enough", "has made %zu launches", most_rehearsed_launches);
  }
}

GPULAB_EXPORT void gpulab_set_rehearsal(bool is_on) {
  is_rehearsal = is_on;
  rehearsed_launches.clear();
}

GPULAB_EXPORT const void* gpulab_rehearsed_launches(size_t* count) {
  *count = rehearsed_launches.size();
  return rehearsed_launches.data();
}

}  // namespace gpulab::emulator
