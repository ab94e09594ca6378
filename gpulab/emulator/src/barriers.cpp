// Barriers for a part of a block, and barriers that lie in shared memory.
// For a trace, arriving at one is a fence, and leaving it is the receipt of a signal.
#include "gpulab/barriers.h"

#include <string.h>

#include <map>

#include "ordering.h"

namespace gpulab::emulator {
namespace {

constexpr unsigned named_barrier_count = 16;
constexpr long most_arrivals = (1 << 20) - 1;

struct TileOffer {
  const void* value;
  unsigned source_rank;
  void* result;
};

struct Gathering {
  unsigned arrived = 0, round = 0;
  std::vector<TileOffer> offers;
};

struct AttachedCopy {
  unsigned thread;
  PendingCopy copy;
};

struct BlockBarriers {
  Gathering named[named_barrier_count];
  std::map<std::pair<unsigned, unsigned>, Gathering> tiles;  // By size and number.
  std::map<const PhasedBarrier*, std::vector<AttachedCopy>> copies;
};

BlockBarriers& barriers_of_block() {
  std::shared_ptr<void>& slot = barrier_state();
  if (!slot) slot = std::make_shared<BlockBarriers>();
  return *static_cast<BlockBarriers*>(slot.get());
}

void trace_arrival() {
  if (trace::is_on()) trace::order_fence(false);
}

void trace_departure() {
  if (trace::is_on()) trace::receive_signal();
}

void end_round(Gathering& gathering) {
  gathering.arrived = 0;
  ++gathering.round;
  wake_sleepers();
}

void wait_for_round(const Gathering& gathering, unsigned round, unsigned threads) {
  while (gathering.round == round) {
    if (sleep_until_woken()) continue;
    fault("divergent-barrier", "waits at a barrier for %u threads, but only %u of them reach it",
          threads, gathering.arrived);
  }
  trace_departure();
}

// Shared memory starts as all ones, which is no count.
void require_started(const PhasedBarrier* barrier) {
  require_kernel("a barrier");
  check_copy(barrier, sizeof(*barrier), Access::read);
  if (barrier->arrivals == 0 || barrier->arrivals > most_arrivals) {
    fault("invalid-call",
          "uses a barrier that has no count: one thread calls init(&barrier, count), and then "
          "the block synchronises");
  }
}

void land_copies_of(const PhasedBarrier* barrier) {
  const unsigned own_thread = trace::acting_thread;
  std::vector<AttachedCopy>& attached = barriers_of_block().copies[barrier];
  for (size_t i = 0; i < attached.size(); ++i) {
    const auto& [thread, copy] = attached[i];
    memcpy(copy.destination, copy.data, copy.bytes);
    if (!trace::is_on()) continue;
    trace::acting_thread = thread;
    trace::finish_copy(copy.destination, copy.bytes);
    if (i + 1 == attached.size() || attached[i + 1].thread != thread) trace_arrival();
  }
  trace::acting_thread = own_thread;
  attached.clear();
}

}  // namespace

void arrive_at_named_barrier(unsigned number, unsigned threads, bool waits) {
  require_kernel("a barrier");
  if (number >= named_barrier_count || threads == 0 || threads % warpSize != 0) {
    fault("invalid-call",
          "a block has barriers 0 to 15, each for a multiple of 32 threads, and no barrier %u for "
          "%u threads",
          number, threads);
  }
  Gathering& gathering = barriers_of_block().named[number];
  const unsigned round = gathering.round;
  trace_arrival();
  if (++gathering.arrived >= threads) end_round(gathering);
  if (waits) wait_for_round(gathering, round, threads);
}

void exchange_in_tile(unsigned tile_size, const void* value, unsigned source_rank, void* result,
                      size_t bytes) {
  Gathering& gathering = barriers_of_block().tiles[{tile_size, trace::acting_thread / tile_size}];
  const unsigned round = gathering.round;
  gathering.offers.resize(tile_size);
  gathering.offers[trace::acting_thread % tile_size] = {value, source_rank, result};
  trace_arrival();
  if (++gathering.arrived == tile_size) {
    for (const TileOffer& offer : gathering.offers) {
      const void* const source = gathering.offers[offer.source_rank].value;
      if (offer.result && source) memcpy(offer.result, source, bytes);
    }
    end_round(gathering);
  }
  wait_for_round(gathering, round, tile_size);
}

void start_barrier(PhasedBarrier* barrier, long arrivals) {
  if (arrivals < 1 || arrivals > most_arrivals) {
    fault("invalid-call", "a barrier waits for 1 to %ld arrivals, not %ld", most_arrivals,
          arrivals);
  }
  check_alignment(barrier, sizeof(*barrier), "a barrier");
  check_access(barrier, sizeof(*barrier), Access::write);
  *barrier = {unsigned(arrivals), 0, unsigned(arrivals)};
}

bool arrive_at_barrier(PhasedBarrier* barrier, long arrivals, bool drops_out) {
  require_started(barrier);
  check_access(barrier, sizeof(*barrier), Access::atomic);
  if (arrivals < 1 || arrivals > barrier->missing) {
    fault("invalid-call", "arrives %ld times at a barrier that waits for %u more arrivals",
          arrivals, barrier->missing);
  }
  const bool parity = barrier->parity;
  trace_arrival();
  if (drops_out && barrier->arrivals > arrivals) barrier->arrivals -= arrivals;
  barrier->missing -= arrivals;
  if (barrier->missing == 0) {
    land_copies_of(barrier);
    *barrier = {barrier->arrivals, !parity, barrier->arrivals};
    wake_sleepers();
  }
  return parity;
}

bool has_phase_ended(const PhasedBarrier* barrier, bool parity) {
  require_started(barrier);
  if (barrier->parity == parity) yield_thread();  // The caller is likely to ask again.
  if (barrier->parity == parity) return false;
  trace_departure();
  return true;
}

void wait_for_phase(const PhasedBarrier* barrier, bool parity) {
  require_started(barrier);
  while (barrier->parity == parity) {
    if (sleep_until_woken()) continue;
    fault("divergent-barrier", "waits at a barrier for %u arrivals, but %u of them never come",
          unsigned(barrier->arrivals), barrier->missing);
  }
  trace_departure();
}

void attach_copies(PhasedBarrier* barrier) {
  require_started(barrier);
  PendingCopies& pending = pending_copies();
  std::vector<AttachedCopy>& attached = barriers_of_block().copies[barrier];
  while (!pending.copies.empty() && pending.copies.back().group == pending.committed_groups) {
    attached.push_back({trace::acting_thread, pending.copies.back()});
    pending.copies.pop_back();
  }
}

}  // namespace gpulab::emulator
