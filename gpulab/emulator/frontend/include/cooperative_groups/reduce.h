// Reductions over a tile or a coalesced group. They combine values in the order that a GPU does,
// so sums of floats round alike.
#pragma once

#include "scan.h"

namespace cooperative_groups {

template <unsigned Size, typename Value, typename Operation>
Value reduce(const thread_block_tile<Size>& tile, Value value, Operation&& operation) {
  constexpr unsigned lanes = Size < warpSize ? Size : warpSize;
  for (unsigned distance = lanes / 2; distance > 0; distance /= 2) {
    value =
        operation(value, shuffled_object(tile.members.mask, value,
                                         gpulab::emulator::Shuffle::butterfly, distance, lanes));
  }
  for (unsigned distance = Size / 2; distance >= warpSize; distance /= 2) {
    value = operation(value, tile.shfl(value, tile.thread_rank() ^ distance));
  }
  return value;
}

template <typename Value, typename Operation>
Value reduce(const coalesced_group& group, Value value, Operation&& operation) {
  if (group.size() == warpSize) {
    return reduce(thread_block_tile<warpSize>(group.members), value, operation);
  }
  return group.shfl(inclusive_scan(group, value, operation), group.size() - 1);
}

}  // namespace cooperative_groups
