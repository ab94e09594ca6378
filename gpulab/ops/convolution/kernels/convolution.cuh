// The tensors of a convolution. CHANNELS and MAPS are those of one of the GROUPS.
//
// The convolution makes OUT_HEIGHT x OUT_WIDTH pixels. With FUSED they go through ReLU and max
// pooling, and y has RESULT_HEIGHT x RESULT_WIDTH; without, the pool is 1x1 and the two are equal.
#pragma once

#include "tensor_core.cuh"

template <int Channels, int Height, int Width>
struct Layout {
  static constexpr int64_t image = int64_t{Channels} * Height * Width;
  using Offset = std::conditional_t<(image < INT32_MAX / 2), int, int64_t>;
  static constexpr Offset channel = CHANNELS_LAST ? 1 : int64_t{Height} * Width;
  static constexpr Offset column = CHANNELS_LAST ? Channels : 1, row = column * Width;

  __device__ static Offset at(int c, int r, int q) { return c * channel + r * row + q * column; }
};
using Input = Layout<GROUPS * CHANNELS, HEIGHT, WIDTH>;
using Result = Layout<GROUPS * MAPS, RESULT_HEIGHT, RESULT_WIDTH>;

// Zero for a map or a channel that only exists to fill a tile.
__device__ __forceinline__ Operand weight_at(const Element* weight, int group, int map, int channel,
                                             int p, int q) {
  if (map >= MAPS || channel >= CHANNELS) return Operand(0.0f);
  return to_operand(
      weight[int64_t{group * MAPS + map} * WEIGHT_MAP_STEP + channel * WEIGHT_CHANNEL_STEP +
             p * WEIGHT_ROW_STEP + q * WEIGHT_COLUMN_STEP]);
}

__device__ __forceinline__ float bias_at(const Element* bias, int group, int map) {
  return bias && map < MAPS ? float(bias[group * MAPS + map]) : 0.0f;
}

__device__ __forceinline__ bool in_image(int row, int column) {
  return unsigned(row) < HEIGHT && unsigned(column) < WIDTH;
}
