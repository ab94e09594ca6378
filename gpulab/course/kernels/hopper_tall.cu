// A warpgroup owns 64x128 outputs, and a block takes tiles of `tile_rows` x 128 in turn.
// New: more warpgroups share each panel of b, so a product asks L2 for fewer bytes.
// Requires a depth and columns that are multiples of 8.

#include "headers/outbox.cuh"
#include "headers/ring.cuh"

template <int Rows>
struct Tile {
  static constexpr int kRows = Rows, kColumns = 128, kDepth = 64, kStages = Rows < 256 ? 4 : 3;
  static constexpr int kWarps = kRows / 16;  // That multiply. The producer's comes after them.
  static_assert(kRows % 64 == 0 && kColumns == 128, "a warpgroup owns 64x128 outputs");
  struct Stage {
    Panel<kRows> a;
    Panel<kDepth> b[2];
  };
  struct Shared {
    Outbox outboxes[kWarps];
    Ring<Stage, kStages> ring;
  };
};

template <typename Tile>
__global__ void __launch_bounds__(32 * (Tile::kWarps + 1))
    matmul_kernel(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                  const __grid_constant__ CUtensorMap y, int steps, int tiles, int across) {
  auto& shared = aligned_shared<typename Tile::Shared>();
  shared.ring.set_up(Tile::kWarps);
  if (threadIdx.x > 32 * Tile::kWarps) return;
  unsigned turn = 0;
  for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    const int top = tile / across * Tile::kRows, left = tile % across * Tile::kColumns;
    if (threadIdx.x < 32 * Tile::kWarps) {
      GroupProduct product;
      shared.ring.multiply(product, turn, steps);
      shared.outboxes[threadIdx.x / 32].send(product, y, top, left);
    } else {
      for (int step = 0; step < steps; ++step, ++turn) {
        auto& stage = shared.ring.to_fill(turn);
        start_load(stage.a, a, top, step * Tile::kDepth, shared.ring.landed(turn));
        start_load(stage.b[0], b, step * Tile::kDepth, left, shared.ring.landed(turn));
        start_load(stage.b[1], b, step * Tile::kDepth, left + 64, shared.ring.landed(turn));
      }
    }
  }
  wait_for_stores();  // Shared memory is gone when the block ends.
}

template <typename Tile>
void launch(const half* a, const half* b, half* y, int rows, int columns, int depth) {
  const int across = tiles_in(columns, Tile::kColumns),
            tiles = across * tiles_in(rows, Tile::kRows);
  const size_t bytes = reserve_shared<typename Tile::Shared>(matmul_kernel<Tile>);
  matmul_kernel<Tile><<<blocks_for(tiles), 32 * (Tile::kWarps + 1), bytes>>>(
      map_of(a, rows, depth, Tile::kRows), map_of(b, depth, columns, Tile::kDepth),
      map_of(y, rows, columns, 16), tiles_in(depth, Tile::kDepth), tiles, across);
}

void matmul(const half* a, const half* b, half* y, int rows, int columns, int depth,
            int tile_rows = 256) {
  if (tile_rows == 128) return launch<Tile<128>>(a, b, y, rows, columns, depth);
  if (tile_rows == 192) return launch<Tile<192>>(a, b, y, rows, columns, depth);
  if (tile_rows == 256) return launch<Tile<256>>(a, b, y, rows, columns, depth);
  throw std::invalid_argument("tile_rows must be 128, 192 or 256");
}
