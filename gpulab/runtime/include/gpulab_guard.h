// Calls a bound function so that an exception, exit() or a failed assert() ends only that call.
// Textbook error handling ends in exit(), which would otherwise take the notebook with it.
#pragma once

#include <setjmp.h>

#include "gpulab_binding.h"
#include "gpulab_replace.h"

GPULAB_ENTRY const gpulab::binding::Function* gpulab_function(int index);

namespace gpulab::binding {

enum Status { returned, refused, threw, exited, assertion_failed };  // As in library.py.
constexpr int message_bytes = 1024;

inline thread_local jmp_buf way_out;
inline thread_local char* message;

template <typename Detail>
[[noreturn]] void leave(Status status, const char* format, Detail detail) {
#ifdef GPULAB_EMULATOR
  // The emulator can name the line, and the thread too.
  emulator::fault(status == exited ? "exit" : "assertion", format, detail);
#else
  snprintf(message, message_bytes, format, detail);
  _longjmp(way_out, status);
#endif
}

}  // namespace gpulab::binding

void gpulab_exit(int code) GPULAB_REPLACES("exit");
void gpulab_exit(int code) {
  gpulab::binding::leave(gpulab::binding::exited, "called exit(%d)", code);
}

GPULAB_ON_FAILED_ASSERT(test) {
  gpulab::binding::leave(gpulab::binding::assertion_failed, "assert(%s) failed", test);
}

GPULAB_ENTRY int gpulab_call(int index, const gpulab::binding::Slot* arguments,
                             gpulab::binding::Slot* result, char* message_buffer) {
  using namespace gpulab::binding;
  message = message_buffer;
  if (const int status = _setjmp(way_out)) return status;
  try {
    gpulab_function(index)->invoke(arguments, result);
    return returned;
  } catch (const std::invalid_argument& error) {
    snprintf(message, message_bytes, "%s", error.what());
    return refused;
  } catch (const std::exception& error) {
    snprintf(message, message_bytes, "threw an exception: %s", error.what());
  } catch (...) {
    snprintf(message, message_bytes, "threw an exception");
  }
  return threw;
}
