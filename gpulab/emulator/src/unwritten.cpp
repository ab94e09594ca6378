// Finds reads of allocated memory that nothing has written. Such memory still holds its poison, but
// so does a -1 that was written. A bit for each word tells the two apart.
#include <algorithm>
#include <map>

#include "trace.h"

namespace gpulab::emulator {
namespace {

constexpr size_t word_bytes = 4;

bool is_poison(const void* address, size_t bytes) {
  const auto* first = static_cast<const uint8_t*>(address);
  return std::all_of(first, first + bytes, [](uint8_t byte) { return byte == poison; });
}

// The first word of an access, and the one after its last.
std::pair<size_t, size_t> words_of(const Buffer& buffer, const void* address, size_t bytes) {
  const size_t offset = uintptr_t(address) - buffer.contents.begin;
  return {offset / word_bytes, (offset + bytes + word_bytes - 1) / word_bytes};
}

void set_written(const Buffer& buffer, const void* address, size_t bytes, bool is_written) {
  std::vector<bool>& words = buffer.written_words;
  if (words.empty()) words.resize(buffer.contents.bytes / word_bytes + 1);
  const auto [first, end] = words_of(buffer, address, bytes);
  if (end - first == 1) {
    words[first] = is_written;
  } else {
    std::fill(words.begin() + first, words.begin() + end, is_written);
  }
}

bool is_unwritten(const Buffer& buffer, const void* address, size_t bytes) {
  if (!is_poison(address, bytes)) return false;
  const std::vector<bool>& words = buffer.written_words;
  const auto [first, end] = words_of(buffer, address, bytes);
  return words.empty() || std::count(words.begin() + first, words.begin() + end, true) == 0;
}

}  // namespace

void assume_written(const Buffer& buffer) {
  buffer.may_be_unwritten = false;
  buffer.written_words = std::vector<bool>();
}

void mark_written(const Buffer& buffer, const void* address, size_t bytes) {
  if (!buffer.may_be_unwritten) return;
  if (bytes == buffer.contents.bytes) return assume_written(buffer);
  set_written(buffer, address, bytes, true);
}

void mark_unwritten(const Buffer& buffer, const void* address, size_t bytes) {
  if (buffer.may_be_unwritten) set_written(buffer, address, bytes, false);
}

// The C library fills managed memory unseen, as in fread.
void look_for_unseen_writes(const Buffer& buffer) {
  if (buffer.space != Space::managed || !buffer.may_be_unwritten) return;
  if (!buffer.written_words.empty()) return;  // It has been looked at.
  const auto* begin = reinterpret_cast<const void*>(buffer.contents.begin);
  if (is_poison(begin, buffer.contents.bytes)) {
    set_written(buffer, begin, 0, false);
  } else {
    assume_written(buffer);
  }
}

namespace trace {
namespace {

// A read that comes too early is a race if a write follows, so the verdict waits for the launch.
struct EarlyRead {
  Witness witness;
  Touch touch;
  long count;
};
std::map<std::pair<unsigned, unsigned>, EarlyRead> early_reads;  // By site and buffer.

}  // namespace

void check_written(const Buffer& buffer, const void* address, Touch touch, unsigned site) {
  const bool needs_value =
      sites[site].access != Access::write && sites[site].mode != AccessMode::exchange;
  if (needs_value && !has_faulted && is_unwritten(buffer, address, touch.bytes)) {
    const EarlyRead first{witness_here(site), touch, 0};
    ++early_reads.try_emplace({site, touch.buffer}, first).first->second.count;
  }
  if (sites[site].access != Access::read) mark_written(buffer, address, touch.bytes);
}

void report_unwritten_allocations() {
  for (const auto& [key, read] : early_reads) {
    if (has_race(read.touch.buffer)) continue;
    if (Fault* finding = note("uninitialized", read.witness)) {
      name_place(*finding, read.touch.buffer, read.touch.offset);
      finding->count = read.count;
    }
  }
  early_reads.clear();
}

void forget_unwritten_allocations() { early_reads.clear(); }

}  // namespace trace
}  // namespace gpulab::emulator
