// <cuda/pipeline>: a queue of stages, which producers fill with asynchronous copies.
#pragma once

#include "cuda_barrier.h"

namespace cuda {

enum class pipeline_role { producer, consumer };

struct pipeline_stage {
  gpulab::emulator::PhasedBarrier filled, emptied;
};

template <thread_scope Scope, uint8_t Stages>
struct pipeline_shared_state {
  static_assert(Scope == thread_scope_block,
                "the emulator has shared pipelines only for cuda::thread_scope_block");
  pipeline_stage stages[Stages];
  unsigned producers, members;
};

template <thread_scope Scope>
class pipeline {
 public:
  template <uint8_t Stages>
  pipeline(pipeline_shared_state<Scope, Stages>* state, bool produces, bool consumes)
      : stages(state->stages),
        members(&state->members),
        stage_count(Stages),
        produces(produces),
        consumes(consumes) {}
  pipeline(const pipeline&) = delete;

  // A barrier's first phase has parity 0. Waiting for parity 1 before that returns at once.
  void producer_acquire() {
    require(produces, "producer");
    wait_for_phase(&stage(committed).emptied, !round_parity(committed));
  }
  void producer_commit() {
    require(produces, "producer");
    attach_copies(&stage(committed).filled);
    arrive_at_barrier(&stage(committed++).filled, 1, false);
  }
  void consumer_wait() {
    require(consumes, "consumer");
    wait_for_phase(&stage(released).filled, round_parity(released));
  }
  void consumer_release() {
    require(consumes, "consumer");
    arrive_at_barrier(&stage(released++).emptied, 1, false);
  }
  bool quit() { return atomicSub(members, 1) == 1; }  // The last to leave gets true.

 private:
  pipeline_stage& stage(unsigned number) { return stages[number % stage_count]; }
  bool round_parity(unsigned number) const { return number / stage_count % 2; }
  static void require(bool has_role, const char* role) {
    if (!has_role) gpulab::emulator::fault("invalid-call", "is not a %s of this pipeline", role);
  }

  pipeline_stage* stages;
  unsigned* members;
  unsigned stage_count;
  bool produces, consumes;
  unsigned committed = 0, released = 0;
};

// A thread's own pipeline needs no barriers. Each stage is one group of its copies.
template <>
class pipeline<thread_scope_thread> {
 public:
  void producer_acquire() {}
  void producer_commit() {
    gpulab::emulator::commit_copies();
    ++stages_in_flight;
  }
  void consumer_wait() { wait_prior(stages_in_flight > 0 ? stages_in_flight - 1 : 0); }
  void consumer_release() {}
  bool quit() { return true; }

  void wait_prior(int stages) {
    gpulab::emulator::wait_for_copies(stages);
    if (stages < stages_in_flight) stages_in_flight = stages;
  }

 private:
  int stages_in_flight = 0;
};

inline pipeline<thread_scope_thread> make_pipeline() { return {}; }

template <uint8_t Stages>
void pipeline_consumer_wait_prior(pipeline<thread_scope_thread>& pipeline) {
  pipeline.wait_prior(Stages);
}

template <thread_scope Scope>
void pipeline_producer_commit(pipeline<thread_scope_thread>&, barrier<Scope>& barrier) {
  attach_copies(&barrier.state);
}

template <typename Group, thread_scope Scope, uint8_t Stages>
void start_pipeline(const Group& group, pipeline_shared_state<Scope, Stages>* state,
                    size_t producers, size_t consumers) {
  if (group.thread_rank() == 0) {
    state->members = group.size();
    for (pipeline_stage& stage : state->stages) {
      start_barrier(&stage.filled, producers);
      start_barrier(&stage.emptied, consumers);
    }
  }
  group.sync();
}

// Every thread both produces and consumes.
template <typename Group, thread_scope Scope, uint8_t Stages>
pipeline<Scope> make_pipeline(const Group& group, pipeline_shared_state<Scope, Stages>* state) {
  start_pipeline(group, state, group.size(), group.size());
  return {state, true, true};
}

// The first `producers` threads produce, and the others consume.
template <typename Group, thread_scope Scope, uint8_t Stages>
pipeline<Scope> make_pipeline(const Group& group, pipeline_shared_state<Scope, Stages>* state,
                              size_t producers) {
  start_pipeline(group, state, producers, group.size() - producers);
  const bool produces = group.thread_rank() < producers;
  return {state, produces, !produces};
}

template <typename Group, thread_scope Scope, uint8_t Stages>
pipeline<Scope> make_pipeline(const Group& group, pipeline_shared_state<Scope, Stages>* state,
                              pipeline_role role) {
  const bool produces = role == pipeline_role::producer;
  if (group.thread_rank() == 0) state->producers = 0;
  group.sync();
  atomicAdd(&state->producers, produces);
  group.sync();
  start_pipeline(group, state, state->producers, group.size() - state->producers);
  return {state, produces, !produces};
}

template <typename Group, typename Size, thread_scope Scope>
void memcpy_async(const Group& group, void* to, const void* from, Size bytes, pipeline<Scope>&) {
  gpulab::emulator::copy_together(group, to, from, bytes);
}

template <typename Size, thread_scope Scope>
void memcpy_async(void* to, const void* from, Size bytes, pipeline<Scope>&) {
  gpulab::emulator::copy_together(gpulab::emulator::ThreadAlone{}, to, from, bytes);
}

}  // namespace cuda
