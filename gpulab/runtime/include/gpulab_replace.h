// Gives a function the symbol of one in the C library, so that it takes its place inside this one
// kernel library and nowhere else.
#pragma once

#define GPULAB_QUOTE_PREFIX(prefix) #prefix
#define GPULAB_LABEL(prefix, name) __asm__(GPULAB_QUOTE_PREFIX(prefix) name)
#define GPULAB_REPLACES(name) \
  GPULAB_LABEL(__USER_LABEL_PREFIX__, name) __attribute__((visibility("hidden")))

// The head of the function that a failed assert() calls. `test` is the condition's text.
#ifdef __APPLE__
#define GPULAB_ON_FAILED_ASSERT(test)                                                             \
  void gpulab_assert(const char*, const char*, int, const char*) GPULAB_REPLACES("__assert_rtn"); \
  void gpulab_assert(const char*, const char*, int, const char* test)
#else
#define GPULAB_ON_FAILED_ASSERT(test)                                 \
  void gpulab_assert(const char*, const char*, unsigned, const char*) \
      GPULAB_REPLACES("__assert_fail");                               \
  void gpulab_assert(const char* test, const char*, unsigned, const char*)
#endif
