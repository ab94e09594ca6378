// What the runtime API tells of the played GPU, and the device's settings.
#include <stdio.h>
#include <string.h>

#include <iterator>

#include "internal.h"

namespace gpulab::emulator::device_settings {

constexpr int version = 13000;
constexpr size_t megabyte = 1 << 20;

// These are kept for the calls that read them back. Only the heap's size has an effect.
struct Settings {
  size_t limits[7] = {1024, megabyte, 8 * megabyte, 2, 2048, 64, 0};  // By cudaLimit.
  unsigned flags = 0;
  cudaFuncCache cache = cudaFuncCachePreferNone;
} settings;

cudaError_t check_limit(cudaLimit limit) {
  if (size_t(limit) < std::size(settings.limits)) return cudaSuccess;
  return set_error(cudaErrorUnsupportedLimit, "%d is no cudaLimit", int(limit));
}

cudaError_t refuse_peer(int peer) {
  return set_error(cudaErrorInvalidDevice, "the emulator has one device, so %d is no peer", peer);
}

}  // namespace gpulab::emulator::device_settings

inline namespace gpulab_cuda {
using namespace gpulab::emulator;

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = device_settings::version;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp*) { return cudaGetDevice(device); }

cudaError_t cudaSetDevice(int device) {
  if (device == 0) return cudaSuccess;
  return set_error(cudaErrorInvalidDevice, "the emulator is device 0; there is no device %d",
                   device);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device, const Device& played) {
  if (const cudaError_t error = cudaSetDevice(device)) return error;
  cudaDeviceProp& filled = *properties = {};
  snprintf(filled.name, sizeof(filled.name), "%s", played.name);
  filled.major = played.architecture / 100;
  filled.minor = played.architecture / 10 % 10;
  filled.multiProcessorCount = played.multiprocessors;
  filled.maxThreadsPerMultiProcessor = played.threads_per_multiprocessor;
  filled.maxBlocksPerMultiProcessor = played.blocks_per_multiprocessor;
  filled.totalGlobalMem = played.memory_bytes;
  filled.sharedMemPerBlockOptin = played.shared_per_block;
  filled.sharedMemPerMultiprocessor = played.shared_per_multiprocessor;
  filled.reservedSharedMemPerBlock = played.shared_per_multiprocessor - played.shared_per_block;
  filled.memoryBusWidth = played.memory_bus_bits;
  filled.l2CacheSize = played.l2_bytes;
  filled.clockRate = played.clock_khz;
  filled.memoryClockRate = played.memory_clock_khz;
  if (filled.major >= 8) {
    filled.persistingL2CacheMaxSize = played.l2_bytes / 8 * 5;
    filled.accessPolicyMaxWindowSize = 128 * device_settings::megabyte;
  }
  const bool is_geforce = strstr(played.name, "GeForce");
  filled.ECCEnabled = played.is_real && !is_geforce;
  filled.asyncEngineCount = is_geforce ? 2 : 3;
  const bool has_fast_doubles = filled.minor == 0 && filled.major <= 10;
  filled.singleToDoublePrecisionPerfRatio = has_fast_doubles ? 2 : filled.major == 7 ? 32 : 64;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device,
                                   const Device& played) {
  cudaDeviceProp properties;
  if (const cudaError_t error = cudaGetDeviceProperties(&properties, device, played)) return error;
  switch (attribute) {
#define GPULAB_CASE(name, number, field) \
  case number:                           \
    *value = properties.field;           \
    return cudaSuccess;
    GPULAB_DEVICE_ATTRIBUTES(GPULAB_CASE)
#undef GPULAB_CASE
  }
  return set_error(cudaErrorInvalidValue, "the emulator has no attribute %d", int(attribute));
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int capacity, int device) {
  if (capacity > 0) snprintf(text, capacity, "0000:00:00.0");
  return cudaSetDevice(device);
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  device_settings::settings.flags = flags;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  *flags = device_settings::settings.flags | cudaDeviceMapHost;
  return cudaSuccess;
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  if (const cudaError_t error = device_settings::check_limit(limit)) return error;
  device_settings::settings.limits[limit] = value;
  if (limit == cudaLimitMallocHeapSize) gpulab::emulator::limits.heap_bytes = value;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  if (const cudaError_t error = device_settings::check_limit(limit)) return error;
  *value = device_settings::settings.limits[limit];
  return cudaSuccess;
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache preference) {
  device_settings::settings.cache = preference;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache* preference) {
  *preference = device_settings::settings.cache;
  return cudaSuccess;
}

// Banks have been four bytes wide, whatever is asked for, on every GPU since Kepler.
cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig) { return cudaSuccess; }

cudaError_t cudaDeviceGetSharedMemConfig(cudaSharedMemConfig* banks) {
  *banks = cudaSharedMemBankSizeFourByte;
  return cudaSuccess;
}

cudaError_t cudaCtxResetPersistingL2Cache() { return cudaSuccess; }

cudaError_t cudaDeviceReset() {
  device_settings::settings = {};
  return cudaDeviceSynchronize();
}

cudaError_t cudaDeviceCanAccessPeer(int* can_access, int device, int peer) {
  *can_access = false;
  return cudaSetDevice(device ? device : peer);
}

cudaError_t cudaDeviceGetP2PAttribute(int*, cudaDeviceP2PAttr, int, int peer) {
  return device_settings::refuse_peer(peer);
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned) {
  return device_settings::refuse_peer(peer);
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) { return device_settings::refuse_peer(peer); }

}  // namespace gpulab_cuda
