// What all pooling kernels share: the geometry, and how a tile of windows is reduced in registers.
//
// Both layouts are [planes][HEIGHT][WIDTH][INNER]. In NCHW each channel is a plane and INNER is 1;
// channels last, each image is a plane and INNER counts its channels.
#pragma once

#include "../../kernels/common.cuh"

using Real = std::conditional_t<std::is_same_v<Element, double>, double, float>;

constexpr int64_t kPlane = int64_t{HEIGHT} * WIDTH * INNER;
constexpr int64_t kOutPlane = int64_t{OUT_HEIGHT} * OUT_WIDTH * INNER;
// Within one plane. 32 bits are much cheaper, and nearly always enough.
using Offset = std::conditional_t<(kPlane + kOutPlane < INT32_MAX), int, int64_t>;

// One direction of the image, cut into tiles of `Tile` outputs.
template <int Size, int OutSize, int Window, int Stride, int Dilation, int Before, int After,
          int Tile>
struct Axis {
  static constexpr int size = Size, out_size = OutSize, tile = Tile;
  static constexpr int window = Window, stride = Stride, dilation = Dilation, before = Before;
  static constexpr int span = (Window - 1) * Dilation + 1;
  static constexpr int tiles = divide_up(OutSize, Tile);
  static constexpr int reach = (Tile - 1) * Stride + span;  // The inputs under one tile.

  __device__ static int start(int tile) { return (tiles == 1 ? 0 : tile * Tile * Stride) - Before; }

  // Once loops are unrolled `i` is a constant, so only cells that can leave the image are tested.
  __device__ static bool may_be_before(int i) { return i < Before; }
  __device__ static bool may_be_after(int i) {
    return (tiles - 1) * Tile * Stride - Before + i >= Size;
  }
  __device__ static bool inside(int start, int i) {
    return (!may_be_before(i) || start + i >= 0) && (!may_be_after(i) || start + i < Size);
  }
  __device__ static int nearest(int start, int i) {
    const int position = may_be_before(i) ? max(start + i, 0) : start + i;
    return may_be_after(i) ? min(position, Size - 1) : position;
  }

  // What an average divides by. Padding may count; what ceil_mode adds beyond it never does.
  __device__ static int counted(int output) {
    const int first = output * Stride - Before;
    if (!COUNT_PADDING) return min(first + Window, Size) - max(first, 0);
    constexpr bool overhangs = (OutSize - 1) * Stride - Before + Window > Size + After;
    return overhangs ? min(Window, Size + After - first) : Window;
  }
};

using Rows = Axis<HEIGHT, OUT_HEIGHT, WINDOW_HEIGHT, STRIDE_HEIGHT, DILATION_HEIGHT, PAD_TOP,
                  PAD_BOTTOM, TILE_HEIGHT>;
using Columns = Axis<WIDTH, OUT_WIDTH, WINDOW_WIDTH, STRIDE_WIDTH, DILATION_WIDTH, PAD_LEFT,
                     PAD_RIGHT, TILE_WIDTH>;

__device__ __forceinline__ Real neutral() { return AVERAGE ? 0 : -INFINITY; }
__device__ __forceinline__ Real combine(Real a, Real b) { return AVERAGE ? a + b : larger(a, b); }

__device__ __forceinline__ Real finish(Real reduced, int out_row, int out_column) {
  if (!AVERAGE) return reduced;
  const Real divisor =
      DIVISOR ? DIVISOR : Real(Rows::counted(out_row)) * Columns::counted(out_column);
  return reduced * (1 / divisor);
}

// Two 16-bit maxima take one instruction, and need no conversion.
#if BFLOAT16
using Pair = nv_bfloat162;
#else
using Pair = half2;
#endif
__device__ __forceinline__ Pair combine(Pair a, Pair b) { return __hmax2_nan(a, b); }
__device__ __forceinline__ Pair finish(Pair reduced, int, int) { return reduced; }

template <typename Value>
__device__ __forceinline__ Value or_neutral(bool counts, Value value) {
  if constexpr (std::is_same_v<Value, Pair>) {
    return counts ? value : Pair(-INFINITY, -INFINITY);
  } else {
    return counts ? value : neutral();
  }
}

// Reduces each of a tile's windows along one direction.
template <typename Along, typename Value>
__device__ __forceinline__ void slide(const Value (&cells)[Along::reach],
                                      Value (&out)[Along::tile]) {
  constexpr int window = Along::window, reach = Along::reach;
  if constexpr (Along::stride == 1 && Along::dilation == 1 && window >= 3) {
    // The method of van Herk, Gil and Werman: cut the line into pieces one window long. A window is
    // the end of one piece and the start of the next, so it costs three steps whatever its size.
    Value to_end[reach], from_start[reach];
#pragma unroll
    for (int i = 0; i < reach; ++i) {
      from_start[i] = i % window == 0 ? cells[i] : combine(from_start[i - 1], cells[i]);
      const int j = reach - 1 - i;
      to_end[j] = i == 0 || (j + 1) % window == 0 ? cells[j] : combine(cells[j], to_end[j + 1]);
    }
#pragma unroll
    for (int i = 0; i < Along::tile; ++i) {
      out[i] = i % window == 0 ? to_end[i] : combine(to_end[i], from_start[i + window - 1]);
    }
  } else {
#pragma unroll
    for (int i = 0; i < Along::tile; ++i) {
      out[i] = cells[i * Along::stride];
#pragma unroll
      for (int step = 1; step < window; ++step) {
        out[i] = combine(out[i], cells[i * Along::stride + step * Along::dilation]);
      }
    }
  }
}

// Pools one tile for some neighbouring channels: each input row across, and then those down.
// x and y point at row 0, column 0 of the first channel, in global or in shared memory.
template <int Channels>
__device__ __forceinline__ void pool_tile(const Element* __restrict__ x, Element* __restrict__ y,
                                          int tile_row, int tile_column) {
  constexpr bool in_pairs = !AVERAGE && sizeof(Element) == 2 && Channels % 2 == 0;
  using Stored = std::conditional_t<in_pairs, Pair, Element>;
  using Value = std::conditional_t<in_pairs, Pair, Real>;
  constexpr int lanes = in_pairs ? Channels / 2 : Channels;
  // Loads never branch: a cell outside the image reads the nearest one inside. That cell is in the
  // window anyway unless the window has gaps, and a second copy cannot change a maximum.
  constexpr bool copies_are_harmless = !AVERAGE && DILATION_HEIGHT == 1 && DILATION_WIDTH == 1;
  const int top = Rows::start(tile_row), left = Columns::start(tile_column);

  Value across[TILE_WIDTH][lanes][Rows::reach];
#pragma unroll
  for (int i = 0; i < Rows::reach; ++i) {
    const Element* row = x + Offset(Rows::nearest(top, i)) * WIDTH * INNER;
    Value cells[lanes][Columns::reach];
#pragma unroll
    for (int j = 0; j < Columns::reach; ++j) {
      const auto pack = load_pack<lanes>(
          reinterpret_cast<const Stored*>(row + Offset(Columns::nearest(left, j)) * INNER));
      const bool counts = copies_are_harmless || Columns::inside(left, j);
#pragma unroll
      for (int lane = 0; lane < lanes; ++lane) {
        cells[lane][j] = or_neutral(counts, Value(pack.part[lane]));
      }
    }
    const bool counts = copies_are_harmless || Rows::inside(top, i);
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) {
      Value reduced[TILE_WIDTH];
      slide<Columns>(cells[lane], reduced);
#pragma unroll
      for (int j = 0; j < TILE_WIDTH; ++j) across[j][lane][i] = or_neutral(counts, reduced[j]);
    }
  }

#pragma unroll
  for (int j = 0; j < TILE_WIDTH; ++j) {
    Value down[lanes][TILE_HEIGHT];
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) slide<Rows>(across[j][lane], down[lane]);
    const int out_column = tile_column * TILE_WIDTH + j;
#pragma unroll
    for (int i = 0; i < TILE_HEIGHT; ++i) {
      const int out_row = tile_row * TILE_HEIGHT + i;
      Pack<Stored, lanes> result;
#pragma unroll
      for (int lane = 0; lane < lanes; ++lane) {
        result.part[lane] = Stored(finish(down[lane][i], out_row, out_column));
      }
      if ((OUT_HEIGHT % TILE_HEIGHT == 0 || out_row < OUT_HEIGHT) &&
          (OUT_WIDTH % TILE_WIDTH == 0 || out_column < OUT_WIDTH)) {
        write_pack(
            reinterpret_cast<Stored*>(y + (Offset(out_row) * OUT_WIDTH + out_column) * INNER),
            result);
      }
    }
  }
}

// A place in an array of [planes][Height][Width][Depth], from its number.
template <int Height, int Width, int Depth>
struct Place {
  int64_t plane;
  int row, column, depth;

  __device__ explicit Place(uint64_t number) {
    constexpr uint64_t per_plane = uint64_t{Height} * Width * Depth;
    plane = number / per_plane;
    const std::make_unsigned_t<Offset> rest = number - plane * per_plane;
    depth = rest % Depth;
    column = rest / Depth % Width;
    row = rest / Depth / Width;
  }
};

__device__ __forceinline__ uint64_t thread_number() {
  return uint64_t{blockIdx.x} * THREADS + threadIdx.x;
}
