// The emulator runs a thread at a time, and a GPU a warp. So each thread logs its basic blocks and
// accesses, and the logs of a warp are replayed together. Where lanes have parted, those in the
// deepest call and then at the lowest address go first, which lets the others wait for them.
#include <algorithm>
#include <set>

#include "trace.h"

namespace gpulab::emulator::trace {
namespace {

constexpr size_t most_waiting_events = 1 << 24;

// The lowest key goes next. An access's key is its site, which is below that of any basic block.
// A basic block's is the stack that is left, and then its address.
struct Event {
  uint64_t key;
  Touch touch;
};
constexpr uint64_t first_step_key = uint64_t{1} << 32, returned = UINT64_MAX;

uint32_t frame_of(uint64_t key) { return key >> 32; }

struct Log {
  std::vector<Event> events;
  size_t next = 0;
  uint64_t last_step = 0;
  uint64_t asked_about = 0;  // `will_reach` keeps its answer until the lane moves.
  bool answer = false;

  const Event* upcoming() const { return &events[next]; }
  uint64_t key() const { return upcoming()->key; }

  // Whether this lane comes round to the top of a loop before it leaves that loop.
  bool will_reach(uint64_t top) {
    if (std::exchange(asked_about, top) == top) return answer;
    const auto found = std::find_if(events.begin() + next, events.end(), [=](const Event& event) {
      return frame_of(event.key) > frame_of(top) ||
             (frame_of(event.key) == frame_of(top) && event.key <= top);
    });
    return answer = found != events.end() && found->key == top;
  }
};

std::vector<Log> logs;
unsigned lanes_of_last_step[warpSize];
std::set<uint64_t> ignored_targets;
size_t waiting_events;
uintptr_t code_origin;  // Addresses are kept as 32-bit distances from here.

struct SuspendedLogs {
  std::vector<Log> logs;
  unsigned lanes_of_last_step[warpSize];
  std::set<uint64_t> ignored_targets;
  size_t waiting_events;
};
std::vector<SuspendedLogs> suspended_logs;

__attribute__((always_inline)) inline void append(uint64_t key, Touch touch = {}) {
  Event& event = logs[acting_thread].events.emplace_back();
  event.key = key;
  event.touch = touch;
  ++waiting_events;
}

struct Group {
  uint64_t key = returned;
  unsigned lanes = 0;
};

Group lowest(const Log* lanes, unsigned among) {
  Group group;
  for_each_lane(among, [&](int lane) {
    const uint64_t key = lanes[lane].key();
    if (key < group.key) group = {key, 0};
    if (key == group.key) group.lanes |= 1u << lane;
  });
  return group;
}

// Lanes that `continue` jump back early. They wait for those that are still in the loop's body.
Group next_group(Log* lanes, unsigned all) {
  const Group group = lowest(lanes, all);
  const uint64_t last = lanes[__builtin_ctz(group.lanes)].last_step;
  if (group.lanes == all || frame_of(last) != frame_of(group.key) || last < group.key) return group;
  unsigned behind = 0;
  for_each_lane(all & ~group.lanes,
                [&](int lane) { behind |= unsigned(lanes[lane].will_reach(group.key)) << lane; });
  return behind ? lowest(lanes, behind) : group;
}

// For how many events a warp that is in step stays so. It looks only a little way ahead.
size_t common_run(const Log* lanes, unsigned all) {
  const Event* const first = lanes[0].upcoming();
  size_t run = 32;
  for_each_lane(all, [&](int lane) {
    const Event* const events = lanes[lane].upcoming();
    const size_t most = std::min(run, lanes[lane].events.size() - lanes[lane].next);
    for (run = 1; run < most && events[run].key == first[run].key;) ++run;
  });
  return run - (first[run - 1].key == returned);
}

void count_if_parted(const Log* lanes, unsigned together) {
  const Group first = lowest(lanes, together);
  bool counts = first.lanes != together;
  for_each_lane(together, [&](int lane) { counts &= !ignored_targets.count(lanes[lane].key()); });
  if (!counts) return;
  const unsigned site = branch_site(reinterpret_cast<char*>(code_origin + uint32_t(first.key)));
  ++sites[site].requests;
}

}  // namespace

void reset_logs() {
  logs.resize(block_size);
  for (Log& log : logs) {
    log.events.clear();
    log.next = log.last_step = log.asked_about = 0;
  }
  std::fill_n(lanes_of_last_step, warpSize, 0);
  ignored_targets.clear();
  waiting_events = 0;
  code_origin = kernel_address - (1u << 31);
}

void swap_logs() {
  SuspendedLogs& slot = slot_of_block(suspended_logs);
  std::swap(logs, slot.logs);
  std::swap(lanes_of_last_step, slot.lanes_of_last_step);
  std::swap(ignored_targets, slot.ignored_targets);
  std::swap(waiting_events, slot.waiting_events);
}

void log_step(void* address, void* frame) {
  // Stacks differ in size, but by less than `stack_bytes`. Only the depth may count.
  const uint64_t depth = current_stack.begin + current_stack.bytes - uintptr_t(frame);
  const uint64_t stack_left = 2 * stack_bytes - depth;
  append(stack_left << 32 | uint32_t(uintptr_t(address) - code_origin));
}

void log_access(Touch touch, unsigned site) { append(site, touch); }

void log_return() { append(returned); }

void ignore_branch_to_caller() {
  const std::vector<Event>& events = logs[acting_thread].events;
  const auto caller = std::find_if(events.rbegin(), events.rend(), [&](const Event& event) {
    return frame_of(event.key) > frame_of(events.back().key);
  });
  if (caller != events.rend()) ignored_targets.insert(caller->key);
}

// Goes as far as every lane's log reaches, so a long kernel needs little memory.
void replay_warp(unsigned warp) {
  Log* const lanes = &logs[warp * warpSize];
  const unsigned count = std::min<unsigned>(warpSize, block_size - warp * warpSize);
  const unsigned all = whole_warp >> (warpSize - count);
  bool is_starved = std::any_of(lanes, lanes + count,
                                [](const Log& log) { return log.next == log.events.size(); });
  while (!is_starved) {
    stop_if_told();  // A turn's worth of long memcpys can take minutes to replay.
    const Group group = next_group(lanes, all);
    if (group.key == returned) break;
    const size_t run = group.lanes == all ? common_run(lanes, all) : 1;
    const Event* const events = lanes[__builtin_ctz(group.lanes)].upcoming();
    uint64_t last_step = 0;
    for (size_t i = 0; i < run; ++i) {
      if (events[i].key >= first_step_key) {
        last_step = events[i].key;
        const unsigned together = std::exchange(lanes_of_last_step[warp], group.lanes);
        if (together & ~group.lanes) count_if_parted(lanes, together);
      } else {
        Touch touches[warpSize];
        for_each_lane(group.lanes,
                      [&](int lane) { touches[lane] = lanes[lane].upcoming()[i].touch; });
        charge(events[i].key, warp, group.lanes, touches);
      }
    }
    for_each_lane(group.lanes, [&](int lane) {
      Log& log = lanes[lane];
      log.next += run;
      if (last_step) log.last_step = last_step;
      log.asked_about = 0;
      is_starved |= log.next == log.events.size();
    });
  }

  for_each_lane(all, [&](int lane) {
    Log& log = lanes[lane];
    if (log.next * 2 < log.events.size()) return;
    log.events.erase(log.events.begin(), log.events.begin() + log.next);
    waiting_events -= std::exchange(log.next, 0);
  });
  if (waiting_events > most_waiting_events && current_stack.bytes) {
    fault("endless-loop", "is still running %zu million steps after the lanes of a warp parted",
          most_waiting_events >> 20);
  }
}

}  // namespace gpulab::emulator::trace
