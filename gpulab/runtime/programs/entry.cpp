// Linked into every emulated program. It calls `main` as the emulator's one call, and makes exit(),
// a failed assert() and an uncaught exception end that call, so that the findings are still shown.
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <exception>

#include "gpulab_checked_libc.h"

#define GPULAB_ENTRY extern "C" __attribute__((visibility("default")))

int program_main(int count, char** arguments, char** environment) GPULAB_REPLACES("main");
#ifdef __ELF__
__asm__(".hidden main");  // Or a program that has none would find Python's.
#endif
extern "C" char** environ;

namespace {

jmp_buf way_out;
pthread_t main_thread;
bool is_in_main;
int exit_status;

bool can_leave_main() { return is_in_main && pthread_equal(pthread_self(), main_thread); }

}  // namespace

void gpulab_exit(int status) GPULAB_REPLACES("exit");
void gpulab_exit(int status) {
  if (can_leave_main()) {
    exit_status = status;
    _longjmp(way_out, 1);
  }
  reinterpret_cast<void (*)(int)>(dlsym(RTLD_NEXT, "exit"))(status);
}

GPULAB_ON_FAILED_ASSERT(test) { gpulab::emulator::fault("assertion", "assert(%s) failed", test); }

// A kernel that prints must run every time. The compiler turns a simple printf into the other two.
int gpulab_printf(const char* format, ...) GPULAB_REPLACES("printf");
int gpulab_printf(const char* format, ...) {
  gpulab::emulator::note_side_effect();
  va_list arguments;
  va_start(arguments, format);
  const int length = vfprintf(stdout, format, arguments);
  va_end(arguments);
  return length;
}

int gpulab_puts(const char* text) GPULAB_REPLACES("puts");
int gpulab_puts(const char* text) { return gpulab_printf("%s\n", text); }

int gpulab_putchar(int character) GPULAB_REPLACES("putchar");
int gpulab_putchar(int character) {
  gpulab::emulator::note_side_effect();
  return fputc(character, stdout);
}

// The emulator takes all that lies below this variable for the program's code.
GPULAB_ENTRY const void* gpulab_function(int) { return &exit_status; }

GPULAB_ENTRY int gpulab_call(int, char** arguments, int* status, char*) {
  int count = 0;
  while (arguments[count]) ++count;
  main_thread = pthread_self();
  // The stack is not unwound, so the finding has the line of the throw.
  std::set_terminate([] {
    try {
      if (std::current_exception()) throw;
    } catch (const std::exception& error) {
      gpulab::emulator::fault("exception", "nothing catches the exception: %s", error.what());
    } catch (...) {
    }
    gpulab::emulator::fault("exception", "std::terminate was called");
  });
  is_in_main = true;
  if (!_setjmp(way_out)) exit_status = program_main(count, arguments, environ);
  is_in_main = false;
  *status = exit_status;
  return 0;
}
