// Finds races and reads of unwritten shared memory. Each cell of memory has a shadow that holds its
// last write and two of its reads, chosen so that a write which races with any read races with one.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <map>
#include <memory>
#include <set>

#include "ordering.h"

namespace gpulab::emulator::trace {
namespace {

constexpr size_t most_cells = 1 << 26;

// Two accesses that nothing orders, from different warps where there is a choice.
struct Sample {
  Stamp stamps[2];

  void add(Stamp next) {
    auto& [oldest, other] = stamps;
    if (other && is_ordered(other)) other = {};
    if (oldest && is_ordered(oldest)) oldest = std::exchange(other, {});
    if (!oldest) {
      oldest = next;
    } else if (!other || !is_same_warp(oldest, next) || is_same_warp(oldest, other)) {
      other = next;
    }
  }
};

struct Cell {
  Stamp write;
  Sample reads;
};

// From calloc, so that the pages of cells which no thread touches take no memory.
template <typename Item>
class Zeroed {
 public:
  Zeroed() = default;
  explicit Zeroed(size_t count) : items_(static_cast<Item*>(calloc(count, sizeof(Item)))) {
    if (!items_) fault("limit", "no memory is left for the trace: use a smaller input");
    count_ = count;
  }
  explicit operator bool() const { return count_ != 0; }
  size_t size() const { return count_; }
  Item& operator[](size_t index) { return items_.get()[index]; }
  void clear() { std::fill_n(items_.get(), count_, Item{}); }

  void split(int doublings) {
    if (!items_) return;
    Zeroed finer(count_ << doublings);
    for (size_t i = 0; i < finer.count_; ++i) finer[i] = (*this)[i >> doublings];
    *this = std::move(finer);
  }

 private:
  struct Free {
    void operator()(Item* items) { free(items); }
  };
  std::unique_ptr<Item, Free> items_;
  size_t count_ = 0;
};

// Cells are as large as the accesses so far allow, and are split when a smaller one comes.
struct Shadow {
  int log_cell_bytes = 4;
  Zeroed<Cell> cells;
  Zeroed<Sample> atomics;
};

std::vector<Shadow> shadows;
std::vector<std::vector<Shadow>> suspended_shadows;

// A read that comes too early is a race if the write follows, so the verdict waits for the block.
using Location = std::pair<unsigned, unsigned>;  // A buffer, and a byte in it.
std::map<std::pair<Location, unsigned>, Witness> unwritten_reads;
std::set<Location> raced_over;

Shadow& shadow_for(Touch touch) {
  if (touch.buffer >= shadows.size()) shadows.resize(touch.buffer + 1);
  Shadow& shadow = shadows[touch.buffer];
  const int fitting = std::min(shadow.log_cell_bytes, __builtin_ctz(touch.offset | touch.bytes));
  if (shadow.cells && fitting == shadow.log_cell_bytes) return shadow;

  const TracedBuffer& buffer = traced_buffer(touch.buffer);
  if (buffer.bytes >> fitting > most_cells) {
    fault("limit", "a traced buffer has at most %zu elements, and %s has %zu: use a smaller input",
          most_cells, buffer.name, buffer.bytes >> fitting);
  }
  shadow.cells.split(shadow.log_cell_bytes - fitting);
  shadow.atomics.split(shadow.log_cell_bytes - fitting);
  if (!shadow.cells) shadow.cells = Zeroed<Cell>((buffer.bytes >> fitting) + 1);
  shadow.log_cell_bytes = fitting;
  return shadow;
}

// GCC hides a few stores of whole structs, so the memory itself has the last word.
bool is_untouched(Location location) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(traced_buffer(location.first).begin);
  return bytes[location.second] == poison;
}

void name_place(Fault* finding, Location location) {
  if (!finding) return;
  const TracedBuffer& buffer = traced_buffer(location.first);
  finding->name_place(buffer.name, buffer.space, location.second / buffer.element_bytes);
  finding->length = buffer.bytes / buffer.element_bytes;
}

void check_pair(Stamp earlier, Stamp later, Location location) {
  if (!earlier || is_ordered(earlier)) return;
  if (sites[later.site].work == Work::shared) raced_over.insert(location);
  const char* kind = earlier.time == Stamp::in_flight ? "missing-wait" : "race";
  name_place(note(kind, earlier.witness(), later.witness()), location);
}

// A flag is polled with volatile reads, and a compare-and-swap loop starts from a plain read.
bool is_polling(Stamp read, Stamp atomic) {
  return sites[read.site].mode == AccessMode::as_volatile ||
         sites[atomic.site].mode == AccessMode::compare_and_swap;
}

void check_cell(Cell& cell, Sample* atomics, Stamp stamp, Access access, Location location) {
  check_pair(cell.write, stamp, location);
  if (access != Access::read) {
    for (Stamp read : cell.reads.stamps) {
      if (access == Access::write || !is_polling(read, stamp)) check_pair(read, stamp, location);
    }
  }
  if (atomics && access != Access::atomic) {
    for (Stamp atomic : atomics->stamps) {
      if (access == Access::write || !is_polling(stamp, atomic))
        check_pair(atomic, stamp, location);
    }
  }
  if (access == Access::write) cell.write = stamp;
  if (access == Access::read) cell.reads.add(stamp);
  if (access == Access::atomic) atomics->add(stamp);
}

}  // namespace

void reset_shadows() {
  shadows.clear();
  suspended_shadows.clear();
  unwritten_reads.clear();
  raced_over.clear();
}

void swap_shared_shadows() {
  std::vector<Shadow>& slot = slot_of_block(suspended_shadows);
  slot.resize(shadows.size());
  for (unsigned buffer = 0; buffer < shadows.size(); ++buffer) {
    if (traced_buffer(buffer).space == Space::shared) std::swap(shadows[buffer], slot[buffer]);
  }
}

// Nothing before a grid's barrier can race with anything after it.
void order_grid() {
  for (unsigned buffer = 0; buffer < shadows.size(); ++buffer) {
    if (traced_buffer(buffer).space != Space::shared) shadows[buffer] = {};
  }
}

void finish_copy(const void* destination, size_t bytes) {
  const KnownRange* range = known_range_of(destination, bytes);
  if (!range) return;  // It was an overrun.
  Shadow& shadow = shadows[range->traced->number_in_launch];
  const size_t offset = uintptr_t(destination) - range->traced->contents.begin;
  for (size_t done = 0; done < bytes; done += 1 << shadow.log_cell_bytes) {
    Stamp& write = shadow.cells[(offset + done) >> shadow.log_cell_bytes].write;
    if (write.time == Stamp::in_flight) write = stamp_here(write.site, false);
  }
}

void forget_shared(unsigned buffer) {
  if (buffer >= shadows.size()) return;
  shadows[buffer].cells.clear();
  shadows[buffer].atomics.clear();
}

void check_order(Touch touch, unsigned site_number) {
  const Site& site = sites[site_number];
  const bool is_volatile = site.mode == AccessMode::as_volatile;
  const bool can_signal =
      site.access == Access::atomic || (is_volatile && site.access == Access::write);
  const bool is_signal = can_signal && has_fenced();
  const Access access = is_signal ? Access::atomic : site.access;
  const bool needs_value = site.work == Work::shared && site.access != Access::write &&
                           site.mode != AccessMode::exchange;
  Stamp stamp = stamp_here(site_number, is_signal);
  if (site.mode == AccessMode::async_copy && access == Access::write) stamp.time = Stamp::in_flight;

  Shadow& shadow = shadow_for(touch);
  if (access == Access::atomic && !shadow.atomics)
    shadow.atomics = Zeroed<Sample>(shadow.cells.size());
  for (unsigned done = 0; done < touch.bytes; done += 1 << shadow.log_cell_bytes) {
    const Location location{touch.buffer, touch.offset + done};
    const size_t index = location.second >> shadow.log_cell_bytes;
    Cell& cell = shadow.cells[index];
    Sample* const atomics = shadow.atomics ? &shadow.atomics[index] : nullptr;
    if (needs_value && !cell.write && !(atomics && atomics->stamps[0]) && is_untouched(location)) {
      unwritten_reads.try_emplace({location, site_number}, stamp.witness());
    }
    check_cell(cell, atomics, stamp, access, location);
  }
  if (site.access == Access::atomic || (is_volatile && site.access == Access::read)) {
    receive_signal();
  }
}

void report_unwritten_reads() {
  for (const auto& [read, witness] : unwritten_reads) {
    if (block_is_damaged || raced_over.count(read.first)) continue;
    name_place(note("uninitialized", witness), read.first);
  }
  unwritten_reads.clear();
  raced_over.clear();
}

}  // namespace gpulab::emulator::trace
