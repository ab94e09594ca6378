// Copies of every shape, for the calls that are made of them.
#pragma once

#include "buffers.h"

namespace gpulab::emulator::copies {

// One end of a copy: rows that lie `pitch` bytes apart, in slices that lie `slice_pitch` apart.
struct Rows {
  const void* begin;
  size_t pitch = 0, slice_pitch = 0;
  bool is_symbol = false;
};

// The call that asks for a copy.
struct Call {
  const char* name;
  cudaStream_t stream = nullptr;
  bool is_async = false;
};

cudaMemoryType memory_type_of(const void* pointer);
cudaError_t copy(const Call& call, Rows to, Rows from, cudaExtent extent, cudaMemcpyKind kind);
// Repeats the low `element_bytes` of the value.
cudaError_t fill(const Call& call, Rows to, unsigned value, cudaExtent extent,
                 size_t element_bytes = 1);

// arrays.cpp
size_t element_bytes_of(cudaArray_const_t array);  // 1 if there is no array.
// Checks that the box lies in the array. Its x and its width count bytes.
cudaError_t rows_of_array(Rows& rows, cudaArray_const_t array, cudaPos corner, cudaExtent extent);

}  // namespace gpulab::emulator::copies
