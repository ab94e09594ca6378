// A warpgroup owns 64x128 outputs, and a block of two a tile of 128x128.
// New: one thread asks the copy engine for each stage, and a barrier says when it has landed.
// Requires a depth and columns that are multiples of 8, and at most 65,535 tiles down.

#include "headers/copy_engine.cuh"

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
  Barrier full[Tile::kStages];
};

__global__ void __launch_bounds__(32 * Tile::kWarps)
    matmul_kernel(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                  Matrix<half> y, int steps) {
  Shared& shared = aligned_shared<Shared>();
  const int top = blockIdx.y * Tile::kRows, left = blockIdx.x * Tile::kColumns;
  if (threadIdx.x < Tile::kStages) shared.full[threadIdx.x].set_up(1);
  __syncthreads();  // Or a barrier could be used before it is set up.
  const auto start_loads = [&](unsigned step) {
    if (threadIdx.x > 0 || step >= steps) return;
    Tile::Stage& stage = shared.stages[step % Tile::kStages];
    Barrier& full = shared.full[step % Tile::kStages];
    full.arrive_expecting(sizeof(stage));
    start_load(stage.a, a, top, step * Tile::kDepth, full);
    start_load(stage.b[0], b, step * Tile::kDepth, left, full);
    start_load(stage.b[1], b, step * Tile::kDepth, left + 64, full);
  };
  for (int step = 0; step < Tile::kStages - 1; ++step) start_loads(step);

  GroupProduct product;
  for (unsigned step = 0; step < steps; ++step) {
    shared.full[step % Tile::kStages].wait(step / Tile::kStages);
    __syncthreads();  // Or the last stage could be replaced while it is still being read.
    Tile::Stage& stage = shared.stages[step % Tile::kStages];
    product.start(stage.a, stage.b);
    start_loads(step + Tile::kStages - 1);
    product.wait<0>();
  }
  product.store(y, top, left);
}

void matmul(const half* a, const half* b, half* y, int rows, int columns, int depth) {
  require_aligned_rows<half>({a, b, y}, {depth, columns});
  const dim3 grid(tiles_in(columns, Tile::kColumns), tiles_in(rows, Tile::kRows));
  matmul_kernel<<<grid, 32 * Tile::kWarps, reserve_shared<Shared>(matmul_kernel)>>>(
      map_of(a, rows, depth, Tile::kRows), map_of(b, depth, columns, Tile::kDepth),
      {y, rows, columns}, tiles_in(depth, Tile::kDepth));
}
