// Which blocks of a whole program are searched for races and unwritten memory. A huge launch would
// take too long and too much memory, and its blocks all run the same code. So its first blocks are
// searched, and its last, which has the ragged edge. Every block has its bounds checked.
#include <unordered_map>

#include "ordering.h"

namespace gpulab::emulator::trace {
namespace {

constexpr long accesses_for_a_launch = 1 << 23;
// A kernel that has had this many gets fewer for each further launch.
constexpr long accesses_for_a_kernel = 1 << 25, accesses_for_a_late_launch = 1 << 15;
constexpr size_t shadow_bytes_for_a_launch = 256 << 20;

std::unordered_map<uintptr_t, long> accesses_by_kernel;
long accesses_in_launch, accesses_allowed, end_of_block_share;

bool deserves_tracing() {
  if (!is_sampling()) return true;
  if ((uint64_t{block_number} + 1) * block_size > Stamp::most_threads) return false;
  if (block_number + 1 == gridDim.x * gridDim.y * gridDim.z) return true;
  return accesses_in_launch < accesses_allowed && shadow_bytes < shadow_bytes_for_a_launch;
}

}  // namespace

bool is_sampling() { return limits.is_whole_program && level == Level::findings; }

void reset_sampling() {
  accesses_by_kernel.clear();
  accesses_in_launch = 0;
}

void sample_launch(uintptr_t kernel) {
  accesses_by_kernel[kernel_address] += std::exchange(accesses_in_launch, 0);
  const bool is_familiar = accesses_by_kernel[kernel] > accesses_for_a_kernel;
  accesses_allowed = is_familiar ? accesses_for_a_late_launch : accesses_for_a_launch;
}

void sample_block() {
  is_block_traced = deserves_tracing();
  end_of_block_share = accesses_in_launch + 2 * accesses_allowed;
  ++coverage[0].blocks;
  if (is_block_traced) ++coverage[0].traced_blocks;
}

bool sample_access(size_t end_offset) {
  ++accesses_in_launch;
  if (accesses_in_launch < end_of_block_share && shadow_bytes < 2 * shadow_bytes_for_a_launch &&
      end_offset <= INT32_MAX) {
    return true;
  }
  settle_overwrites();
  is_block_traced = false;
  --coverage[0].traced_blocks;
  stop_tracing_memory();
  return false;
}

}  // namespace gpulab::emulator::trace
