// What a compiled kernel asks of the emulator's runtime (../../src). The runtime is optimised and
// not instrumented, so anything slow or indivisible belongs behind this interface.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "vector_types.h"

// The compiler does not instrument reads of constants, and no thread sees its own index change.
#ifndef GPULAB_BUILT_IN
#define GPULAB_BUILT_IN const
#endif

struct CUstream_st;

#pragma GCC visibility push(default)

inline namespace gpulab_cuda {
extern GPULAB_BUILT_IN uint3 threadIdx, blockIdx;
extern GPULAB_BUILT_IN dim3 blockDim, gridDim;
constexpr int warpSize = 32;
}  // namespace gpulab_cuda

namespace gpulab::emulator {

struct Launch {
  dim3 grid, block;
  size_t shared_bytes;
  size_t shared_limit;
  void (*run_thread)(void* parameters);
  void* parameters;
  size_t parameter_bytes;
  CUstream_st* stream = nullptr;
  bool is_cooperative = false;  // Its blocks may wait for one another.
};
void run_grid(const Launch& launch);

// Each is called once for a declaration. The address serves every block, one after another.
void* allocate_shared(const char* name, size_t bytes, size_t element_bytes, size_t row_length);
void* dynamic_shared();
void ignore_last_branch();  // Only the first thread makes those calls, but that is no divergence.

void forget_library(const void* inside);  // It is being unloaded.

// These let findings use the source's own names.
void name_dynamic_shared(const char* name, size_t element_bytes);
enum class VariableKind { device, constant, managed };
void name_variable(const char* name, const void* address, size_t bytes, size_t element_bytes,
                   VariableKind kind);

// The rewriter puts these after variables. An access to one is an overrun of its neighbour.
struct Padding {
  char bytes[1024];
};
void name_padding(const Padding* padding);

// These take a kernel's argument, and spoil its pointers to what only host code may use.
void screen_pointer(void* argument);
void screen_members(void* argument, size_t bytes);

// Waits for the block and returns how many of its threads passed a true predicate.
int block_barrier(int line, bool predicate);
void warp_barrier(unsigned mask);
void grid_barrier(int line);  // Waits for every block of a cooperative launch.
void fence(bool whole_device);

// cp.async. It moves 4, 8 or 16 bytes: `source_bytes` from global memory, and then zeros.
void copy_async(void* shared, const void* global, size_t bytes, size_t source_bytes);
void commit_copies();  // Makes a group of this thread's copies since the last call, if any or none.
void wait_for_copies(int groups_left_pending);  // For all of its groups but the latest few.

enum class Shuffle { index, up, down, butterfly };
uint64_t shuffle(unsigned mask, uint64_t bits, Shuffle mode, int operand, int width);
unsigned ballot(unsigned mask, bool predicate);
unsigned match(unsigned mask, uint64_t bits);
unsigned active_lanes(int line);

// Runs `update` on a copy of the value, with no other thread in between, and stores the result.
enum class Atomic { arithmetic, exchange, compare_and_swap };
void atomic_update(void* address, size_t bytes, Atomic kind,
                   void (*update)(void* value, void* context), void* context);

void* checked_move(void* to, const void* from, size_t bytes);
void* checked_fill(void* to, int value, size_t bytes);
// In a kernel these use the device's heap, and on the host they are the ordinary ones.
void* checked_malloc(size_t bytes);
void* checked_new(size_t bytes);
void checked_free(void* address);
void checked_delete(void* address);

enum class Format { half, bfloat16, single };
uint16_t round_to_16_bits(Format format, double value);
float widen_16_bits(Format format, uint16_t bits);

// One lane's share of a WMMA matrix.
struct Fragment {
  void* elements;
  int count;
  Format format;
  int rows, columns;
};
struct MatrixInMemory {
  const void* address;
  unsigned leading_dimension;
  bool row_major;
};
void load_fragment(const Fragment& fragment, const MatrixInMemory& matrix);
void store_fragment(const Fragment& fragment, const MatrixInMemory& matrix);
void multiply_fragments(const Fragment& d, const Fragment& a, const Fragment& b, const Fragment& c);

// The twin of PTX's mma.sync: m16n8k16 for half, and m16n8k8 for TF32 (Format::single).
void multiply_registers(Format format, float* sum, uint4 a, uint2 b);

// Abandons the call. Python raises KernelError with this kind and message.
[[noreturn]] void fault(const char* kind, const char* format, ...)
    __attribute__((format(printf, 2, 3)));

}  // namespace gpulab::emulator

#pragma GCC visibility pop
