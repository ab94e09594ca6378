// What every operator's kernel uses. Names in capitals are constants of the problem: the planners
// in Python pass them as macros, so that only the batch size is left for run time.
#pragma once

#include <cuda_fp16.h>
#include <stdint.h>
#if BFLOAT16
#include <cuda_bf16.h>
#endif

#include <type_traits>

using Element = ELEMENT;

// Several values that one instruction moves.
template <typename T, int Count>
struct alignas(sizeof(T) * Count) Pack {
  T part[Count];
};

// nvcc may split a struct's access into its parts. It keeps those of its own vector types whole.
template <int Bytes>
using Bits = std::conditional_t<
    Bytes == 16, uint4,
    std::conditional_t<Bytes == 8, uint2, std::conditional_t<Bytes == 4, uint32_t, uint16_t>>>;

template <typename To, typename From>
__device__ __forceinline__ To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From), "the two types must have one size");
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof(to));
  return to;
}

// Gives zeros for what does not exist.
template <int Count, typename T>
__device__ __forceinline__ Pack<T, Count> load_pack(const T* address, bool exists = true) {
  using Whole = Bits<sizeof(T) * Count>;
  Whole whole = {};
  if (exists) whole = *reinterpret_cast<const Whole*>(address);
  return bit_cast<Pack<T, Count>>(whole);
}

template <int Count, typename T>
__device__ __forceinline__ void store_pack(T* address, const Pack<T, Count>& pack) {
  using Whole = Bits<sizeof(T) * Count>;
  const Whole whole = bit_cast<Whole>(pack);
  *reinterpret_cast<Whole*>(address) = whole;
}

// For global memory, where nvcc 13 splits even a uint4 that it has assembled from parts.
template <int Count, typename T>
__device__ __forceinline__ void write_pack(T* address, const Pack<T, Count>& pack) {
#ifndef GPULAB_EMULATOR
  if constexpr (Count > 1 && sizeof(pack) == 16) {
    const uint4 bits = bit_cast<uint4>(pack);
    asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(bits.x),
                 "r"(bits.y), "r"(bits.z), "r"(bits.w));
    return;
  } else if constexpr (Count > 1 && sizeof(pack) == 8) {
    const uint2 bits = bit_cast<uint2>(pack);
    asm volatile("st.global.v2.b32 [%0], {%1, %2};" ::"l"(address), "r"(bits.x), "r"(bits.y));
    return;
  }
#endif
  store_pack(address, pack);
}

__host__ __device__ constexpr int divide_up(int count, int size) {
  return (count + size - 1) / size;
}

__host__ __device__ constexpr int least(int a, int b) { return a < b ? a : b; }

// A maximum in which NaN wins, as in PyTorch.
__device__ __forceinline__ double larger(double a, double b) { return a > b || a != a ? a : b; }
__device__ __forceinline__ float larger(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a > b || a != a ? a : b;
#endif
}

// From Hopper on, a kernel is launched while the one before it drains, which hides a microsecond or
// so. Each kernel must therefore call this before it touches global memory.
__device__ __forceinline__ void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

template <auto kernel>
void allow_shared_memory(int bytes) {
  if (bytes <= 48 * 1024) return;
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
}

template <auto kernel, typename... Arguments>
void launch_kernel(dim3 grid, int shared_bytes, cudaStream_t stream, Arguments... arguments) {
  allow_shared_memory<kernel>(shared_bytes);
#if ARCHITECTURE >= 90 && !defined(GPULAB_EMULATOR)
  cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t configuration = {grid, THREADS, size_t(shared_bytes), stream, &early, 1};
  cudaLaunchKernelEx(&configuration, kernel, arguments...);
#else
  kernel<<<grid, THREADS, shared_bytes, stream>>>(arguments...);
#endif
}
