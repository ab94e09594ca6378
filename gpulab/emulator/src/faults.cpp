// Runs one call so that nothing in it can take the process down: a fault, a crash or an interrupt
// jumps back here, and the next call starts clean.
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

#include <iterator>

#include "internal.h"

namespace gpulab::emulator {
namespace {

constexpr int handled_signals[] = {SIGINT, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
struct sigaction previous_actions[NSIG];
volatile sig_atomic_t interrupted, unwinding;

sigjmp_buf way_out;
pthread_t calling_thread;
Fault* outcome;

void on_signal(int number, siginfo_t* details, void*) {
  if (number == SIGINT) {
    interrupted = true;
  } else if (!pthread_equal(pthread_self(), calling_thread)) {
    sigaction(number, &previous_actions[number], nullptr);  // Not ours: let it happen again.
  } else if (unwinding) {
    siglongjmp(way_out, 1);  // The stack is too damaged to name a line.
  } else if (side == Side::device &&
             current_stack.begin - uintptr_t(details->si_addr) < stack_bytes) {
    fault("stack-overflow",
          "needs more than %zu KB of stack: the recursion is too deep, or a local array too large",
          stack_bytes / 1024);
  } else {
    fault("crash", "crashed with signal %d: look for a bad pointer or a missing return", number);
  }
}

class SignalHandlers {
 public:
  SignalHandlers() {
    static char handler_stack[256 * 1024];  // The faulting stack may be full.
    stack_t stack = {};
    stack.ss_sp = handler_stack;
    stack.ss_size = sizeof(handler_stack);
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

void describe_fault(Fault& fault, const char* kind, const char* message) {
  snprintf(fault.kind, sizeof(fault.kind), "%s", kind);
  if (side == Side::device) {
    snprintf(fault.message, sizeof(fault.message), "block (%u, %u, %u), thread (%u, %u, %u): %s",
             blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y, threadIdx.z, message);
  } else {
    snprintf(fault.message, sizeof(fault.message), "%s", message);
  }
  unwinding = true;
  fault.frame_count = backtrace(fault.frames, std::size(fault.frames));
  unwinding = false;
}

void fault(const char* kind, const char* format, ...) {
  char message[900];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof(message), format, arguments);
  va_end(arguments);
  describe_fault(*outcome, kind, message);
  siglongjmp(way_out, 1);
}

void stop_if_interrupted() {
  if (interrupted) fault("interrupted", "was interrupted");
}

using EntryPoint = int (*)(int function, const void* arguments, void* result, char* message);
constexpr int faulted = -1;

// Returns the entry point's status, or `faulted` with the details in `fault`.
GPULAB_EXPORT int gpulab_emulate(EntryPoint entry_point, int function, const void* arguments,
                                 void* result, char* message, Fault* fault) {
  backtrace(fault->frames, 1);  // Its first call allocates, which a signal handler must not.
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
  if (last_error == cudaSuccess) return status;
  *fault = last_error_cause;
  return faulted;
}

}  // namespace gpulab::emulator
