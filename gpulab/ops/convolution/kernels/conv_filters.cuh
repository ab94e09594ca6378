// How the filters of conv_rolling.cu become A operands, and where they are kept.
#pragma once

#include "conv_tile.cuh"

constexpr int kColumnWarps = THREADS / 32 / MAP_WARPS;

// What a row of A makes. A lane's two rows get neighbouring numbers, and so neighbouring outputs.
struct Product {
  int map, phase;

  __device__ static Product of_lane(int half) {
    const int number =
        threadIdx.x / warpSize % MAP_WARPS * 16 + threadIdx.x % warpSize / 4 * 2 + half;
    if (CHANNELS_LAST) return {number % kBlockMaps, number / kBlockMaps};
    return {number / PHASES, number % PHASES};
  }
};

// This lane's share of A, for filter row p and one step along the depth.
__device__ __forceinline__ uint4 gather_filters(const Element* weight, int group, int first_map,
                                                int p, int step) {
  Operands rows[2];
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const Product product = Product::of_lane(half);
#pragma unroll
    for (int i = 0; i < kLaneDepth; ++i) {
      const int depth = step * kDepth + threadIdx.x % 4 * kLaneDepth + i;
      const int shift = depth / PADDED_CHANNELS - product.phase * STRIDE_WIDTH;
      const int q = shift / DILATION_WIDTH;
      const bool is_tap = shift >= 0 && shift % DILATION_WIDTH == 0 && q < WINDOW_WIDTH;
      rows[half].part[i] =
          is_tap ? weight_at(weight, group, first_map + product.map, depth % PADDED_CHANNELS, p, q)
                 : Operand(0.0f);
    }
  }
  return a_operand(rows[0], rows[1]);
}

// Filters too large for registers wait in shared memory, at the price of a load for each product.
struct Filters {
  static constexpr int count = WINDOW_HEIGHT * STEPS, lanes = MAP_WARPS * 32;
  // Gathering is slow, so warps that need the same filters share it, if the outputs leave room.
  static constexpr bool through_shared =
      !FILTERS_IN_REGISTERS || (kColumnWarps > 1 && count * lanes * sizeof(uint4) <= OUTPUT_BYTES);

  uint4 in_registers[FILTERS_IN_REGISTERS ? count : 1];
  uint4* in_shared;

  __device__ __forceinline__ void gather(const Element* weight, int group, int first_map,
                                         unsigned char* outputs) {
    in_shared = reinterpret_cast<uint4*>(outputs + (FILTERS_IN_REGISTERS ? 0 : OUTPUT_BYTES)) +
                threadIdx.x % lanes;
    if constexpr (through_shared) {
#pragma unroll 4
      for (int turn = 0; turn < divide_up(count, kColumnWarps); ++turn) {
        const int i = turn * kColumnWarps + threadIdx.x / lanes;
        if (i < count)
          in_shared[i * lanes] = gather_filters(weight, group, first_map, i / STEPS, i % STEPS);
      }
    } else {
#pragma unroll
      for (int i = 0; i < count; ++i) {
        in_registers[i] = gather_filters(weight, group, first_map, i / STEPS, i % STEPS);
      }
    }
  }

  __device__ __forceinline__ void move_to_registers() {
    if constexpr (FILTERS_IN_REGISTERS && through_shared) {
#pragma unroll
      for (int i = 0; i < count; ++i) in_registers[i] = in_shared[i * lanes];
    }
  }

  __device__ __forceinline__ uint4& operator()(int p, int step) {
    const int index = p * STEPS + step;
    return FILTERS_IN_REGISTERS ? in_registers[index] : in_shared[index * lanes];
  }
};
