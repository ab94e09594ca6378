// Runs one call so that nothing in it can take the process down: a fault, a crash or an interrupt
// jumps back here, and the next call starts clean.
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

#include <iterator>

#include "trace.h"

namespace gpulab::emulator {
namespace {

constexpr int handled_signals[] = {SIGINT, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
struct sigaction previous_actions[NSIG];
volatile sig_atomic_t interrupted, unwinding;

char handler_memory[256 * 1024];  // The faulting stack may be full.
const Range handler_stack(handler_memory, sizeof(handler_memory));

sigjmp_buf way_out;
pthread_t calling_thread;
Fault* outcome;

void on_signal(int number, siginfo_t* details, void*) {
  if (number == SIGINT) {
    interrupted = true;
  } else if (!pthread_equal(pthread_self(), calling_thread)) {
    sigaction(number, &previous_actions[number], nullptr);  // Not ours: let it happen again.
  } else if (unwinding) {
    outcome->say("has overwritten its own stack: look for an overrun of a local array");
    if (trace::is_on()) trace::survive(*outcome);
    siglongjmp(way_out, 1);
  } else if (side == Side::device &&
             current_stack.begin - uintptr_t(details->si_addr) < stack_bytes) {
    fault("stack-overflow",
          "needs more than %zu KB of stack: the recursion is too deep, or a local array too large",
          stack_bytes / 1024);
  } else {
    fault("crash", "crashed with signal %d: look for a bad pointer or a missing return", number);
  }
}

// macOS's backtrace gives up on a stack that is not a thread's own, so a fiber's is walked here.
// A frame holds its caller's frame, and then the address to return to.
int walk_fiber(void** frames, int most) {
  auto** frame = static_cast<void**>(__builtin_frame_address(0));
  int count = 0;
  while (count < most && (current_stack.holds(frame, 16) || handler_stack.holds(frame, 16))) {
    frames[count++] = frame[1];
    frame = static_cast<void**>(frame[0]);
  }
  return count;
}

class SignalHandlers {
 public:
  SignalHandlers() {
    stack_t stack = {};
    stack.ss_sp = handler_memory;
    stack.ss_size = sizeof(handler_memory);
    sigaltstack(&stack, &previous_stack_);
    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
    for (int number : handled_signals) sigaction(number, &action, &previous_actions[number]);
  }

  ~SignalHandlers() {
    for (int number : handled_signals) sigaction(number, &previous_actions[number], nullptr);
    sigaltstack(&previous_stack_, nullptr);
    if (interrupted) raise(SIGINT);  // Now Python hears of it.
  }

 private:
  stack_t previous_stack_;
};

}  // namespace

void Fault::say(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof(message), format, arguments);
  va_end(arguments);
}

void Fault::name_place(const char* name, Space where, long element) {
  snprintf(buffer, sizeof(buffer), "%s", name);
  space = where;
  index = element;
}

Fault fault_here(const char* kind) {
  Fault fault;
  snprintf(fault.kind, sizeof(fault.kind), "%s", kind);
  Actor& actor = fault.actors[0] = {side == Side::device, blockIdx, threadIdx};
  *outcome = fault;  // In case the stack is too damaged for a backtrace.
  unwinding = true;
  actor.frame_count =
      (side == Side::device ? walk_fiber : backtrace)(actor.frames, std::size(actor.frames));
  unwinding = false;
  return fault;
}

void throw_fault(const Fault& fault) {
  if (trace::is_on() && trace::survive(fault)) abandon_thread();
  *outcome = fault;
  siglongjmp(way_out, 1);
}

void fault(const char* kind, const char* format, ...) {
  Fault details = fault_here(kind);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(details.message, sizeof(details.message), format, arguments);
  va_end(arguments);
  throw_fault(details);
}

void refuse_missing_braces() {
  if (side == Side::idle) return;
  fault("unsupported", "makes a vector of one number: write each vector in its own braces");
}

void stop_if_interrupted() {
  if (interrupted) fault("interrupted", "was interrupted");
}

using EntryPoint = int (*)(int function, const void* arguments, void* result, char* message);
constexpr int faulted = -1;

// Returns the entry point's status, or `faulted` with the details in `fault` or in the trace.
GPULAB_EXPORT int gpulab_emulate(EntryPoint entry_point, int function, const void* arguments,
                                 void* result, char* message, Fault* fault) {
  // Its first call allocates, which a signal handler must not.
  backtrace(fault->actors[0].frames, 1);
  outcome = fault;
  calling_thread = pthread_self();
  interrupted = unwinding = false;
  last_error = cudaSuccess;
  const SignalHandlers handlers;
  if (sigsetjmp(way_out, true)) {
    side = Side::idle;
    abandon_grid();
    return faulted;
  }

  side = Side::host;
  reset_step_budget();
  const int status = entry_point(function, arguments, result, message);
  side = Side::idle;
  if (last_error == cudaSuccess) return trace::has_faulted ? faulted : status;
  *fault = last_error_cause;
  if (trace::is_on()) trace::survive(*fault);
  return faulted;
}

}  // namespace gpulab::emulator
