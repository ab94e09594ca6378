// The emulator's stand-in for cooperative groups.
// A barrier takes its caller's line, as __syncthreads does, so that a finding can name it.
#pragma once

#include "cuda_runtime.h"
#include "gpulab/barriers.h"

namespace gpulab::emulator {

// Shuffles a value of any size, eight bytes at a time.
template <typename Value>
Value shuffled_object(unsigned mask, Value value, Shuffle mode, int operand, int width) {
  static_assert(std::is_trivially_copyable_v<Value>, "a shuffle needs a trivially copyable type");
  uint64_t words[(sizeof(Value) + 7) / 8] = {};
  __builtin_memcpy(words, &value, sizeof(value));
  for (uint64_t& word : words) word = shuffle(mask, word, mode, operand, width);
  __builtin_memcpy(static_cast<void*>(&value), words, sizeof(value));
  return value;
}

}  // namespace gpulab::emulator

namespace cooperative_groups {

// Any group. It knows its own kind, so a function that takes one needs no template.
class thread_group {
 public:
  enum class Kind { lanes, warps, block, grid };
  struct Members {
    Kind kind;
    unsigned long long size, rank;
    unsigned mask = 0xffffffff;  // The members in this thread's warp.
    unsigned groups_in_parent = 1, rank_in_parent = 0;
  };
  Members members;

  explicit thread_group(const Members& members) : members(members) {}

  unsigned long long size() const { return members.size; }
  unsigned long long num_threads() const { return members.size; }
  unsigned long long thread_rank() const { return members.rank; }

  void sync(int line = __builtin_LINE()) const {
    switch (members.kind) {
      case Kind::lanes:
        return __syncwarp(members.mask);
      case Kind::warps:
        return gpulab::emulator::exchange_in_tile(members.size, nullptr, 0, nullptr, 0);
      case Kind::block:
        return __syncthreads(line);
      case Kind::grid:
        return gpulab::emulator::grid_barrier(line);
    }
  }
};

class thread_block : public thread_group {
 public:
  struct arrival_token {};

  static unsigned num_threads() { return blockDim.x * blockDim.y * blockDim.z; }
  static unsigned size() { return num_threads(); }
  static unsigned thread_rank() { return gpulab::emulator::rank_in_block(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 dim_threads() { return blockDim; }
  static dim3 group_dim() { return blockDim; }

  static void sync(int line = __builtin_LINE()) { __syncthreads(line); }
  arrival_token barrier_arrive() const { return {}; }
  void barrier_wait(arrival_token&&, int line = __builtin_LINE()) const { sync(line); }

 private:
  thread_block() : thread_group({Kind::block, size(), thread_rank()}) {}
  friend thread_block this_thread_block();
};

// Older GPUs need this for tiles of more than a warp. The emulator keeps nothing in it.
template <unsigned LargestBlock = 1024>
struct block_tile_memory {};

inline thread_block this_thread_block() { return {}; }
template <unsigned LargestBlock>
thread_block this_thread_block(block_tile_memory<LargestBlock>&) {
  return this_thread_block();
}

class grid_group : public thread_group {
 public:
  struct arrival_token {};

  static unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long long num_threads() { return num_blocks() * thread_block::size(); }
  static unsigned long long size() { return num_threads(); }
  static unsigned long long block_rank() {
    return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static unsigned long long thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  static dim3 block_index() { return blockIdx; }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 group_dim() { return gridDim; }
  static dim3 dim_threads() {
    return {gridDim.x * blockDim.x, gridDim.y * blockDim.y, gridDim.z * blockDim.z};
  }
  static dim3 thread_index() {
    return {blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y,
            blockIdx.z * blockDim.z + threadIdx.z};
  }

  bool is_valid() const { return gpulab::emulator::is_cooperative_launch(); }
  arrival_token barrier_arrive() const { return {}; }
  void barrier_wait(arrival_token&&, int line = __builtin_LINE()) const { sync(line); }

 private:
  grid_group() : thread_group({Kind::grid, size(), thread_rank()}) {}
  friend grid_group this_grid();
};

inline grid_group this_grid() { return {}; }

namespace details {

// What tiles and coalesced groups have in common.
class part_of_block : public thread_group {
 public:
  using thread_group::thread_group;

  unsigned size() const { return members.size; }
  unsigned num_threads() const { return members.size; }
  unsigned thread_rank() const { return members.rank; }
  unsigned meta_group_size() const { return members.groups_in_parent; }
  unsigned meta_group_rank() const { return members.rank_in_parent; }

  int any(int predicate) const { return __any_sync(members.mask, predicate); }
  int all(int predicate) const { return __all_sync(members.mask, predicate); }
  unsigned ballot(int predicate) const { return by_rank(__ballot_sync(members.mask, predicate)); }

  template <typename Value>
  unsigned match_any(Value value) const {
    return by_rank(__match_any_sync(members.mask, value));
  }
  template <typename Value>
  unsigned match_all(Value value, int& all_match) const {
    return by_rank(__match_all_sync(members.mask, value, &all_match));
  }

 private:
  // Turns a bit for each lane into a bit for each rank.
  unsigned by_rank(unsigned lanes) const {
    unsigned ranks = 0, rank = 0;
    for (unsigned rest = members.mask; rest; rest &= rest - 1) {
      ranks |= (lanes >> __builtin_ctz(rest) & 1) << rank++;
    }
    return ranks;
  }
};

inline thread_group::Members members_of_tile(const thread_group& parent, unsigned size) {
  const unsigned first_lane = gpulab::emulator::lane_in_warp() & -size;
  return {size > warpSize ? thread_group::Kind::warps : thread_group::Kind::lanes,
          size,
          parent.thread_rank() % size,
          size < warpSize ? ((1u << size) - 1) << first_lane : 0xffffffff,
          unsigned((parent.size() + size - 1) / size),
          unsigned(parent.thread_rank() / size)};
}

inline thread_group::Members members_of_lanes(unsigned mask, unsigned groups_in_parent = 1,
                                              unsigned rank_in_parent = 0) {
  const unsigned size = __popc(mask), rank = __popc(mask & gpulab::emulator::lower_lanes());
  return {thread_group::Kind::lanes, size, rank, mask, groups_in_parent, rank_in_parent};
}

}  // namespace details

class coalesced_group : public details::part_of_block {
 public:
  using part_of_block::part_of_block;

  template <typename Value>
  Value shfl(Value value, unsigned source_rank) const {
    const unsigned lane = __fns(members.mask, 0, source_rank % size() + 1);
    return shuffled_object(members.mask, value, gpulab::emulator::Shuffle::index, lane, warpSize);
  }
  template <typename Value>
  Value shfl_up(Value value, unsigned delta) const {
    return shfl(value, delta <= thread_rank() ? thread_rank() - delta : thread_rank());
  }
  template <typename Value>
  Value shfl_down(Value value, unsigned delta) const {
    return shfl(value, delta < size() - thread_rank() ? thread_rank() + delta : thread_rank());
  }
};

inline coalesced_group coalesced_threads(int line = __builtin_LINE()) {
  return coalesced_group(details::members_of_lanes(__activemask(line)));
}

template <unsigned Size, typename Parent = void>
class thread_block_tile;

template <unsigned Size>
class thread_block_tile<Size, void> : public details::part_of_block {
  static_assert(Size >= 1 && Size <= 1024 && (Size & (Size - 1)) == 0,
                "a tile's size is a power of two up to 1024");
  using Shuffle = gpulab::emulator::Shuffle;

 public:
  using part_of_block::part_of_block;

  static constexpr unsigned size() { return Size; }
  static constexpr unsigned num_threads() { return Size; }
  static unsigned thread_rank() { return thread_block::thread_rank() % Size; }

  operator coalesced_group() const {
    static_assert(Size <= warpSize, "a coalesced group lies within one warp");
    return coalesced_group(members);
  }

  template <typename Value>
  Value shfl(Value value, int source_rank) const {
    if constexpr (Size <= warpSize) {
      return in_warp(value, Shuffle::index, source_rank);
    } else {
      Value result = value;
      gpulab::emulator::exchange_in_tile(Size, &value, source_rank % Size, &result, sizeof(value));
      return result;
    }
  }
  template <typename Value>
  Value shfl_up(Value value, unsigned delta) const {
    return in_warp(value, Shuffle::up, delta);
  }
  template <typename Value>
  Value shfl_down(Value value, unsigned delta) const {
    return in_warp(value, Shuffle::down, delta);
  }
  template <typename Value>
  Value shfl_xor(Value value, unsigned lane_mask) const {
    return in_warp(value, Shuffle::butterfly, lane_mask);
  }

  int any(int predicate) const {
    int found = part_of_block::any(predicate);
    for (unsigned distance = warpSize; distance < Size; distance *= 2) {
      found |= shfl(found, thread_rank() ^ distance);
    }
    return found;
  }
  int all(int predicate) const { return !any(!predicate); }

 private:
  template <typename Value>
  Value in_warp(Value value, Shuffle mode, int operand) const {
    static_assert(Size <= warpSize, "a tile of more than 32 threads has no shuffle but shfl");
    return shuffled_object(members.mask, value, mode, operand, Size);
  }
};

template <unsigned Size, typename Parent>
class thread_block_tile : public thread_block_tile<Size, void> {
 public:
  using thread_block_tile<Size, void>::thread_block_tile;
};

template <unsigned Size, typename Parent>
thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<Size, Parent>(details::members_of_tile(parent, Size));
}

inline thread_block_tile<1> this_thread() { return tiled_partition<1>(this_thread_block()); }

inline coalesced_group tiled_partition(const coalesced_group& parent, unsigned size) {
  if (size < 1 || size > warpSize || (size & (size - 1))) {
    gpulab::emulator::fault(
        "invalid-call",
        "a tile whose size is given at run time has 1, 2, 4, 8, 16 or 32 threads, not %u", size);
  }
  const unsigned tile = parent.thread_rank() / size;
  unsigned mask = 0, rank = 0;
  for (unsigned rest = parent.members.mask; rest; rest &= rest - 1) {
    if (rank++ / size == tile) mask |= rest & -rest;
  }
  return coalesced_group(details::members_of_lanes(mask, (parent.size() + size - 1) / size, tile));
}

template <typename Parent>
thread_group tiled_partition(const Parent& parent, unsigned size) {
  if (parent.members.kind == thread_group::Kind::lanes) {
    return tiled_partition(coalesced_group(parent.members), size);
  }
  // The block's last warp may be short.
  const unsigned rest = thread_block::size() - thread_block::thread_rank() / warpSize * warpSize;
  const unsigned warp = rest < warpSize ? (1u << rest) - 1 : 0xffffffff;
  return tiled_partition(coalesced_group(details::members_of_lanes(warp)), size);
}

inline coalesced_group binary_partition(const coalesced_group& parent, bool predicate) {
  const unsigned mask = __match_any_sync(parent.members.mask, predicate);
  const bool is_split = mask != parent.members.mask;
  return coalesced_group(details::members_of_lanes(mask, 1 + is_split, is_split && predicate));
}

template <typename Label>
coalesced_group labeled_partition(const coalesced_group& parent, Label label) {
  if constexpr (std::is_same_v<Label, bool>) return binary_partition(parent, label);
  const unsigned mask = __match_any_sync(parent.members.mask, gpulab::emulator::to_word(label));
  // The parts are numbered in the order of their first lanes.
  const unsigned first_lanes =
      __ballot_sync(parent.members.mask, (mask & gpulab::emulator::lower_lanes()) == 0);
  const unsigned earlier_parts = __popc(first_lanes & ((mask & -mask) - 1));
  return coalesced_group(details::members_of_lanes(mask, __popc(first_lanes), earlier_parts));
}

template <typename Group>
void sync(const Group& group, int line = __builtin_LINE()) {
  group.sync(line);
}
template <typename Group>
auto thread_rank(const Group& group) {
  return group.thread_rank();
}
template <typename Group>
auto group_size(const Group& group) {
  return group.size();
}

template <typename Group, typename Function, typename... Arguments>
void invoke_one(const Group& group, Function&& function, Arguments&&... arguments) {
  if (group.thread_rank() == 0) function(static_cast<Arguments&&>(arguments)...);
}

template <typename Group, typename Function, typename... Arguments>
auto invoke_one_broadcast(const Group& group, Function&& function, Arguments&&... arguments) {
  std::decay_t<decltype(function(static_cast<Arguments&&>(arguments)...))> result{};
  if (group.thread_rank() == 0) result = function(static_cast<Arguments&&>(arguments)...);
  return group.shfl(result, 0);
}

}  // namespace cooperative_groups
