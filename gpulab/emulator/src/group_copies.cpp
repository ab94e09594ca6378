// cuda::memcpy_async and its relatives: a copy of any size, dealt out to a group of threads.
#include "buffers.h"

namespace gpulab::emulator {

void copy_share(void* to, const void* from, size_t bytes, size_t promised_alignment, size_t rank,
                size_t threads) {
  check_alignment(from, promised_alignment, "the source of this asynchronous copy");
  check_alignment(to, promised_alignment, "the destination of this asynchronous copy");
  if (bytes % promised_alignment != 0) {
    fault("misaligned", "promises a size that is a multiple of %zu bytes, but copies %zu",
          promised_alignment, bytes);
  }
  constexpr size_t widest_piece = 16;
  const size_t low_bits = uintptr_t(to) | uintptr_t(from) | bytes | widest_piece;
  const size_t piece = low_bits & -low_bits;
  const bool is_asynchronous = piece >= 4 && kind_of_memory(to) == MemoryKind::shared &&
                               kind_of_memory(from) == MemoryKind::global;
  for (size_t offset = rank * piece; offset < bytes; offset += threads * piece) {
    char* const destination = static_cast<char*>(to) + offset;
    const char* const source = static_cast<const char*>(from) + offset;
    if (is_asynchronous) {
      copy_async(destination, source, piece, piece);
    } else {
      checked_move(destination, source, piece);
    }
  }
}

}  // namespace gpulab::emulator
