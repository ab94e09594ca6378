// Asynchronous copies that a group makes together.
#pragma once

#include "../cooperative_groups.h"
#include "../gpulab/async_copy.h"

namespace cooperative_groups {

template <typename Group, typename Size>
void memcpy_async(const Group& group, void* to, const void* from, const Size& bytes) {
  gpulab::emulator::copy_together(group, to, from, bytes);
  gpulab::emulator::commit_copies();
}

// This form counts elements, and copies as many as both sides have.
template <typename Group, typename Element, typename ToCount, typename FromCount>
void memcpy_async(const Group& group, Element* to, const ToCount& to_count, const Element* from,
                  const FromCount& from_count) {
  memcpy_async(group, to, from, min(size_t(to_count), size_t(from_count)) * sizeof(Element));
}

template <unsigned CopiesLeftPending, typename Group>
void wait_prior(const Group& group, int line = __builtin_LINE()) {
  gpulab::emulator::wait_for_copies(CopiesLeftPending);
  group.sync(line);
}

template <typename Group>
void wait(const Group& group, int line = __builtin_LINE()) {
  wait_prior<0>(group, line);
}

}  // namespace cooperative_groups
