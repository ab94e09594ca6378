// Gives a function the symbol of one in the C library, so that it takes its place inside this one
// kernel library and nowhere else.
#pragma once

#define GPULAB_QUOTE_PREFIX(prefix) #prefix
#define GPULAB_LABEL(prefix, name) __asm__(GPULAB_QUOTE_PREFIX(prefix) name)
#define GPULAB_REPLACES(name) \
  GPULAB_LABEL(__USER_LABEL_PREFIX__, name) __attribute__((visibility("hidden")))
