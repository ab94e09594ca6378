// A warpgroup owns 64x128 outputs, and a block of two a tile of 128x128.
// New: wgmma multiplies straight from shared memory, so no warp loads a fragment.
// Requires a depth and columns that are multiples of 8, and at most 65,535 tiles down.

#include "headers/wgmma.cuh"

struct Tile {
  static constexpr int kRows = 128, kColumns = 128, kDepth = 64, kStages = 4;
  static constexpr int kWarps = kRows / 16;
  static_assert(kRows % 64 == 0 && kColumns == 128, "a warpgroup owns 64x128 outputs");
  struct Stage {
    Panel<kRows> a;
    Panel<kDepth> b[2];
  };
};

struct Shared {
  Tile::Stage stages[Tile::kStages];
};

__global__ void __launch_bounds__(32 * Tile::kWarps)
    matmul_kernel(Matrix<const half> a, Matrix<const half> b, Matrix<half> y, int steps) {
  Shared& shared = aligned_shared<Shared>();
  const int top = blockIdx.y * Tile::kRows, left = blockIdx.x * Tile::kColumns;
  const auto start_loads = [&](unsigned step) {  // Past the last step, these bring zeros.
    Tile::Stage& stage = shared.stages[step % Tile::kStages];
    start_copy<32 * Tile::kWarps>(stage.a, a, top, step * Tile::kDepth);
    start_copy<32 * Tile::kWarps>(stage.b[0], b, step * Tile::kDepth, left);
    start_copy<32 * Tile::kWarps>(stage.b[1], b, step * Tile::kDepth, left + 64);
    commit_copies();
  };
  for (int step = 0; step < Tile::kStages - 1; ++step) start_loads(step);

  GroupProduct product;
  for (unsigned step = 0; step < steps; ++step) {
    wait_for_copies<Tile::kStages - 2>();
    publish_shared();
    __syncthreads();  // Or others' copies could be missing, or the last stage still being read.
    Tile::Stage& stage = shared.stages[step % Tile::kStages];
    product.start(stage.a, stage.b);
    start_loads(step + Tile::kStages - 1);
    product.wait<0>();
  }
  wait_for_copies<0>();
  product.store(y, top, left);
}

void matmul(const half* a, const half* b, half* y, int rows, int columns, int depth) {
  require_aligned_rows<half>({a, b, y}, {depth, columns});
  const dim3 grid(tiles_in(columns, Tile::kColumns), tiles_in(rows, Tile::kRows));
  matmul_kernel<<<grid, 32 * Tile::kWarps, reserve_shared<Shared>(matmul_kernel)>>>(
      {a, rows, depth}, {b, depth, columns}, {y, rows, columns}, tiles_in(depth, Tile::kDepth));
}
