// A warpgroup owns 64x128 outputs of a tile of 128x128, and a block takes tiles in turn.
// New: the blocks stay, so the producer fetches the next tile while the others write this one.
// Requires a depth and columns that are multiples of 8.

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
                  Matrix<half> y, int steps, int tiles, int across) {
  Shared& shared = aligned_shared<Shared>();
  shared.ring.set_up(Tile::kWarps);
  if (threadIdx.x > 32 * Tile::kWarps) return;
  unsigned turn = 0;
  for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    const int top = tile / across * Tile::kRows, left = tile % across * Tile::kColumns;
    if (threadIdx.x < 32 * Tile::kWarps) {
      GroupProduct product;
      shared.ring.multiply(product, turn, steps);
      product.store(y, top, left);
    } else {
      for (int step = 0; step < steps; ++step, ++turn) {
        Tile::Stage& stage = shared.ring.to_fill(turn);
        start_load(stage.a, a, top, step * Tile::kDepth, shared.ring.landed(turn));
        start_load(stage.b[0], b, step * Tile::kDepth, left, shared.ring.landed(turn));
        start_load(stage.b[1], b, step * Tile::kDepth, left + 64, shared.ring.landed(turn));
      }
    }
  }
}

void matmul(const half* a, const half* b, half* y, int rows, int columns, int depth) {
  require_aligned_rows<half>({a, b, y}, {depth, columns});
  const int across = tiles_in(columns, Tile::kColumns),
            tiles = across * tiles_in(rows, Tile::kRows);
  const size_t bytes = reserve_shared<Shared>(matmul_kernel);
  matmul_kernel<<<blocks_for(tiles), 32 * (Tile::kWarps + 1), bytes>>>(
      map_of(a, rows, depth, Tile::kRows), map_of(b, depth, columns, Tile::kDepth),
      {y, rows, columns}, tiles_in(depth, Tile::kDepth), tiles, across);
}
