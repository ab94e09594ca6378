// cp.async. A copy lands as late as a GPU may let it: when its thread waits for it. Until then its
// destination holds poison, so that reading too early never gives the right value by luck.
#include <string.h>

#include "trace.h"

namespace gpulab::emulator {

void copy_async(void* shared, const void* global, size_t bytes, size_t source_bytes) {
  require_kernel("an asynchronous copy to shared memory");
  if (bytes != 4 && bytes != 8 && bytes != 16) {
    fault("invalid-call", "an asynchronous copy moves 4, 8 or 16 bytes, not %zu", bytes);
  }
  if (source_bytes > bytes) {
    fault("invalid-call", "an asynchronous copy of %zu bytes cannot read %zu", bytes, source_bytes);
  }
  PendingCopies& pending = pending_copies();
  PendingCopy copy{shared, unsigned(bytes), pending.committed_groups};
  if (source_bytes) {
    check_alignment(global, bytes, "the source of this asynchronous copy");
    if (is_shared_memory(global) || current_stack.holds(global, 1)) {
      fault("invalid-pointer", "the source of an asynchronous copy must be in global memory");
    }
    check_access(global, source_bytes, Access::read, AccessMode::async_copy);
    memcpy(copy.data, global, source_bytes);
  }
  if (!is_shared_memory(shared)) {
    fault("invalid-pointer", "the destination of an asynchronous copy must be in shared memory");
  }
  check_alignment(shared, bytes, "the destination of this asynchronous copy");
  check_access(shared, bytes, Access::write, AccessMode::async_copy);
  memset(shared, poison, bytes);
  pending.copies.push_back(copy);
}

void commit_copies() {
  require_kernel("an asynchronous copy to shared memory");
  ++pending_copies().committed_groups;
}

void wait_for_copies(int groups_left_pending) {
  require_kernel("an asynchronous copy to shared memory");
  if (groups_left_pending < 0) {
    fault("invalid-call", "cannot leave %d groups of copies pending", groups_left_pending);
  }
  PendingCopies& pending = pending_copies();
  auto copy = pending.copies.begin();
  for (; copy != pending.copies.end(); ++copy) {
    if (copy->group + groups_left_pending >= pending.committed_groups) break;
    memcpy(copy->destination, copy->data, copy->bytes);
    if (trace::is_on()) trace::finish_copy(copy->destination, copy->bytes);
  }
  pending.copies.erase(pending.copies.begin(), copy);
}

}  // namespace gpulab::emulator
