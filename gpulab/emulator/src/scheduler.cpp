// Runs a grid: one block after another, and in a block one thread until it has to wait.
// A thread borrows a fiber only while it is under way, so a kernel with no barrier needs just one.
#include <algorithm>
#include <deque>
#include <vector>

#include "trace.h"

inline namespace gpulab_cuda {
uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;
}  // namespace gpulab_cuda

namespace gpulab::emulator {
namespace {

constexpr double most_threads_in_a_launch = 1 << 26;

enum class Wait { nothing, block, warp, convergence };

struct Thread {
  uint3 index;
  int id;
  Fiber* fiber;
  Wait wait;
  int line;       // Where it waits for the block or for convergence.
  unsigned mask;  // The lanes that it meets, or is converged with.
  Exchange exchange;
  void* offer;
};

struct Warp {
  unsigned alive, waiting;
};

const Launch* launch;
Fiber scheduler;
std::vector<Fiber*> all_fibers, free_fibers;
std::vector<Thread> threads;
std::vector<Warp> warps;
std::deque<Thread*> ready;
Thread* current;
int true_predicates, barrier_result, barrier_line;
const Thread* first_at_barrier;
trace::Witness barrier_witness;

unsigned lane_bit(const Thread& thread) { return 1u << thread.id % warpSize; }

void select(Thread* thread) {
  current = thread;
  threadIdx = thread->index;
  trace::acting_thread = thread->id;
}

void suspend(Wait wait) {
  current->wait = wait;
  switch_fiber(*current->fiber, scheduler);
}

// Lets the lanes of a meeting go on, if every lane that `mask` names has arrived or returned.
void complete_meeting(int warp_id, unsigned mask, Exchange exchange) {
  Warp& warp = warps[warp_id];
  const unsigned lanes = mask & warp.alive;
  if (lanes & ~warp.waiting) return;

  Thread* const members = &threads[warp_id * warpSize];
  bool same_meeting = true;
  for_each_lane(lanes, [&](int lane) {
    same_meeting &= members[lane].mask == mask && members[lane].exchange == exchange;
  });
  if (!same_meeting) return;

  warp.waiting &= ~lanes;
  for (int lane = warpSize - 1; lane >= 0; --lane) {
    if (!(lanes >> lane & 1)) continue;
    members[lane].mask = lanes;
    ready.push_front(&members[lane]);
  }
}

void retire(const Thread& thread) {
  if (trace::level == trace::Level::counters) trace::log_return();
  const int warp_id = thread.id / warpSize;
  Warp& warp = warps[warp_id];
  warp.alive &= ~lane_bit(thread);
  for_each_lane(warp.waiting, [&](int lane) {
    const Thread& waiter = threads[warp_id * warpSize + lane];
    if (warp.waiting >> lane & 1) complete_meeting(warp_id, waiter.mask, waiter.exchange);
  });
}

// Leaves a thread that has not started in `current`, at once or when the fiber is next needed.
void finish_thread() {
  Fiber* const fiber = current->fiber;
  retire(*current);
  if (!ready.empty() && !ready.front()->fiber) {
    select(ready.front());
    ready.pop_front();
    current->fiber = fiber;
  } else {
    free_fibers.push_back(fiber);
    switch_fiber(*fiber, scheduler);
  }
}

void run_threads_for_ever() {
  current->fiber->outermost_frame = __builtin_frame_address(0);
  if (_setjmp(current->fiber->next_thread)) finish_thread();
  while (true) {
    launch->run_thread(launch->parameters);
    finish_thread();
  }
}

void resume(Thread* thread) {
  select(thread);
  if (!thread->fiber) {
    if (free_fibers.empty()) {
      free_fibers.push_back(all_fibers.emplace_back(create_fiber(run_threads_for_ever)));
      // Signals tend to arrive during those system calls. Let the thread reach its loop first.
      if (is_told_to_stop()) end_turn_in(1000);
    }
    thread->fiber = free_fibers.back();
    free_fibers.pop_back();
  }
  thread->wait = Wait::nothing;
  switch_fiber(scheduler, *thread->fiber);
}

Thread* first_waiting_for(Wait wait) {
  auto found = std::find_if(threads.begin(), threads.end(),
                            [=](const Thread& thread) { return thread.wait == wait; });
  return found == threads.end() ? nullptr : &*found;
}

// Lanes that stand at the same __activemask() when nothing else can run count as converged.
void release_converged(const Thread& first) {
  unsigned lanes = 0;
  for (Thread& thread : threads) {
    if (thread.wait == Wait::convergence && thread.line == first.line &&
        thread.id / warpSize == first.id / warpSize) {
      lanes |= lane_bit(thread);
      ready.push_back(&thread);
    }
  }
  for (Thread* thread : ready) thread->mask = lanes;
}

// Threads that have returned count as arrived, as they do on a GPU.
void release_barrier(const Thread& first) {
  barrier_line = first.line;
  first_at_barrier = &first;
  if (trace::is_on()) trace::order_block();
  for (Thread& thread : threads) {
    if (thread.wait != Wait::block) continue;
    if (thread.line != first.line) resume(&thread);  // It reports the fault from its own line.
    ready.push_back(&thread);
  }
  barrier_result = true_predicates;
  true_predicates = 0;
}

void run_block() {
  if (trace::is_on()) trace::begin_block();
  begin_block_memory(*launch);
  begin_stretch();
  true_predicates = 0;
  std::fill(warps.begin(), warps.end(), Warp{});
  for (Thread& thread : threads) {
    thread.fiber = nullptr;
    warps[thread.id / warpSize].alive |= lane_bit(thread);
    ready.push_back(&thread);
  }
  while (true) {
    if (!ready.empty()) {
      Thread* const next = ready.front();
      ready.pop_front();
      resume(next);
    } else if (Thread* asking = first_waiting_for(Wait::convergence)) {
      release_converged(*asking);
    } else if (Thread* stuck = first_waiting_for(Wait::warp)) {
      resume(stuck);  // Its meeting can never complete, and it reports that.
    } else if (Thread* waiting = first_waiting_for(Wait::block)) {
      release_barrier(*waiting);
    } else {
      break;
    }
  }
  if (trace::is_on()) trace::end_block();
}

double volume(dim3 size) { return double(size.x) * size.y * size.z; }

bool within(dim3 size, const int (&most)[3]) {
  return size.x <= unsigned(most[0]) && size.y <= unsigned(most[1]) && size.z <= unsigned(most[2]);
}

cudaError_t validate(const Launch& launch) {
  const cudaDeviceProp device;
  const dim3 grid = launch.grid, block = launch.block;
  const char* rule = nullptr;
  if (volume(grid) == 0 || volume(block) == 0) {
    rule = "no dimension may be zero";
  } else if (volume(block) > device.maxThreadsPerBlock || !within(block, device.maxThreadsDim)) {
    rule = "a block has at most 1024 threads, and at most 64 along z";
  } else if (!within(grid, device.maxGridSize)) {
    rule = "a grid has at most 65535 blocks along y and z, and 2147483647 along x";
  }
  if (rule) {
    return set_error(cudaErrorInvalidConfiguration,
                     "a GPU refuses grid (%u, %u, %u) with block (%u, %u, %u): %s", grid.x, grid.y,
                     grid.z, block.x, block.y, block.z, rule);
  }
  if (launch.shared_bytes > launch.shared_limit) {
    return set_error(cudaErrorInvalidConfiguration,
                     "a GPU refuses %zu bytes of dynamic shared memory: the limit is %zu unless "
                     "cudaFuncSetAttribute raises it",
                     launch.shared_bytes, launch.shared_limit);
  }
  return cudaSuccess;
}

void require_kernel(const char* what) {
  if (side != Side::device) fault("invalid-call", "host code cannot use %s", what);
}

// Each thread calls this as it leaves a barrier, and `first_at_barrier` does so first.
void trace_barrier() {
  const trace::Witness here = trace::witness_here(trace::site_here(trace::Work::barrier));
  if (current != first_at_barrier) {
    if (here.site == barrier_witness.site) return;
    if (Fault* finding = trace::note("divergent-barrier", here, barrier_witness)) {
      finding->say(
          "reaches __syncthreads by another path than the threads that it waits for: all "
          "threads of a block must reach the same barrier");
    }
    return;
  }
  trace::require_clock_left();
  barrier_witness = here;
  ++trace::sites[here.site].requests;
  size_t arrived = 0;
  for (const Warp& warp : warps) arrived += __builtin_popcount(warp.alive);
  if (arrived == threads.size() || trace::block_is_damaged) return;
  if (Fault* finding = trace::note("divergent-barrier", here)) {
    finding->is_warning = true;
    finding->say(
        "waits at this __syncthreads, but %zu of the block's %zu threads have returned "
        "without reaching it",
        threads.size() - arrived, threads.size());
  }
}

}  // namespace

void run_grid(const Launch& new_launch) {
  if (side == Side::device) fault("unsupported", "the emulator has no dynamic parallelism");
  if (validate(new_launch) != cudaSuccess) {
    if (is_rehearsal) throw_fault(last_error_cause);
    return;
  }
  if (is_rehearsal) return rehearse_launch(new_launch);
  const double thread_count = volume(new_launch.grid) * volume(new_launch.block);
  if (thread_count > most_threads_in_a_launch) {
    fault("limit",
          "the emulator runs at most %.0f threads in a launch, not %.0f: use a smaller input",
          most_threads_in_a_launch, thread_count);
  }

  watch_launch();
  launch = &new_launch;
  launch_frame = __builtin_frame_address(0);
  gridDim = launch->grid;
  blockDim = launch->block;
  threads.assign(volume(blockDim), Thread{});
  warps.resize((threads.size() + warpSize - 1) / warpSize);
  for (unsigned id = 0; id < threads.size(); ++id) {
    threads[id].id = id;
    threads[id].index = {id % blockDim.x, id / blockDim.x % blockDim.y,
                         id / (blockDim.x * blockDim.y)};
  }

  if (trace::is_on()) trace::begin_launch(*launch);
  begin_launch_memory(*launch);
  side = Side::device;
  for (blockIdx.z = 0; blockIdx.z < gridDim.z; ++blockIdx.z) {
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; ++blockIdx.y) {
      for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) run_block();
    }
  }
  side = Side::host;
  begin_stretch();
}

void abandon_thread() { _longjmp(current->fiber->next_thread, 1); }

void abandon_grid() {
  for (Fiber* fiber : all_fibers) destroy_fiber(fiber);
  all_fibers.clear();
  free_fibers.clear();
  ready.clear();
  current_stack = {};
  inside_atomic = false;
}

void yield_thread() {
  if (side != Side::device || inside_atomic || ready.empty()) return;
  ready.push_back(current);
  suspend(Wait::nothing);
}

int block_barrier(int line, bool predicate) {
  require_kernel("__syncthreads");
  current->line = line;
  true_predicates += predicate;
  suspend(Wait::block);
  if (line != barrier_line) {
    fault("divergent-barrier",
          "waits at this __syncthreads while other threads wait at the one on line %d: all "
          "threads of a block must reach the same barrier",
          barrier_line);
  }
  if (trace::is_on()) trace_barrier();
  return barrier_result;
}

void meet_warp(unsigned mask, Exchange exchange, void* offer) {
  require_kernel("a warp function");
  const unsigned lane = lane_bit(*current);
  if (!(mask & lane)) fault("missing-lanes", "the mask 0x%08x leaves out the calling lane", mask);

  const int warp_id = current->id / warpSize;
  current->mask = mask;
  current->exchange = exchange;
  current->offer = offer;
  warps[warp_id].waiting |= lane;
  complete_meeting(warp_id, mask, exchange);
  suspend(Wait::warp);
  if (warps[warp_id].waiting & lane) {
    fault("missing-lanes",
          "waits for the lanes of mask 0x%08x, and some of them never make this call", mask);
  }

  // The lowest lane wakes first and makes the exchange for all, so a fault in it has a line.
  const unsigned lanes = current->mask;
  if (lanes & (lane - 1)) return;
  void* offers[warpSize] = {};
  for_each_lane(lanes, [&](int each) { offers[each] = threads[warp_id * warpSize + each].offer; });
  exchange(offers, lanes);
}

unsigned living_lanes() { return warps[current->id / warpSize].alive; }

unsigned returned_lanes() {
  const size_t in_warp =
      std::min<size_t>(warpSize, threads.size() - current->id / warpSize * warpSize);
  return whole_warp >> (warpSize - in_warp) & ~living_lanes();
}

void fence(bool whole_device) {
  if (trace::is_on() && side == Side::device) trace::order_fence(whole_device);
}

unsigned active_lanes(int line) {
  require_kernel("__activemask");
  current->line = line;
  suspend(Wait::convergence);
  return current->mask;
}

}  // namespace gpulab::emulator
