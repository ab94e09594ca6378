// What the runtime does for tensor cores.
#pragma once

#include "number_services.h"
#include "vector_types.h"

#pragma GCC visibility push(default)

namespace gpulab::emulator {

// The type of a matrix's elements, by PTX's name for it.
enum class Element { f16, bf16, tf32, f32, f64, s8, u8, s32 };

// One lane's share of a WMMA matrix.
struct Fragment {
  void* elements;
  int count;
  Element element;
  int rows, columns;
};
struct MatrixInMemory {
  const void* address;
  unsigned leading_dimension;
  bool row_major;
};
void load_fragment(const Fragment& fragment, const MatrixInMemory& matrix);
void store_fragment(const Fragment& fragment, const MatrixInMemory& matrix);
// `architecture` is as __CUDA_ARCH__, and decides how sums are rounded.
void multiply_fragments(int architecture, const Fragment& d, const Fragment& a, const Fragment& b,
                        const Fragment& c, bool saturates);

// The twin of PTX's mma.sync, on any played GPU: m16n8k16 for half, and m16n8k8 for TF32
// (Format::single).
void multiply_registers(Format format, float* sum, uint4 a, uint2 b);

}  // namespace gpulab::emulator

#pragma GCC visibility pop
