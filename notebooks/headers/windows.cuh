// A convolution's input as the copy engine can see it: a matrix with a row for each window.
#pragma once

#include "copy_engine.cuh"

// Square filters on images that are channels last.
struct Layer {
  int batch, channels, height, width, maps, window, stride, padding;

  __host__ __device__ int out_height() const {
    return (height + 2 * padding - window) / stride + 1;
  }
  __host__ __device__ int out_width() const { return (width + 2 * padding - window) / stride + 1; }
  __host__ __device__ int pixels() const { return batch * out_height() * out_width(); }
};

// Where the window of an output pixel begins. That may be in the padding.
struct Window {
  int image, top, left;

  __device__ Window(const Layer& layer, int pixel)
      : image(pixel / layer.out_width() / layer.out_height()),
        top(pixel / layer.out_width() % layer.out_height() * layer.stride - layer.padding),
        left(pixel % layer.out_width() * layer.stride - layer.padding) {}
};

// Starts to fill a panel with 64 channels of the tap (p, q), for `first` and the windows after it.
// The engine goes on from row to row and from image to image, and gives zeros for the padding.
template <int Rows>
__device__ void start_load(Panel<Rows>& panel, const CUtensorMap& windows, Window first, uint16_t p,
                           uint16_t q, int channel, Barrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8};" ::"r"(shared_address(&panel)),
      "l"(&windows), "r"(channel), "r"(first.left), "r"(first.top), "r"(first.image),
      "r"(shared_address(&barrier)), "h"(q), "h"(p)
      : "memory");
}

inline CUtensorMap map_of_windows(const half* x, const Layer& layer, int panel_rows) {
  static const auto encode =
      from_driver<decltype(cuTensorMapEncodeIm2col)>("cuTensorMapEncodeIm2col");
  require_aligned_rows<half>({x}, {layer.channels});
  const cuuint64_t sizes[] = {cuuint64_t(layer.channels), cuuint64_t(layer.width),
                              cuuint64_t(layer.height), cuuint64_t(layer.batch)};
  const cuuint64_t pixel_bytes = layer.channels * sizeof(half);
  const cuuint64_t pitches[] = {pixel_bytes, pixel_bytes * layer.width,
                                pixel_bytes * layer.width * layer.height};
  // Where a window may begin, counted from the image's first pixel and from its last.
  const int before = -layer.padding, after = layer.padding - (layer.window - 1);
  const int first[] = {before, before}, last[] = {after, after};
  const cuuint32_t steps[] = {1, cuuint32_t(layer.stride), cuuint32_t(layer.stride), 1};
  CUtensorMap map;
  const CUresult result =
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 4, const_cast<half*>(x), sizes, pitches, first,
             last, 64, panel_rows, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (result != CUDA_SUCCESS) throw std::invalid_argument("the driver refuses such windows");
  return map;
}
