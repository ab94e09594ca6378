// A warpgroup owns 64 pixels of 128 maps, and a block takes tiles of `tile_rows` pixels in turn.
// New: a row of a is a window of x, which the copy engine gathers. The depth is taps x channels.
// Requires channels last, and channels and maps that are multiples of 8.

#include "headers/outbox.cuh"
#include "headers/ring.cuh"
#include "headers/windows.cuh"

template <int Rows>
struct Tile {
  static constexpr int kRows = Rows, kColumns = 128, kDepth = 64, kStages = Rows < 256 ? 4 : 3;
  static constexpr int kWarps = kRows / 16;  // That multiply. The producer's comes after them.
  static_assert(kRows % 64 == 0 && kColumns == 128, "a warpgroup owns 64x128 outputs");
  struct Stage {
    Panel<kRows> a;
    Panel<kColumns> b;
  };
  struct Shared {
    Outbox outboxes[kWarps];
    Ring<Stage, kStages> ring;
  };
};

template <typename Tile>
__global__ void __launch_bounds__(32 * (Tile::kWarps + 1))
    conv_kernel(const __grid_constant__ CUtensorMap x, const __grid_constant__ CUtensorMap weight,
                const __grid_constant__ CUtensorMap y, Layer layer, int tiles, int across) {
  auto& shared = aligned_shared<typename Tile::Shared>();
  shared.ring.set_up(Tile::kWarps);
  if (threadIdx.x > 32 * Tile::kWarps) return;
  const int taps = layer.window * layer.window;
  unsigned turn = 0;
  for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    const int top = tile / across * Tile::kRows, left = tile % across * Tile::kColumns;
    if (threadIdx.x < 32 * Tile::kWarps) {
      GroupProduct product;
      shared.ring.multiply(product, turn, taps * tiles_in(layer.channels, Tile::kDepth));
      shared.outboxes[threadIdx.x / 32].send(product, y, top, left);
    } else {
      const Window first(layer, top);
      for (int tap = 0; tap < taps; ++tap) {
        const int p = tap / layer.window, q = tap % layer.window;
        // Past the last channel, b has the next tap's weights. They meet zeros in a.
        for (int channel = 0; channel < layer.channels; channel += Tile::kDepth, ++turn) {
          auto& stage = shared.ring.to_fill(turn);
          start_load(stage.a, x, first, p, q, channel, shared.ring.landed(turn));
          start_load(stage.b, weight, left, tap * layer.channels + channel,
                     shared.ring.landed(turn));
        }
      }
    }
  }
  wait_for_stores();  // Shared memory is gone when the block ends.
}

template <typename Tile>
void launch(const half* x, const half* weight, half* y, Layer layer) {
  const int across = tiles_in(layer.maps, Tile::kColumns);
  const int tiles = across * tiles_in(layer.pixels(), Tile::kRows);
  const int depth = layer.window * layer.window * layer.channels;
  const size_t bytes = reserve_shared<typename Tile::Shared>(conv_kernel<Tile>);
  conv_kernel<Tile><<<blocks_for(tiles), 32 * (Tile::kWarps + 1), bytes>>>(
      map_of_windows(x, layer, Tile::kRows), map_of(weight, layer.maps, depth, Tile::kColumns),
      map_of(y, layer.pixels(), layer.maps, 16), layer, tiles, across);
}

void conv2d(const half* x, const half* weight, half* y, int batch, int channels, int height,
            int width, int maps, int window, int stride, int padding, int tile_rows = 192) {
  const Layer layer = {batch, channels, height, width, maps, window, stride, padding};
  if (tile_rows == 128) return launch<Tile<128>>(x, weight, y, layer);
  if (tile_rows == 192) return launch<Tile<192>>(x, weight, y, layer);
  if (tile_rows == 256) return launch<Tile<256>>(x, weight, y, layer);
  throw std::invalid_argument("tile_rows must be 128, 192 or 256");
}
