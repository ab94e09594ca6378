// For the emulator. The compiler does not instrument the C library, so its memory functions are
// replaced by checked ones. Clang also calls them to copy structs.
#pragma once

#include "gpulab/services.h"
#include "gpulab_replace.h"

void* gpulab_memcpy(void* to, const void* from, size_t bytes) GPULAB_REPLACES("memcpy");
void* gpulab_memcpy(void* to, const void* from, size_t bytes) {
  return gpulab::emulator::checked_move(to, from, bytes);
}

void* gpulab_memset(void* to, int value, size_t bytes) GPULAB_REPLACES("memset");
void* gpulab_memset(void* to, int value, size_t bytes) {
  return gpulab::emulator::checked_fill(to, value, bytes);
}
