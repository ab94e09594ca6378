// What one request of a warp costs: 32-byte sectors of global memory, or wavefronts of shared.
#include <algorithm>

#include "trace.h"

namespace gpulab::emulator::trace {
namespace {

constexpr unsigned sector_bytes = 32, bank_bytes = 4, bank_count = 32, widest_access = 16;

struct Price {
  unsigned cost, least_cost, useful_bytes, lanes_at_once;
};

// The distinct addresses of some lanes, in order.
struct Addresses {
  uintptr_t values[warpSize];
  int count = 0;

  Addresses(const uintptr_t of_lane[], unsigned lanes) {
    for_each_lane(lanes, [&](int lane) { values[count++] = of_lane[lane]; });
    if (!std::is_sorted(values, values + count)) std::sort(values, values + count);
    count = std::unique(values, values + count) - values;
  }

  // Visits the number of each aligned piece of memory that holds one of them.
  template <unsigned piece_bytes, typename Visit>
  void for_each_piece(Visit visit) const {
    for (int i = 0; i < count; ++i) {
      const uintptr_t piece = values[i] / piece_bytes;
      if (i == 0 || piece != values[i - 1] / piece_bytes) visit(piece);
    }
  }
};

Price global_price(const uintptr_t addresses[], unsigned lanes, unsigned bytes) {
  const Addresses distinct(addresses, lanes);
  const unsigned useful = distinct.count * bytes;
  Price price{0, (useful + sector_bytes - 1) / sector_bytes, useful, warpSize};
  distinct.for_each_piece<sector_bytes>([&](uintptr_t) { ++price.cost; });
  return price;
}

bool pairs_agree(const uintptr_t addresses[], unsigned lanes, int distance) {
  bool agree = true;
  for_each_lane(lanes, [&](int lane) {
    const int partner = lane ^ distance;
    agree &= !(lanes >> partner & 1) || addresses[lane] == addresses[partner];
  });
  return agree;
}

// A wavefront serves one word of each bank, and carries 128 bytes. So wide accesses go half or a
// quarter of a warp at a time, and loads twice that when the lanes ask in pairs for the same.
Price shared_price(const uintptr_t addresses[], unsigned lanes, unsigned bytes, Access access) {
  unsigned width = bank_count * bank_bytes / std::max(bytes, bank_bytes);
  if (width < warpSize && access == Access::read &&
      (pairs_agree(addresses, lanes, 1) || pairs_agree(addresses, lanes, 2))) {
    width *= 2;
  }
  Price price{0, 0, 0, width};
  for (unsigned first = 0; first < warpSize; first += width) {
    // An aligned access fills neighbouring banks, so its first word decides its conflicts.
    const Addresses distinct(addresses, lanes & whole_warp >> (warpSize - width) << first);
    unsigned in_bank[bank_count] = {};
    distinct.for_each_piece<bank_bytes>([&](uintptr_t word) { ++in_bank[word % bank_count]; });
    price.cost += *std::max_element(in_bank, in_bank + bank_count);
    price.least_cost += distinct.count > 0;
  }
  return price;
}

}  // namespace

void charge(unsigned site_number, unsigned warp, unsigned lanes, const Touch touches[warpSize]) {
  Site& site = sites[site_number];
  Request request{unsigned(launches.size() - 1), block_number, warp, site_number, 0, 0, lanes};
  // Nsight Compute counts an asynchronous copy as a global load, and not as a shared store.
  const bool is_async = site.mode == AccessMode::async_copy;
  if (site.mode == AccessMode::matrix || (is_async && site.access == Access::write)) {
    return keep_request(request, touches);
  }

  // A struct or a memcpy moves in the widest pieces that all its addresses allow.
  uintptr_t starts[warpSize], low_bits = widest_access;
  unsigned longest = 0;
  for_each_lane(lanes, [&](int lane) {
    const TracedBuffer& buffer = traced_buffer(touches[lane].buffer);
    // A __device__ variable lies wherever the host's linker put it, and counts as aligned.
    const uintptr_t begin = buffer.space == Space::variable ? buffer.begin << 8 : buffer.begin;
    starts[lane] = begin + int32_t(touches[lane].offset);  // Negative before the buffer.
    low_bits |= starts[lane] | touches[lane].bytes;
    longest = std::max<unsigned>(longest, touches[lane].bytes);
  });
  unsigned bytes = low_bits & -low_bits;
  while (is_async && bytes < longest) bytes *= 2;  // It is one request, even if zeros fill a part.

  for (unsigned done = 0; done < longest; done += bytes) {
    Touch pieces[warpSize];
    uintptr_t addresses[warpSize];
    request.lanes = 0;
    for_each_lane(lanes, [&](int lane) {
      request.lanes |= unsigned(done < touches[lane].bytes) << lane;
      pieces[lane] = {touches[lane].offset + done, touches[lane].buffer, uint16_t(bytes)};
      addresses[lane] = starts[lane] + done;
    });
    const Price price = site.work == Work::shared
                            ? shared_price(addresses, request.lanes, bytes, site.access)
                            : global_price(addresses, request.lanes, bytes);
    ++site.requests;
    site.cost += request.cost = price.cost;
    site.least_cost += request.least_cost = price.least_cost;
    site.useful_bytes += price.useful_bytes;
    request.lanes_at_once = price.lanes_at_once;
    keep_request(request, pieces);
  }
}

}  // namespace gpulab::emulator::trace
