// What the two depthwise kernels share. Each map reads one channel, and a thread owns TILE_HEIGHT x
// TILE_WIDTH pixels of VECTOR neighbouring maps.
//
// With one channel there is no depth for a tensor core, so this is ordinary arithmetic in float.
// The filters stay in registers. A row of inputs is loaded once and multiplied by every filter row,
// each time for another row of outputs. What neighbouring threads share, they find in L1.
#pragma once

#include "convolution.cuh"

struct Tile {
  static constexpr int height = TILE_HEIGHT, width = TILE_WIDTH, vector = VECTOR;
  static constexpr int down = divide_up(OUT_HEIGHT, height), across = divide_up(OUT_WIDTH, width);
  static constexpr int filter_height = (WINDOW_HEIGHT - 1) * DILATION_HEIGHT + 1;
  static constexpr int in_width =
      (width - 1) * STRIDE_WIDTH + (WINDOW_WIDTH - 1) * DILATION_WIDTH + 1;
  static constexpr int taps = WINDOW_HEIGHT * WINDOW_WIDTH, all_maps = GROUPS * MAPS;
  static_assert(vector == 1 || (CHANNELS_LAST && MAPS == 1 && GROUPS % vector == 0),
                "the channels of a vector must be neighbours in x");

  // With channels last, a block takes a slab of the maps, and has SLAB threads for each tile.
  static constexpr int slab_maps = SLAB * vector, slabs = divide_up(all_maps, slab_maps);
  static_assert(THREADS % SLAB == 0, "a block takes whole tiles");
};

// A thread's tile. Neighbouring threads take what lies side by side in memory.
struct Place {
  int64_t image;
  int map, row, column;

  __device__ Place() {
    constexpr int in_plane = Tile::down * Tile::across;
    uint64_t number;
    if constexpr (CHANNELS_LAST) {
      number = uint64_t{blockIdx.x / Tile::slabs} * (THREADS / SLAB) + threadIdx.x / SLAB;
      image = number / in_plane;
      map = blockIdx.x % Tile::slabs * Tile::slab_maps + threadIdx.x % SLAB * Tile::vector;
    } else {
      number = uint64_t{blockIdx.x} * THREADS + threadIdx.x;
      image = number / in_plane / Tile::all_maps;
      map = number / in_plane % Tile::all_maps;
    }
    const unsigned in_image = number % in_plane;
    row = in_image / Tile::across * Tile::height;
    column = in_image % Tile::across * Tile::width;
  }

  // Where its first window begins, which may be in the padding.
  __device__ int top() const { return row * STRIDE_HEIGHT - PAD_TOP; }
  __device__ int left() const { return column * STRIDE_WIDTH - PAD_LEFT; }
  __device__ int64_t first_input() const {
    return image * Input::image + Input::at(map / MAPS, top(), left());
  }
  __device__ int64_t first_output() const {
    return image * Result::image + Result::at(map, row, column);
  }
};

using Floats = Pack<float, Tile::vector>;

// A map that only exists to fill a slab repeats the last one.
__device__ __forceinline__ Element tap_at(const Element* weight, int map, int tap) {
  return weight[min(map, Tile::all_maps - 1) * WEIGHT_MAP_STEP +
                tap / WINDOW_WIDTH * WEIGHT_ROW_STEP + tap % WINDOW_WIDTH * WEIGHT_COLUMN_STEP];
}

// With channels last each lane needs other filters, which lie far apart. So the block reads its
// slab's filters in their own order, and hands them out through shared memory.
__device__ __forceinline__ void load_filters(Floats (&filters)[Tile::taps], const Element* weight,
                                             int map) {
  if constexpr (CHANNELS_LAST) {
    __shared__ Floats staged[Tile::taps][SLAB | 1];  // An odd pitch spreads the stores.
    const int first_map = blockIdx.x % Tile::slabs * Tile::slab_maps;
    constexpr int turns = divide_up(Tile::slab_maps * Tile::taps, THREADS);
    Element taps[turns];  // All loads start before the first is needed.
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      const unsigned i = turn * THREADS + threadIdx.x;
      taps[turn] = tap_at(weight, first_map + i / Tile::taps, i % Tile::taps);
    }
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      const unsigned i = turn * THREADS + threadIdx.x, own = i / Tile::taps;
      if (own < Tile::slab_maps) {
        staged[i % Tile::taps][own / Tile::vector].part[own % Tile::vector] = float(taps[turn]);
      }
    }
    __syncthreads();  // Or a filter could be read before it is there.
#pragma unroll
    for (int tap = 0; tap < Tile::taps; ++tap) filters[tap] = staged[tap][threadIdx.x % SLAB];
  } else {
#pragma unroll
    for (int tap = 0; tap < Tile::taps; ++tap) filters[tap] = {{float(tap_at(weight, map, tap))}};
  }
}

// Most of a tile's columns lie in the image wherever the tile is, and those need no test.
__device__ __forceinline__ bool has_column(int left, int column) {
  constexpr int last_left = (Tile::across - 1) * Tile::width * STRIDE_WIDTH - PAD_LEFT;
  return (column >= PAD_LEFT || left + column >= 0) &&
         (last_left + column < WIDTH || left + column < WIDTH);
}

// Adds one filter row's products with one row of inputs to one row of sums.
__device__ __forceinline__ void add_row(Floats (&sums)[Tile::width], const Floats* filter_row,
                                        const Floats (&inputs)[Tile::in_width]) {
#pragma unroll
  for (int q = 0; q < WINDOW_WIDTH; ++q) {
#pragma unroll
    for (int i = 0; i < Tile::width * Tile::vector; ++i) {
      const int column = i / Tile::vector, part = i % Tile::vector;
      const float input = inputs[column * STRIDE_WIDTH + q * DILATION_WIDTH].part[part];
      sums[column].part[part] += filter_row[q].part[part] * input;
    }
  }
}

// y points at the first output of the row.
__device__ __forceinline__ void write_row(Element* y, const Floats (&sums)[Tile::width],
                                          int columns_left) {
#pragma unroll
  for (int column = 0; column < Tile::width; ++column) {
    Pack<Element, Tile::vector> outputs;
#pragma unroll
    for (int i = 0; i < Tile::vector; ++i) outputs.part[i] = Element(sums[column].part[i]);
    if (OUT_WIDTH % Tile::width == 0 || column < columns_left) {
      write_pack(y + column * Result::column, outputs);
    }
  }
}

__device__ __forceinline__ Floats biases_of(const Element* bias, int map) {
  Floats biases;
#pragma unroll
  for (int i = 0; i < Tile::vector; ++i) biases.part[i] = bias ? float(bias[map + i]) : 0.0f;
  return biases;
}

// One cell of x for each of a thread's maps, as mere bits.
using Cell = Bits<Tile::vector * sizeof(Element)>;

__device__ __forceinline__ Cell load_cell(const Element* address, bool exists) {
  Cell cell = {};
  if (exists) cell = *reinterpret_cast<const Cell*>(address);
  return cell;
}

__device__ __forceinline__ Floats to_floats(Cell cell) {
  const auto elements = bit_cast<Pack<Element, Tile::vector>>(cell);
  Floats floats;
#pragma unroll
  for (int i = 0; i < Tile::vector; ++i) floats.part[i] = float(elements.part[i]);
  return floats;
}
