// Follows what shuffles read from lanes that take no part. Right code does that too, and drops the
// value, as the upper lanes of a reduction do. So a value counts as used only if its lane offers
// something new at the tree's next step, and as harmful only if it then reaches the first lane.
#include <map>

#include "trace.h"

namespace gpulab::emulator::trace {
namespace {

// The steps of a tree halve or double their distance.
struct ShuffleTree {
  int distance = 0;
  bool is_widening = false;
  int steps = 0;
  unsigned suspects = 0;  // Lanes that got an undefined value at the last step.
  unsigned spoilt = 0;    // Lanes whose own value depends on one.
  uint64_t offers[warpSize];
  int absent_lane[warpSize];

  bool is_continued_by(int next) const {
    if (next != 2 * distance && 2 * next != distance) return false;
    return steps == 1 || is_widening == (next > distance);
  }
};
std::map<unsigned, ShuffleTree> shuffle_trees;  // By the warp's first thread in the launch.

unsigned first_thread_of_warp() { return witness_here(0).thread - acting_thread % warpSize; }

void report_undefined_value(int lane, int absent_lane, bool is_warning) {
  const Witness witness{first_thread_of_warp() + lane, site_here(Work::barrier)};
  if (Fault* finding = note("missing-lanes", witness, {}, is_warning)) {
    finding->say(
        "gets a value that comes from lane %d, which is not in the block or not in the shuffle's "
        "mask, so the result is undefined",
        absent_lane);
  }
}

void take_step(ShuffleTree& tree, const ShuffleStep& step, unsigned deprived) {
  if (!tree.is_continued_by(step.distance)) tree = {};
  tree.is_widening = step.distance > tree.distance;
  tree.distance = step.distance;
  ++tree.steps;
  for_each_lane(tree.suspects & step.lanes, [&](int lane) {
    if (step.offers[lane] != tree.offers[lane]) tree.spoilt |= 1u << lane;
  });
  tree.suspects = 0;
  for_each_lane(step.lanes, [&](int lane) {
    const int source = step.sources[lane];
    const bool is_from_spoilt = tree.spoilt >> source & 1, is_spoilt = tree.spoilt >> lane & 1;
    tree.offers[lane] = step.offers[lane];
    if (!is_spoilt && (is_from_spoilt || deprived >> lane & 1)) {
      tree.suspects |= 1u << lane;
      tree.absent_lane[lane] = is_from_spoilt ? tree.absent_lane[source] : source;
    }
    if (lane % step.width == 0 && (is_spoilt || is_from_spoilt)) {
      report_undefined_value(lane, tree.absent_lane[lane], false);
    }
  });
}

}  // namespace

void forget_shuffles() { shuffle_trees.clear(); }

void follow_shuffle(const ShuffleStep& step) {
  if (block_is_damaged || !is_block_traced) return;
  unsigned deprived = 0;
  for_each_lane(step.lanes, [&](int lane) {
    if (!(step.accounted_for >> step.sources[lane] & 1)) deprived |= 1u << lane;
  });
  if (step.mode == Shuffle::index) {  // It names its lane, which is likely to be wanted.
    if (!deprived) return;
    const int lane = __builtin_ctz(deprived);
    return report_undefined_value(lane, step.sources[lane], true);
  }
  if (!deprived && !shuffle_trees.count(first_thread_of_warp())) return;
  ShuffleTree& tree = shuffle_trees[first_thread_of_warp()];
  // Of several values that are reduced side by side, the first stands for all.
  if (step.distance != tree.distance) take_step(tree, step, deprived);
}

}  // namespace gpulab::emulator::trace
