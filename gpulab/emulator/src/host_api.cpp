// The calls of the CUDA runtime API that need the emulator's state.
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <chrono>
#include <optional>
#include <utility>

#include "buffers.h"

struct CUevent_st {
  std::optional<std::chrono::steady_clock::time_point> recorded;
};

namespace gpulab::emulator {
namespace {

constexpr long most_events_in_a_call = 1 << 20;

cudaError_t copy(void* to, const void* from, size_t bytes) {
  if (is_rehearsal) return cudaSuccess;
  check_copy(from, bytes, Access::read);
  check_copy(to, bytes, Access::write);
  memmove(to, from, bytes);
  return cudaSuccess;
}

}  // namespace

cudaError_t set_error(cudaError_t error, const char* format, ...) {
  // A copy to the null pointer that a failed cudaMalloc left must not hide that failure.
  if (last_error == cudaErrorMemoryAllocation && error == cudaErrorInvalidValue) return error;
  last_error_cause =
      fault_here(error == cudaErrorInvalidConfiguration ? "invalid-launch" : "cuda-error");
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(last_error_cause.message, sizeof(last_error_cause.message), format, arguments);
  va_end(arguments);
  return last_error = error;
}

void blame_failed_allocation() {
  if (last_error == cudaErrorMemoryAllocation) throw_fault(last_error_cause);
}

cudaError_t copy_symbol(void* to, const void* from, size_t bytes, size_t offset,
                        size_t symbol_bytes) {
  if (offset + bytes <= symbol_bytes) return copy(to, from, bytes);
  return set_error(cudaErrorInvalidValue, "copies %zu bytes at offset %zu of a symbol of %zu bytes",
                   bytes, offset, symbol_bytes);
}

GPULAB_EXPORT Audit* gpulab_audit() { return &audit; }

}  // namespace gpulab::emulator

inline namespace gpulab_cuda {
using namespace gpulab::emulator;

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }

const char* cudaGetErrorName(cudaError_t error) {
#define GPULAB_NAME(name, code, text) \
  if (error == name) return #name;
  GPULAB_CUDA_ERRORS(GPULAB_NAME)
  return "unrecognized error code";
}

const char* cudaGetErrorString(cudaError_t error) {
#define GPULAB_TEXT(name, code, text) \
  if (error == name) return text;
  GPULAB_CUDA_ERRORS(GPULAB_TEXT)
  return "unrecognized error code";
}

cudaError_t cudaSetDevice(int device) {
  if (device == 0) return cudaSuccess;
  return set_error(cudaErrorInvalidDevice, "the emulator is device 0; there is no device %d",
                   device);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const cudaDeviceProp properties;
  const int in_order_of_the_enum[] = {properties.maxThreadsPerBlock,
                                      int(properties.sharedMemPerBlock),
                                      int(properties.sharedMemPerBlockOptin),
                                      int(properties.sharedMemPerMultiprocessor),
                                      properties.maxThreadsPerMultiProcessor,
                                      properties.multiProcessorCount,
                                      properties.warpSize,
                                      properties.l2CacheSize,
                                      properties.major,
                                      properties.minor};
  *value = in_order_of_the_enum[attribute];
  return cudaSetDevice(device);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  if (is_rehearsal) return cudaSuccess;
  const bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
  const bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
  if (bytes && ((to_device && !is_device_memory(to)) || (from_device && !is_device_memory(from)))) {
    return set_error(cudaErrorInvalidValue,
                     "cudaMemcpy got a host pointer where its direction says device");
  }
  if (is_device_memory(from) && !is_device_memory(to)) audit.bytes_copied_to_host += bytes;
  return copy(to, from, bytes);
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  if (is_rehearsal) return cudaSuccess;
  if (bytes && !is_device_memory(to)) {
    return set_error(cudaErrorInvalidValue, "cudaMemset got a host pointer");
  }
  check_copy(to, bytes, Access::write);
  memset(to, value, bytes);
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned) {
  if (++events_in_call > most_events_in_a_call) {
    fault("endless-loop", "host code has made %ld events and destroyed none: a loop never ends",
          most_events_in_a_call);
  }
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
  event->recorded = std::chrono::steady_clock::now();
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (!start->recorded || !end->recorded) {
    return set_error(cudaErrorInvalidResourceHandle, "an event was never recorded");
  }
  *milliseconds =
      std::chrono::duration<float, std::milli>(*end->recorded - *start->recorded).count();
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  --events_in_call;
  delete event;
  return cudaSuccess;
}

}  // namespace gpulab_cuda
