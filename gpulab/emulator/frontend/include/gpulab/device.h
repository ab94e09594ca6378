// The GPU that the emulator plays for this source. ../../../devices.py defines the two macros.
#pragma once

#include <stddef.h>

#ifndef GPULAB_GPU
#define GPULAB_GPU
#define GPULAB_GPU_ARCH 750
#endif

namespace gpulab::emulator {

constexpr size_t default_shared_limit = 48 * 1024;
constexpr size_t largest_shared_limit = 227 * 1024;

// The default is no real GPU. It has a T4's architecture, so that sources take their most portable
// path, two multiprocessors, so that grids which are sized by them stay small, and as much shared
// memory as any GPU has.
struct Device {
  const char* name = "gpulab CPU emulator";
  bool is_real = false;
  int architecture = GPULAB_GPU_ARCH;  // As __CUDA_ARCH__.
  int multiprocessors = 2;
  int threads_per_multiprocessor = 1024;
  int blocks_per_multiprocessor = 16;
  size_t shared_per_multiprocessor = largest_shared_limit;
  size_t shared_per_block = largest_shared_limit;
  size_t memory_bytes = size_t{2} << 30;
  int l2_bytes = 0;
  int clock_khz = 1'590'000;
  int memory_clock_khz = 5'001'000;
  int memory_bus_bits = 256;
};

// One runtime serves sources that play different GPUs, so calls that depend on this pass it along.
constexpr Device played_device{GPULAB_GPU};

}  // namespace gpulab::emulator

// The last parameter of those calls.
#define GPULAB_PLAYED const gpulab::emulator::Device& played = gpulab::emulator::played_device
