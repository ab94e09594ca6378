// Scans over a tile or a coalesced group, and the operations that they and `reduce` take.
#pragma once

#include "../cooperative_groups.h"

namespace cooperative_groups {

#define GPULAB_OPERATION(name, result)                          \
  template <typename Value>                                     \
  struct name {                                                 \
    Value operator()(Value a, Value b) const { return result; } \
  };
GPULAB_OPERATION(plus, a + b)
GPULAB_OPERATION(less, b < a ? b : a)
GPULAB_OPERATION(greater, a < b ? b : a)
GPULAB_OPERATION(bit_and, (a & b))
GPULAB_OPERATION(bit_or, a | b)
GPULAB_OPERATION(bit_xor, a ^ b)
#undef GPULAB_OPERATION

template <typename Group, typename Value, typename Operation = plus<Value>>
auto inclusive_scan(const Group& group, Value value, Operation&& operation = {}) {
  const unsigned rank = group.thread_rank();
  for (unsigned distance = 1; distance < group.size(); distance *= 2) {
    const bool has_earlier = distance <= rank;
    const Value earlier = group.shfl(value, has_earlier ? rank - distance : rank);
    if (has_earlier) value = operation(value, earlier);
  }
  return value;
}

template <typename Group, typename Value, typename Operation = plus<Value>>
auto exclusive_scan(const Group& group, Value value, Operation&& operation = {}) {
  const unsigned rank = group.thread_rank();
  const Value earlier = group.shfl(inclusive_scan(group, value, operation), rank ? rank - 1 : 0);
  return rank ? earlier : Value{};
}

}  // namespace cooperative_groups
