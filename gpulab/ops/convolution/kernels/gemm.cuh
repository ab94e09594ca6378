// A convolution as a matrix product whose left matrix is never written out: an implicit GEMM.
//
//   y[pixel, map] = sum over (p, q, channel) of x[pixel moved by (p, q), channel]
//                                               * weight[map, p, q, channel]
//
// With channels last, the depth of the product is contiguous in x and in the weights. Only a tile's
// sizes are macros here. The layer's sizes are arguments, so one build serves many layers.
#pragma once

#include "../../kernels/common.cuh"

// How the window moves along the rows or the columns.
struct Axis {
  int size, window, stride, dilation, before, after, out_size;
};

// Channels and maps are those of one of the groups.
struct Layer {
  int images, groups, channels, maps;
  Axis rows, columns;

  __host__ __device__ int pixels() const { return images * rows.out_size * columns.out_size; }
  __host__ __device__ int taps() const { return rows.window * columns.window; }
  __host__ __device__ int map_tiles() const { return divide_up(maps, TILE_MAPS); }
  __host__ __device__ int tiles() const {
    return divide_up(pixels(), TILE_PIXELS) * groups * map_tiles();
  }
};

// Where a tile of y starts. Neighbouring tiles share their pixels, so x is read from DRAM once.
struct Corner {
  int pixel, group, map;

  __device__ Corner(const Layer& layer, unsigned tile)
      : pixel(tile / layer.map_tiles() / layer.groups * TILE_PIXELS),
        group(tile / layer.map_tiles() % layer.groups),
        map(tile % layer.map_tiles() * TILE_MAPS) {}
};

// Where the window of a pixel of y starts in x. That may be in the padding.
struct Window {
  int image, top, left;

  __device__ static Window of(const Layer& layer, unsigned pixel) {
    const unsigned line = pixel / layer.columns.out_size;
    const int row = line % layer.rows.out_size, column = pixel % layer.columns.out_size;
    return {int(line / layer.rows.out_size), row * layer.rows.stride - layer.rows.before,
            column * layer.columns.stride - layer.columns.before};
  }
};

// The offset of a byte in a shared tile. The pieces of 16 bytes change places from row to row, so
// that a column of 8 pieces lies in all the banks. Hopper's copy engine has the same patterns.
template <int RowBytes>
__device__ __forceinline__ unsigned swizzled(unsigned row, unsigned byte) {
  static_assert(RowBytes == 32 || RowBytes == 64 || RowBytes == 128, "no swizzle has such rows");
  return row * RowBytes + (byte ^ (row * RowBytes / 128 % (RowBytes / 16) * 16));
}

__device__ __forceinline__ unsigned shared_address(const void* pointer) {
  return unsigned(__cvta_generic_to_shared(pointer));
}

// Zero if there is no bias, and for a map that only exists to fill a tile.
__device__ __forceinline__ float bias_at(const Element* bias, const Layer& layer, int group,
                                         int map) {
  return bias && map < layer.maps ? float(bias[group * layer.maps + map]) : 0.0f;
}

// Each strategy defines this.
static void launch_product(const Element* x, const Element* weight, const Element* bias, Element* y,
                           const Layer& layer, unsigned blocks, cudaStream_t stream);

void launch(const Element* x, const Element* weight, const Element* bias, Element* y, int groups,
            int channels, int maps, int height, int window_height, int stride_height,
            int dilation_height, int pad_top, int pad_bottom, int out_height, int width,
            int window_width, int stride_width, int dilation_width, int pad_left, int pad_right,
            int out_width, int images, unsigned blocks, cudaStream_t stream) {
  const Axis rows = {height,  window_height, stride_height, dilation_height,
                     pad_top, pad_bottom,    out_height};
  const Axis columns = {width,    window_width, stride_width, dilation_width,
                        pad_left, pad_right,    out_width};
  launch_product(x, weight, bias, y, {images, groups, channels, maps, rows, columns}, blocks,
                 stream);
}
