// Fibers: stacks that take turns on one thread. makecontext starts one; after that _setjmp and
// _longjmp switch, because swapcontext makes a system call each time.
#include <sys/mman.h>
#include <ucontext.h>

#include "internal.h"

namespace gpulab::emulator {
namespace {

constexpr size_t guard_bytes = 1024 * 1024;

struct Birth {
  Fiber* fiber;
  void (*body)();
  jmp_buf creator;
} birth;

constexpr size_t largest_own_frame = 256;  // Of the two functions that call _setjmp for a fiber.

void park_then_run() {
  birth.fiber->deepest_byte = static_cast<char*>(__builtin_frame_address(0)) - largest_own_frame;
  void (*const volatile body)() = birth.body;
  if (!_setjmp(birth.fiber->context)) _longjmp(birth.creator, 1);
  body();
}

}  // namespace

Fiber* create_fiber(void (*body)()) {
  void* mapping = mmap(nullptr, guard_bytes + stack_bytes, PROT_NONE,
                       MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
  char* stack = static_cast<char*>(mapping) + guard_bytes;
  if (mapping == MAP_FAILED || mprotect(stack, stack_bytes, PROT_READ | PROT_WRITE) != 0) {
    note_refused_mapping(guard_bytes + stack_bytes, mapping == MAP_FAILED);
    fault("limit", "cannot allocate a thread's stack: %s", why_allocation_failed());
  }
  birth.fiber = new Fiber{{}, {stack, stack_bytes}};
  birth.body = body;

  ucontext_t start;
  getcontext(&start);
  start.uc_stack.ss_sp = stack;
  start.uc_stack.ss_size = stack_bytes;
  start.uc_link = nullptr;
  makecontext(&start, park_then_run, 0);
  if (!_setjmp(birth.creator)) setcontext(&start);
  return birth.fiber;
}

void switch_fiber(Fiber& from, Fiber& to) {
  from.deepest_byte = static_cast<char*>(__builtin_frame_address(0)) - largest_own_frame;
  current_fiber = &to;
  current_stack = to.stack;
  if (!_setjmp(from.context)) _longjmp(to.context, 1);
}

FiberImage::FiberImage(Fiber* fiber)
    : fiber(fiber),
      state(*fiber),
      stack(fiber->deepest_byte, reinterpret_cast<char*>(fiber->stack.begin + stack_bytes)) {}

void FiberImage::restore() const {
  *fiber = state;
  stack.copy(state.deepest_byte, stack.size());
}

void destroy_fiber(Fiber* fiber) {
  munmap(reinterpret_cast<void*>(fiber->stack.begin - guard_bytes), guard_bytes + stack_bytes);
  delete fiber;
}

}  // namespace gpulab::emulator
