// How a tile of conv_rolling.cu travels between global and shared memory.
//
// A tile is TILE_IMAGES x TILE_HEIGHT x TILE_WIDTH pixels of the convolution's output, for
// kBlockMaps maps. In shared memory its inputs are operands, channels last, with the padding
// written out as zeros. Its outputs lie as they will in y, with gaps that keep lanes in different
// banks. When FUSED, they have been pooled down the rows already, and wait to be pooled across.
#pragma once

#include "convolution.cuh"

constexpr int kBlockMaps = MAP_WARPS * 16 / PHASES;
constexpr int kStagedHeight =
    (TILE_HEIGHT - 1) * STRIDE_HEIGHT + (WINDOW_HEIGHT - 1) * DILATION_HEIGHT + 1;
// Staging starts SKEW pixels early, where a load of PIXELS pixels is aligned.
constexpr int kStagedWidth =
    SKEW + (TILE_WIDTH - 1) * STRIDE_WIDTH + (WINDOW_WIDTH - 1) * DILATION_WIDTH + 1;
constexpr int kPooledHeight = divide_up(TILE_HEIGHT, POOL_HEIGHT);
constexpr int kPooledWidth = divide_up(TILE_WIDTH, POOL_WIDTH);
constexpr int kTilesDown = divide_up(RESULT_HEIGHT, kPooledHeight);
constexpr int kTilesAcross = divide_up(RESULT_WIDTH, kPooledWidth);

__device__ __forceinline__ int staged_at(int image, int row, int column) {
  return (image * kStagedHeight + row) * ROW_PITCH + column * PIXEL_PITCH;
}

__device__ __forceinline__ int output_at(int image, int map, int row, int column) {
  return image * OUT_IMAGE_PITCH + map * OUT_MAP_PITCH +
         (row * TILE_WIDTH + column) * OUT_PIXEL_PITCH;
}

struct Tile {
  int64_t image;
  int images, row, column;  // A tile past the last has no images.

  __device__ Tile(unsigned number, int64_t batch)
      : image(int64_t(number / (kTilesDown * kTilesAcross)) * TILE_IMAGES),
        images(max(int64_t{0}, min(int64_t{TILE_IMAGES}, batch - image))),
        row(number / kTilesAcross % kTilesDown * TILE_HEIGHT),
        column(number % kTilesAcross * TILE_WIDTH) {}

  __device__ int top() const { return row * STRIDE_HEIGHT - PAD_TOP; }
  __device__ int left() const { return column * STRIDE_WIDTH - PAD_LEFT - SKEW; }
};

// A piece is what one store to shared memory holds: CHUNK channels of PIXELS neighbouring pixels.
struct Piece {
  // It arrives in one load for each channel, unless channels come last and are aligned.
  static constexpr int loads = WIDE_LOADS ? 1 : CHUNK, in_a_load = CHUNK * PIXELS / loads;
  Pack<Element, in_a_load> loaded[loads];

  __device__ __forceinline__ void load(const Element* source, int channel, bool exists) {
#pragma unroll
    for (int i = 0; i < loads; ++i) {
      const bool is_real = CHANNELS == PADDED_CHANNELS || channel + i < CHANNELS;
      loaded[i] = load_pack<in_a_load>(source + i * Input::channel, exists && is_real);
    }
  }

  __device__ __forceinline__ void store(Operand* target) const {
    Pack<Operand, CHUNK * PIXELS> operands;
#pragma unroll
    for (int i = 0; i < CHUNK * PIXELS; ++i) {
      operands.part[i] = to_operand(loaded[i % loads].part[i / loads]);
    }
    store_pack(target, operands);
  }
};

// A thread keeps one place in the row and steps down, so its addresses differ only by constants.
// `meanwhile` runs while the first loads are under way.
template <typename Work>
__device__ __forceinline__ void stage_inputs(Operand* __restrict__ staged,
                                             const Element* __restrict__ x, const Tile& tile,
                                             Work meanwhile) {
  constexpr int chunks = PADDED_CHANNELS / CHUNK, runs = divide_up(kStagedWidth, PIXELS);
  constexpr int rounds = divide_up(chunks * runs, THREADS),
                across = divide_up(chunks * runs, rounds);
  constexpr int down = least(THREADS / across, kStagedHeight),
                steps = divide_up(kStagedHeight, down);
  constexpr int turns = rounds * TILE_IMAGES * steps;
  constexpr int together = divide_up(turns, divide_up(turns, PIECES_IN_FLIGHT));
  const int first_row = threadIdx.x / across;
  x += tile.image * Input::image;

#pragma unroll
  for (int first = 0; first < turns; first += together) {
    Piece pieces[together];
#pragma unroll
    for (int phase = 0; phase < 2; ++phase) {
#pragma unroll
      for (int turn = first; turn < least(first + together, turns); ++turn) {
        const unsigned place = turn / steps / TILE_IMAGES * across + threadIdx.x % across;
        const int channel = (CHANNELS_LAST ? place % chunks : place / runs) * CHUNK;
        const int column = (CHANNELS_LAST ? place / chunks : place % runs) * PIXELS;
        const int image = turn / steps % TILE_IMAGES, step = turn % steps * down;
        const bool is_mine = first_row < least(down, kStagedHeight - step) && place < chunks * runs;
        if (phase == 0) {
          const int row = tile.top() + first_row, left = tile.left() + column;
          const Element* source = x + Input::at(channel, row, left);
          pieces[turn - first].load(source + (image * Input::image + step * Input::row), channel,
                                    is_mine && image < tile.images && in_image(row + step, left));
        } else if (is_mine) {
          pieces[turn - first].store(staged + staged_at(image, first_row + step, column) + channel);
        }
      }
      if (first == 0 && phase == 0) meanwhile();
    }
  }
}

// Asks for a later tile's inputs to be brought into L2 while this one is multiplied.
__device__ __forceinline__ void prefetch_inputs(const Element* x, const Tile& tile) {
#if __CUDA_ARCH__ >= 900 && BULK && GROUPS == 1
  // The tile's images are one run. The instruction wants both its ends on 16 bytes.
  const size_t first = reinterpret_cast<size_t>(x + tile.image * Input::image) / 16 * 16;
  const unsigned bytes = tile.images * Input::image * sizeof(Element) / 16 * 16;
  if (threadIdx.x == 0 && bytes > 0) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(bytes));
  }
#elif !defined(GPULAB_EMULATOR)
  constexpr int line = 128 / sizeof(Element), planes = CHANNELS_LAST ? 1 : CHANNELS;
  constexpr int length = least(kStagedWidth, WIDTH) * Input::column;
  constexpr int lines = divide_up(length, line) + (kTilesAcross > 1);
  const int left = max(0, min(tile.left(), WIDTH - kStagedWidth));
  x += tile.image * Input::image;
  for (unsigned i = threadIdx.x; i < tile.images * planes * kStagedHeight * lines; i += THREADS) {
    const int row = tile.top() + i / lines % kStagedHeight, plane = i / lines / kStagedHeight;
    const Element* address =
        x + (Input::Offset(Input::image) * (plane / planes) + Input::at(plane % planes, row, left) +
             min(int(i % lines) * line, length - 1));
    if (unsigned(row) < HEIGHT) asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
  }
#endif
}

// The maximum across one pooling window. Where ceil_mode lets that overhang, it is cut.
__device__ __forceinline__ Element pool_across(const Element* first, int columns_left) {
  float best = 0.0f;
#pragma unroll
  for (int j = 0; j < POOL_WIDTH; j += POOL_VECTOR) {
    const bool exists = RESULT_WIDTH * POOL_WIDTH <= OUT_WIDTH || j < columns_left;
    const auto cells = load_pack<POOL_VECTOR>(first + j * OUT_PIXEL_PITCH, exists);
#pragma unroll
    for (int k = 0; k < POOL_VECTOR; ++k) best = larger(best, float(cells.part[k]));
  }
  return Element(best);
}

// Threads go through the tile in the order of y, OUT_VECTOR values at a time. y points at the
// block's first map, of which `maps` exist.
__device__ __forceinline__ void write_outputs(Element* __restrict__ y,
                                              const Element* __restrict__ outputs, const Tile& tile,
                                              int maps) {
  constexpr int most_maps = least(kBlockMaps, MAPS), pixels = kPooledHeight * kPooledWidth;
  const int top = tile.row / POOL_HEIGHT, left = tile.column / POOL_WIDTH;
  y += tile.image * Result::image + Result::at(0, top, left);
#pragma unroll 4
  for (unsigned number = threadIdx.x * OUT_VECTOR; number < tile.images * most_maps * pixels;
       number += THREADS * OUT_VECTOR) {
    const int image = TILE_IMAGES == 1 ? 0 : number / (most_maps * pixels);
    const int map = (CHANNELS_LAST ? number : number / pixels) % most_maps;
    const unsigned pixel = (CHANNELS_LAST ? number / most_maps : number) % pixels;
    const int row = pixel / kPooledWidth, column = pixel % kPooledWidth;
    if ((MAPS % most_maps != 0 && map >= maps) ||
        (RESULT_HEIGHT % kPooledHeight != 0 && top + row >= RESULT_HEIGHT) ||
        (RESULT_WIDTH % kPooledWidth != 0 && left + column >= RESULT_WIDTH)) {
      continue;
    }
    // Where the tile is as wide as y, its rows follow one another there too.
    const auto within =
        kPooledWidth == RESULT_WIDTH ? Result::at(map, 0, pixel) : Result::at(map, row, column);
    Element* target = y + (Result::Offset(Result::image) * image + within);
    if constexpr (FUSED) {
      *target = pool_across(outputs + output_at(image, map, row, column * POOL_WIDTH),
                            OUT_WIDTH - tile.column - column * POOL_WIDTH);
    } else {
      write_pack(target, load_pack<OUT_VECTOR>(outputs + output_at(image, map, 0, pixel)));
    }
  }
}

// With BULK, Hopper's copy engine takes each map out as one run, and the warps go on at once. With
// MAPS_JOINED, a run is all the block's maps of an image.
__device__ __forceinline__ void start_bulk_writes(Element* y, const Element* outputs,
                                                  const Tile& tile, int maps) {
  constexpr int runs = MAPS_JOINED ? 1 : kBlockMaps;
  const int maps_in_run = MAPS_JOINED ? min(maps, kBlockMaps) : 1;
  const int bytes =
      maps_in_run * min(TILE_HEIGHT, OUT_HEIGHT - tile.row) * OUT_WIDTH * sizeof(Element);
  for (int run = threadIdx.x; run < tile.images * runs; run += THREADS) {
    const int image = run / runs, map = run % runs;
    if (map >= maps) continue;
    Element* to = y + (tile.image + image) * Result::image + Result::at(map, tile.row, 0);
    const Element* from = outputs + output_at(image, map, 0, 0);
#if __CUDA_ARCH__ >= 900
    uint64_t leave_soon;  // Nothing here reads the outputs again, so L2 need not keep them.
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(leave_soon));
    asm volatile(
        "cp.async.bulk.global.shared::cta.bulk_group.L2::cache_hint [%0], [%1], %2, %3;" ::"l"(to),
        "r"(unsigned(__cvta_generic_to_shared(from))), "r"(bytes), "l"(leave_soon)
        : "memory");
#else
    memcpy(to, from, bytes);
#endif
  }
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.commit_group;");
#endif
}

// The copy engine sees ordinary stores to shared memory only after this.
__device__ __forceinline__ void show_outputs_to_copy_engine() {
#if __CUDA_ARCH__ >= 900 && BULK
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

// Waits until this thread's writes have left shared memory.
__device__ __forceinline__ void wait_for_bulk_writes() {
#if __CUDA_ARCH__ >= 900 && BULK
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
#endif
}
