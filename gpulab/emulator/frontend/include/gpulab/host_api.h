// The everyday part of the CUDA runtime API. All work is done by the time a call returns, so
// streams and events order nothing. The namespace keeps these symbols apart from libcudart's.
#pragma once

#include <stddef.h>

#include "device.h"

#define GPULAB_CUDA_ERRORS(ERROR)                                           \
  ERROR(cudaSuccess, 0, "no error")                                         \
  ERROR(cudaErrorInvalidValue, 1, "invalid argument")                       \
  ERROR(cudaErrorMemoryAllocation, 2, "out of memory")                      \
  ERROR(cudaErrorInvalidConfiguration, 9, "invalid configuration argument") \
  ERROR(cudaErrorInvalidDevice, 101, "invalid device ordinal")              \
  ERROR(cudaErrorInvalidResourceHandle, 400, "invalid resource handle")     \
  ERROR(cudaErrorNotReady, 600, "device not ready")                         \
  ERROR(cudaErrorNotSupported, 801, "operation not supported")              \
  ERROR(cudaErrorUnknown, 999, "unknown error")

#define GPULAB_ENUMERATOR(name, code, text) name = code,
typedef enum cudaError { GPULAB_CUDA_ERRORS(GPULAB_ENUMERATOR) } cudaError_t;
#undef GPULAB_ENUMERATOR

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault
};

enum cudaDeviceAttr {
  cudaDevAttrMaxThreadsPerBlock,
  cudaDevAttrMaxSharedMemoryPerBlock,
  cudaDevAttrMaxSharedMemoryPerBlockOptin,
  cudaDevAttrMaxSharedMemoryPerMultiprocessor,
  cudaDevAttrMaxThreadsPerMultiProcessor,
  cudaDevAttrMultiProcessorCount,
  cudaDevAttrWarpSize,
  cudaDevAttrL2CacheSize,
  cudaDevAttrComputeCapabilityMajor,
  cudaDevAttrComputeCapabilityMinor
};

enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize,
  cudaFuncAttributePreferredSharedMemoryCarveout
};

constexpr unsigned cudaStreamDefault = 0, cudaStreamNonBlocking = 1;
constexpr unsigned cudaEventDefault = 0, cudaEventBlockingSync = 1, cudaEventDisableTiming = 2;
constexpr unsigned cudaHostAllocDefault = 0, cudaMemAttachGlobal = 1;

typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;

namespace gpulab::emulator {
// A GPU keeps this for each kernel; the emulator keeps it for each source.
inline size_t shared_limit = default_shared_limit;
}  // namespace gpulab::emulator

// The limits are a GPU's. Two multiprocessors keep grids that are sized by them small.
struct cudaDeviceProp {
  char name[256] = "gpulab CPU emulator";
  int major = 7, minor = 5;
  int multiProcessorCount = 2;
  int warpSize = 32;
  int maxThreadsPerBlock = 1024;
  int maxThreadsPerMultiProcessor = 1024;
  int maxBlocksPerMultiProcessor = 16;
  int maxThreadsDim[3] = {1024, 1024, 64};
  int maxGridSize[3] = {2147483647, 65535, 65535};
  int regsPerBlock = 65536, regsPerMultiprocessor = 65536;
  int l2CacheSize = 0;
  size_t totalGlobalMem = size_t{2} << 30;
  size_t totalConstMem = 65536;
  size_t sharedMemPerBlock = gpulab::emulator::default_shared_limit;
  size_t sharedMemPerBlockOptin = gpulab::emulator::largest_shared_limit;
  size_t sharedMemPerMultiprocessor = gpulab::emulator::largest_shared_limit;
};

#pragma GCC visibility push(default)
namespace gpulab::emulator {
// Remembers the error for cudaGetLastError, with the reason that Python reports if nobody asks.
cudaError_t set_error(cudaError_t error, const char* format, ...)
    __attribute__((format(printf, 2, 3)));
cudaError_t copy_symbol(void* to, const void* from, size_t bytes, size_t offset,
                        size_t symbol_bytes);
}  // namespace gpulab::emulator

inline namespace gpulab_cuda {
cudaError_t cudaGetLastError();
cudaError_t cudaPeekAtLastError();
const char* cudaGetErrorName(cudaError_t error);
const char* cudaGetErrorString(cudaError_t error);

cudaError_t cudaSetDevice(int device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);

cudaError_t cudaMalloc(void** pointer, size_t bytes);
cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned flags = cudaMemAttachGlobal);
cudaError_t cudaFree(void* pointer);
cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind);
cudaError_t cudaMemset(void* to, int value, size_t bytes);

cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags = 0);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream = nullptr);
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end);
cudaError_t cudaEventDestroy(cudaEvent_t event);
}  // namespace gpulab_cuda
#pragma GCC visibility pop

inline namespace gpulab_cuda {

inline cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
inline cudaError_t cudaDeviceReset() { return cudaSuccess; }
inline cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
inline cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {};
  return cudaSetDevice(device);
}

template <typename Kernel>
cudaError_t cudaFuncSetAttribute(Kernel*, cudaFuncAttribute attribute, int value) {
  using namespace gpulab::emulator;
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (size_t(value) > played_device.shared_per_block) {
    return set_error(cudaErrorInvalidValue, "this GPU lacks %d bytes of shared memory", value);
  }
  if (size_t(value) > shared_limit) shared_limit = value;
  return cudaSuccess;
}

template <typename Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel, int threads,
                                                          size_t) {
  *blocks = cudaDeviceProp().maxThreadsPerMultiProcessor / threads;
  return cudaSuccess;
}

template <typename Element>
cudaError_t cudaMalloc(Element** pointer, size_t bytes) {
  return cudaMalloc((void**)pointer, bytes);
}
template <typename Element>
cudaError_t cudaMallocManaged(Element** pointer, size_t bytes, unsigned flags = 1) {
  return cudaMallocManaged((void**)pointer, bytes, flags);
}
template <typename Element>
cudaError_t cudaMallocAsync(Element** pointer, size_t bytes, cudaStream_t) {
  return cudaMalloc(pointer, bytes);
}
// Pinned memory, like managed memory, can be reached from both sides.
template <typename Element>
cudaError_t cudaMallocHost(Element** pointer, size_t bytes, unsigned = 0) {
  return cudaMallocManaged(pointer, bytes);
}
template <typename Element>
cudaError_t cudaHostAlloc(Element** pointer, size_t bytes, unsigned) {
  return cudaMallocManaged(pointer, bytes);
}
inline cudaError_t cudaFreeHost(void* pointer) { return cudaFree(pointer); }
inline cudaError_t cudaFreeAsync(void* pointer, cudaStream_t) { return cudaFree(pointer); }

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t = nullptr) {
  return cudaMemcpy(to, from, bytes, kind);
}
inline cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t = nullptr) {
  return cudaMemset(to, value, bytes);
}

template <typename Symbol>
cudaError_t cudaMemcpyToSymbol(const Symbol& symbol, const void* from, size_t bytes,
                               size_t offset = 0, cudaMemcpyKind = cudaMemcpyHostToDevice) {
  return gpulab::emulator::copy_symbol((char*)&symbol + offset, from, bytes, offset,
                                       sizeof(symbol));
}
template <typename Symbol>
cudaError_t cudaMemcpyFromSymbol(void* to, const Symbol& symbol, size_t bytes, size_t offset = 0,
                                 cudaMemcpyKind = cudaMemcpyDeviceToHost) {
  return gpulab::emulator::copy_symbol(to, (char*)&symbol + offset, bytes, offset, sizeof(symbol));
}
template <typename Symbol>
cudaError_t cudaMemcpyToSymbolAsync(const Symbol& symbol, const void* from, size_t bytes,
                                    size_t offset = 0, cudaMemcpyKind = cudaMemcpyHostToDevice,
                                    cudaStream_t = nullptr) {
  return cudaMemcpyToSymbol(symbol, from, bytes, offset);
}

inline cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  static char any_stream;
  *stream = reinterpret_cast<cudaStream_t>(&any_stream);
  return cudaSuccess;
}
inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return cudaStreamCreate(stream);
}
inline cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamQuery(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned = 0) {
  return cudaSuccess;
}
inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return cudaEventCreate(event, flags);
}
inline cudaError_t cudaEventSynchronize(cudaEvent_t) { return cudaSuccess; }
inline cudaError_t cudaEventQuery(cudaEvent_t) { return cudaSuccess; }

}  // namespace gpulab_cuda
