// The runtime API's calls that take a kernel: its attributes, its occupancy, and launches that
// do without `<<<>>>`.
#pragma once

#include <utility>

#include "../keywords.h"
#include "../services.h"

#include "properties.h"
#include "queues.h"

enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
  cudaFuncAttributePreferredSharedMemoryCarveout = 9
};

enum cudaSharedCarveout {
  cudaSharedmemCarveoutDefault = -1,
  cudaSharedmemCarveoutMaxL1 = 0,
  cudaSharedmemCarveoutMaxShared = 100
};

// What only nvcc could know is 0: registers, and static shared, constant and local memory.
struct cudaFuncAttributes {
  size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
  int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA;
  int maxDynamicSharedSizeBytes, preferredShmemCarveout;
};

constexpr int cudaOccupancyDefault = 0, cudaOccupancyDisableCachingOverride = 1;

struct cudaLaunchAttribute {
  cudaLaunchAttributeID id;
  cudaLaunchAttributeValue val;
};

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
  cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};

namespace gpulab::emulator {

// A GPU keeps this for each kernel; the emulator keeps it for each source.
inline size_t shared_limit = default_shared_limit;

// The runtime packs a launch into this header, then each argument's offset, then the arguments.
struct PackedArguments {
  const void* kernel;
};

// What it takes to call a kernel that is known only by its address.
struct KernelSignature {
  size_t parameter_count;
  const size_t* sizes;
  void (*run_thread)(void* packed_arguments);
  const size_t* shared_limit;
  const Device* device;
};

#pragma GCC visibility push(default)
void register_kernel(const void* kernel, const KernelSignature& signature);
cudaError_t launch_by_address(const void* kernel, const cudaLaunchConfig_t& configuration,
                              void** arguments);
cudaError_t set_kernel_attribute(cudaFuncAttribute attribute, int value, size_t& shared_limit,
                                 const Device& device);
cudaFuncAttributes kernel_attributes(size_t shared_limit, const Device& device);
// By threads and dynamic shared memory. A GPU also counts registers and static shared memory.
int resident_blocks(int threads, size_t shared_bytes, size_t shared_limit, const Device& device);
#pragma GCC visibility pop

template <typename Indices, typename... Parameters>
struct Unpacker;

template <size_t... index, typename... Parameters>
struct Unpacker<std::index_sequence<index...>, Parameters...> {
  static constexpr size_t sizes[] = {sizeof(Parameters)..., 0};

  GPULAB_UNWATCHED static void run_thread(void* packed) {
    const PackedArguments& header = *static_cast<PackedArguments*>(packed);
    [[maybe_unused]] const size_t* offsets = (const size_t*)(&header + 1);
    ((void (*)(Parameters...))header.kernel)(
        *(Parameters*)(static_cast<char*>(packed) + offsets[index])...);
  }
};

// A kernel's address. Making one tells the runtime the kernel's parameters, which a cast to `void*`
// would lose, so rewriter.py turns `(void*)kernel` into `(void*)(KernelAddress)kernel`.
struct KernelAddress {
  void* address;

  KernelAddress(const void* address) : address(const_cast<void*>(address)) {}
  template <typename... Parameters>
  KernelAddress(void (*kernel)(Parameters...)) : address((void*)kernel) {
    using Kernel = Unpacker<std::index_sequence_for<Parameters...>, Parameters...>;
    register_kernel(address, {sizeof...(Parameters), Kernel::sizes, Kernel::run_thread,
                              &shared_limit, &played_device});
  }
  operator void*() const { return address; }
};

template <typename Type>
struct Undeduced {
  using Same = Type;
};

}  // namespace gpulab::emulator

inline namespace gpulab_cuda {

inline cudaError_t cudaFuncSetAttribute(gpulab::emulator::KernelAddress,
                                        cudaFuncAttribute attribute, int value) {
  using namespace gpulab::emulator;
  return set_kernel_attribute(attribute, value, shared_limit, played_device);
}

inline cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes,
                                         gpulab::emulator::KernelAddress) {
  using namespace gpulab::emulator;
  *attributes = kernel_attributes(shared_limit, played_device);
  return cudaSuccess;
}

// These two are hints about speed.
inline cudaError_t cudaFuncSetCacheConfig(gpulab::emulator::KernelAddress, cudaFuncCache) {
  return cudaSuccess;
}
inline cudaError_t cudaFuncSetSharedMemConfig(gpulab::emulator::KernelAddress,
                                              cudaSharedMemConfig) {
  return cudaSuccess;
}

template <typename Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel, int threads,
                                                          size_t shared_bytes) {
  using namespace gpulab::emulator;
  if (threads <= 0) return set_error(cudaErrorInvalidValue, "a block of %d threads", threads);
  *blocks = resident_blocks(threads, shared_bytes, shared_limit, played_device);
  return cudaSuccess;
}

template <typename Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, Kernel kernel,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared_bytes);
}

// Gives the largest block of those that keep the most threads resident.
template <typename Kernel, typename SharedBytes>
cudaError_t cudaOccupancyMaxPotentialBlockSizeVariableSMem(int* grid, int* block, Kernel,
                                                           SharedBytes shared_bytes_of,
                                                           int most_threads = 0) {
  using namespace gpulab::emulator;
  if (most_threads <= 0 || most_threads > 1024) most_threads = 1024;
  int most_resident = *grid = *block = 0;
  for (int threads = most_threads; threads > 0; threads = (threads - 1) / warpSize * warpSize) {
    const int blocks =
        resident_blocks(threads, shared_bytes_of(threads), shared_limit, played_device);
    if (blocks * threads <= most_resident) continue;
    most_resident = blocks * threads;
    *grid = blocks * played_device.multiprocessors;
    *block = threads;
  }
  return cudaSuccess;
}

template <typename Kernel>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int* grid, int* block, Kernel kernel,
                                               size_t shared_bytes = 0, int most_threads = 0) {
  const auto shared_bytes_of = [=](int) { return shared_bytes; };
  return cudaOccupancyMaxPotentialBlockSizeVariableSMem(grid, block, kernel, shared_bytes_of,
                                                        most_threads);
}

template <typename Kernel>
cudaError_t cudaOccupancyMaxPotentialBlockSizeWithFlags(int* grid, int* block, Kernel kernel,
                                                        size_t shared_bytes = 0,
                                                        int most_threads = 0, unsigned = 0) {
  return cudaOccupancyMaxPotentialBlockSize(grid, block, kernel, shared_bytes, most_threads);
}

inline cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* configuration,
                                       gpulab::emulator::KernelAddress kernel, void** arguments) {
  return gpulab::emulator::launch_by_address(kernel, *configuration, arguments);
}

template <typename... Parameters>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* configuration,
                               void (*kernel)(Parameters...),
                               typename gpulab::emulator::Undeduced<Parameters>::Same... values) {
  void* arguments[] = {(void*)&values..., nullptr};
  return cudaLaunchKernelExC(configuration, kernel, arguments);
}

inline cudaError_t cudaLaunchKernel(gpulab::emulator::KernelAddress kernel, dim3 grid, dim3 block,
                                    void** arguments, size_t shared_bytes = 0,
                                    cudaStream_t stream = nullptr) {
  return gpulab::emulator::launch_by_address(kernel, {grid, block, shared_bytes, stream},
                                             arguments);
}

inline cudaError_t cudaLaunchCooperativeKernel(gpulab::emulator::KernelAddress kernel, dim3 grid,
                                               dim3 block, void** arguments,
                                               size_t shared_bytes = 0,
                                               cudaStream_t stream = nullptr) {
  cudaLaunchAttribute attribute = {cudaLaunchAttributeCooperative};
  attribute.val.cooperative = true;
  return gpulab::emulator::launch_by_address(
      kernel, {grid, block, shared_bytes, stream, &attribute, 1}, arguments);
}

}  // namespace gpulab_cuda
