// A warpgroup owns 64 queries, and a block of two goes through all keys, 128 at a time.

#include "headers/ring.cuh"

constexpr int kQueries = 128, kKeys = 128, kDepth = 64, kWarps = kQueries / 16;

struct Stage {
  Panel<kQueries> a;
  Panel<kKeys> b;
};
using Shared = Ring<Stage, 4>;

__device__ void find_best(Shared& ring, half* y, int rows, int columns, int steps) {
  const int lane = threadIdx.x % 32;
  float best[2] = {-INFINITY, -INFINITY};  // Of the lane's two rows, among its own columns.
  unsigned turn = 0;
  for (int left = 0; left < columns; left += kKeys) {
    GroupProduct product;
    ring.multiply(product, turn, steps);
#pragma unroll
    for (int i = 0; i < 64; ++i) {
      const int column = left + i / 4 * 8 + lane % 4 * 2 + i % 2, block = i % 4 / 2;
      if (column < columns) best[block] = fmaxf(best[block], product.sums[i / 4][i % 4]);
    }
  }
  for (int block = 0; block < 2; ++block) {
    float most = best[block];  // Four neighbouring lanes share a row.
    most = fmaxf(most, __shfl_xor_sync(0xffffffff, most, 1));
    most = fmaxf(most, __shfl_xor_sync(0xffffffff, most, 2));
    const int row = blockIdx.x * kQueries + threadIdx.x / 32 * 16 + 8 * block + lane / 4;
    if (lane % 4 == 0 && row < rows) y[row] = __float2half(most);
  }
}

__global__ void __launch_bounds__(32 * (kWarps + 1))
    match_kernel(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                 half* y, int rows, int columns, int steps) {
  Shared& ring = aligned_shared<Shared>();
  ring.set_up(kWarps);
  if (threadIdx.x < 32 * kWarps) {
    find_best(ring, y, rows, columns, steps);
  } else if (threadIdx.x == 32 * kWarps) {
    unsigned turn = 0;
    for (int left = 0; left < columns; left += kKeys) {
      for (int step = 0; step < steps; ++step, ++turn) {
        Stage& stage = ring.to_fill(turn);
        start_load(stage.a, a, blockIdx.x * kQueries, step * kDepth, ring.landed(turn));
        start_load(stage.b, b, left, step * kDepth, ring.landed(turn));
      }
    }
  }
}

void best_match(const half* a, const half* b, half* y, int rows, int columns, int depth) {
  const size_t bytes = reserve_shared<Shared>(match_kernel);
  match_kernel<<<tiles_in(rows, kQueries), 32 * (kWarps + 1), bytes>>>(
      map_of(a, rows, depth, kQueries), map_of(b, columns, depth, kKeys), y, rows, columns,
      tiles_in(depth, kDepth));
}
