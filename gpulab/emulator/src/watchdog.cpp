// Stops code that does not end. Counting steps comes first, since it gives the same verdict on any
// machine. But an empty loop takes no steps, and a shuffle or a printf is one very long step. So a
// timer also ticks. It goes by CPU time, which other programs on the machine do not use up.
#include <time.h>

#include "trace.h"

namespace gpulab::emulator {
namespace {

// Fewer launches than this are no sign of an endless loop, however long they take.
constexpr long many_launches = 1000;

// A stretch is one block, or the host code between two launches. The tick reads and writes these.
volatile sig_atomic_t is_new_stretch, is_stretch_overdue, is_call_overdue;
double call_start, stretch_start;
long launches_in_call;

}  // namespace

double thread_cpu_seconds() {
  timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

double seconds_for_a_block() { return limits.cpu_seconds * (limits.is_whole_program ? 5 : 1); }

void start_watching() {
  is_interrupted = is_call_overdue = false;
  launches_in_call = 0;
  call_start = thread_cpu_seconds();
}

void begin_stretch() {
  is_new_stretch = true;
  is_stretch_overdue = false;
  reset_step_budget();
}

bool is_told_to_stop() { return is_interrupted || is_stretch_overdue; }

// Reading the clock is a system call, so a stretch is timed from the first tick that falls in it.
void on_tick() {
  const double now = thread_cpu_seconds();
  if (is_new_stretch) stretch_start = now;
  is_new_stretch = false;
  const bool is_timed = side == Side::device || !limits.is_whole_program;
  if (is_timed && now - stretch_start > seconds_for_a_block() / trace::impatience()) {
    is_stretch_overdue = true;
  }
  if (now - call_start > limits.cpu_seconds) is_call_overdue = true;
  if (is_told_to_stop()) end_turn_in(1);
}

void stop_if_told() {
  if (is_interrupted) fault("interrupted", "was interrupted");
  if (is_stretch_overdue) {
    fault("endless-loop",
          "is still running after %g seconds: a loop never ends, or the input is too large for "
          "the emulator",
          seconds_for_a_block());
  }
}

// Only checks and the grader do this. Elsewhere a long loop of launches may be what was meant.
void watch_launch() {
  if (++launches_in_call < many_launches || !is_call_overdue) return;
  if (trace::level != trace::Level::findings || limits.is_whole_program) return;
  fault("endless-loop",
        "host code has made %ld launches, and is still running after %g seconds: the loop around "
        "this launch never ends",
        launches_in_call, limits.cpu_seconds);
}

GPULAB_EXPORT Limits* gpulab_limits() { return &limits; }

}  // namespace gpulab::emulator
