// A warpgroup owns 64x128 outputs, and a block of two a tile of 128x128.
// New: a warp of its own asks for the stages, and no warp waits for the whole block any more.
// Requires a depth and columns that are multiples of 8, and at most 65,535 tiles down.

#include "headers/ring.cuh"

struct Tile {
  static constexpr int kRows = 128, kColumns = 128, kDepth = 64, kStages = 4;
  static constexpr int kWarps = kRows / 16;  // That multiply. The producer's comes after them.
  static_assert(kRows % 64 == 0 && kColumns == 128, "a warpgroup owns 64x128 outputs");
  struct Stage {
    Panel<kRows> a;
    Panel<kDepth> b[2];
  };
};

struct Shared {
  Ring<Tile::Stage, Tile::kStages> ring;
};

__global__ void __launch_bounds__(32 * (Tile::kWarps + 1))
    matmul_kernel(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                  Matrix<half> y, int steps) {
  Shared& shared = aligned_shared<Shared>();
  shared.ring.set_up(Tile::kWarps);
  unsigned turn = 0;
  const int top = blockIdx.y * Tile::kRows, left = blockIdx.x * Tile::kColumns;
  if (threadIdx.x < 32 * Tile::kWarps) {
    GroupProduct product;
    shared.ring.multiply(product, turn, steps);
    product.store(y, top, left);
  } else if (threadIdx.x == 32 * Tile::kWarps) {
    for (int step = 0; step < steps; ++step, ++turn) {
      Tile::Stage& stage = shared.ring.to_fill(turn);
      start_load(stage.a, a, top, step * Tile::kDepth, shared.ring.landed(turn));
      start_load(stage.b[0], b, step * Tile::kDepth, left, shared.ring.landed(turn));
      start_load(stage.b[1], b, step * Tile::kDepth, left + 64, shared.ring.landed(turn));
    }
  }
}

void matmul(const half* a, const half* b, half* y, int rows, int columns, int depth) {
  require_aligned_rows<half>({a, b, y}, {depth, columns});
  const dim3 grid(tiles_in(columns, Tile::kColumns), tiles_in(rows, Tile::kRows));
  matmul_kernel<<<grid, 32 * (Tile::kWarps + 1), reserve_shared<Shared>(matmul_kernel)>>>(
      map_of(a, rows, depth, Tile::kRows), map_of(b, depth, columns, Tile::kDepth),
      {y, rows, columns}, tiles_in(depth, Tile::kDepth));
}
