// For the emulator. The compiler does not instrument the C library, so its memory functions are
// replaced by checked ones. Clang also calls them to copy structs.
#pragma once

#include "gpulab/launch.h"
#include "gpulab_replace.h"

void* gpulab_memcpy(void* to, const void* from, size_t bytes) GPULAB_REPLACES("memcpy");
void* gpulab_memcpy(void* to, const void* from, size_t bytes) {
  return gpulab::emulator::checked_move(to, from, bytes);
}

void* gpulab_memmove(void* to, const void* from, size_t bytes) GPULAB_REPLACES("memmove");
void* gpulab_memmove(void* to, const void* from, size_t bytes) {
  return gpulab::emulator::checked_move(to, from, bytes);
}

void* gpulab_memset(void* to, int value, size_t bytes) GPULAB_REPLACES("memset");
void* gpulab_memset(void* to, int value, size_t bytes) {
  return gpulab::emulator::checked_fill(to, value, bytes);
}

// A kernel has a heap of its own. These are weak, because each file of a program has them.
#define GPULAB_FORWARD(Result, name, Parameter, symbol, service)                 \
  __attribute__((weak)) Result name(Parameter argument) GPULAB_REPLACES(symbol); \
  GPULAB_UNWATCHED Result name(Parameter argument) { return gpulab::emulator::service(argument); }
GPULAB_FORWARD(void*, gpulab_malloc, size_t, "malloc", checked_malloc)
GPULAB_FORWARD(void, gpulab_free, void*, "free", checked_free)
GPULAB_FORWARD(void*, gpulab_new, size_t, "_Znwm", checked_new)
GPULAB_FORWARD(void*, gpulab_new_array, size_t, "_Znam", checked_new)
GPULAB_FORWARD(void, gpulab_delete, void*, "_ZdlPv", checked_delete)
GPULAB_FORWARD(void, gpulab_delete_array, void*, "_ZdaPv", checked_delete)
#undef GPULAB_FORWARD

__attribute__((weak)) void gpulab_delete_sized(void* address, size_t) GPULAB_REPLACES("_ZdlPvm");
GPULAB_UNWATCHED void gpulab_delete_sized(void* address, size_t) {
  gpulab::emulator::checked_delete(address);
}

__attribute__((weak)) void gpulab_delete_sized_array(void* address, size_t)
    GPULAB_REPLACES("_ZdaPvm");
GPULAB_UNWATCHED void gpulab_delete_sized_array(void* address, size_t) {
  gpulab::emulator::checked_delete(address);
}

__attribute__((weak)) long gpulab_clock() GPULAB_REPLACES("clock");
GPULAB_UNWATCHED long gpulab_clock() { return gpulab::emulator::checked_clock(); }
