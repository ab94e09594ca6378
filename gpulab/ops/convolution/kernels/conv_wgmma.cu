// Convolution with many channels, as an implicit GEMM on Hopper. A block takes tiles of y in turn,
// each of TILE_PIXELS pixels by TILE_MAPS maps. A warpgroup owns 64 of those pixels.
//
// No thread loads an operand. One thread, the producer, asks the copy engine for slices of the
// depth, and the tensor cores read them from shared memory. The slices go round a ring of stages.
// A stage's `full` barrier says that it has landed, and its `empty` barrier that it may be
// replaced. So the producer is already fetching the next tile while the others write this one.
//
// The pixels of all images are numbered in one run, so a tile may span several small images.
//
// With KEEPS_FILTERS, all of a block's tiles have the same maps, and it loads their filters once.
// That spares L2, which is slow when every multiprocessor keeps asking for the same few lines.

#include "copy_engine.cuh"
#include "tensor_maps.cuh"
#include "wgmma.cuh"

struct Tile {
  static constexpr int pixels = TILE_PIXELS, maps = TILE_MAPS, stages = STAGES;
  static constexpr int warps = pixels / 16;  // That multiply. The producer's comes after them.
  static_assert(THREADS == 32 * (warps + 1), "one more warp holds the producer");
  static_assert(pixels % 64 == 0 && pixels <= 256, "a box has at most 256 rows");
  static_assert(maps % 32 == 0 && maps <= 256, "wgmma.cuh has lists for these widths");

  // A slice has a row for each pixel and one for each map.
  static constexpr int row_bytes = DEPTH_BYTES, depth = row_bytes / sizeof(Element);
  static constexpr int input_bytes = pixels * row_bytes, filter_bytes = maps * row_bytes;
  static_assert(filter_bytes % 1024 == 0, "the swizzle starts afresh every 1,024 bytes");

  // A warp's outputs leave in boxes of 16 pixels, through a ring of its own.
  static constexpr int box_row_bytes = maps * sizeof(Element) % 128 == 0 ? 128 : 64;
  static constexpr int box_maps = box_row_bytes / sizeof(Element), box_bytes = 16 * box_row_bytes;
  static constexpr int boxes = OUT_BOXES;

  // Shared memory holds the stages' inputs, then the boxes, and then the filters.
  static constexpr int first_box = stages * input_bytes;
  static constexpr int first_filter = first_box + warps * boxes * box_bytes;
  static_assert(first_filter + (KEEPS_FILTERS ? 1 : stages) * filter_bytes + 1024 <= SHARED_BYTES,
                "the tiles must fit, wherever they start");

  __device__ static unsigned inputs_of(unsigned stage) { return stage * input_bytes; }
  __device__ static unsigned filters_of(unsigned stage, unsigned slice) {
    return first_filter + (KEEPS_FILTERS ? slice : stage) * filter_bytes;
  }
};

struct Maps {
  CUtensorMap x, weight, y;
};

struct Barriers {
  Barrier full[Tile::stages], empty[Tile::stages];
};

// A place in the ring of stages, and whether it has been passed an odd number of times.
struct Turn {
  unsigned stage = 0, parity = 0;

  __device__ __forceinline__ void advance() {
    if (++stage == Tile::stages) {
      stage = 0;
      parity ^= 1;
    }
  }
};

// The shuffle shows the compiler that all lanes agree, so it works descriptors out once a warp.
__device__ __forceinline__ unsigned uniform_warp() {
  return __shfl_sync(0xffffffff, threadIdx.x / 32, 0);
}

// Then x is the left matrix as it lies, and the layer is a plain matrix product.
__host__ __device__ bool is_pointwise(const Layer& layer) {
  const Axis &rows = layer.rows, &columns = layer.columns;
  return layer.taps() == 1 && rows.stride == 1 && columns.stride == 1 &&
         rows.out_size == rows.size && columns.out_size == columns.size;
}

__device__ __forceinline__ void produce(unsigned tiles, Barriers& barriers, const Maps& maps,
                                        const Layer& layer) {
  Turn turn;
  for (int tile = blockIdx.x; tile < layer.tiles(); tile += gridDim.x) {
    const Corner corner(layer, tile);
    const Window window = Window::of(layer, corner.pixel);
    const bool needs_filters = !KEEPS_FILTERS || tile == blockIdx.x;
    int slice = 0;
    for (int p = 0; p < layer.rows.window; ++p) {
      for (int q = 0; q < layer.columns.window; ++q) {
        for (int channel = 0; channel < layer.channels; channel += Tile::depth) {
          const unsigned inputs = tiles + Tile::inputs_of(turn.stage);
          Barrier& full = barriers.full[turn.stage];
          barriers.empty[turn.stage].wait(turn.parity ^ 1);
          full.arrive_expecting(Tile::input_bytes + (needs_filters ? Tile::filter_bytes : 0));
          if (is_pointwise(layer)) {
            start_box_load(inputs, maps.x, {channel, corner.group, corner.pixel}, full);
          } else {
            start_tap_load(inputs, maps.x, window, corner.group * layer.channels + channel,
                           p * layer.rows.dilation, q * layer.columns.dilation, full);
          }
          if (needs_filters) {
            const int tap = p * layer.columns.window + q;
            start_box_load(tiles + Tile::filters_of(turn.stage, slice), maps.weight,
                           {channel, tap, corner.group * layer.maps + corner.map}, full);
          }
          ++slice;
          turn.advance();
        }
      }
    }
  }
}

// Adds a tile's slices to the sums. One slice's products run while the next slice's are started.
__device__ __forceinline__ void multiply(float (&sums)[kLaneSums], unsigned tiles,
                                         Barriers& barriers, Turn& turn, int slices) {
  const unsigned own_pixels = uniform_warp() / 4 * 64 * Tile::row_bytes;
  const auto release = [&](unsigned stage) {
    if (threadIdx.x % 32 == 0) barriers.empty[stage].arrive();
  };
  unsigned last_stage = 0;
  pin(sums);
  int slice = 0;
  do {  // If the loop could be skipped, ptxas would make each product wait for the one before it.
    const uint64_t a =
        describe_tile<Tile::row_bytes>(tiles + Tile::inputs_of(turn.stage) + own_pixels);
    const uint64_t b = describe_tile<Tile::row_bytes>(tiles + Tile::filters_of(turn.stage, slice));
    barriers.full[turn.stage].wait(turn.parity);
    begin_products();
#pragma unroll
    for (int byte = 0; byte < Tile::row_bytes; byte += 32) {
      start_product(sums, a + byte / 16, b + byte / 16);
    }
    commit_products();
    wait_for_products<1>();
    if (slice > 0) release(last_stage);
    last_stage = turn.stage;
    turn.advance();
  } while (++slice < slices);
  wait_for_products<0>();
  pin(sums);
  release(last_stage);
}

// Writes a warp's 16 pixels, a box at a time. `written` counts the boxes that it has sent so far.
__device__ __forceinline__ void write_outputs(const float (&sums)[kLaneSums], unsigned char* boxes,
                                              unsigned& written, const Maps& maps,
                                              const Layer& layer, const Corner& corner) {
  const int lane = threadIdx.x % 32, pixel = corner.pixel + threadIdx.x / 32 * 16;
#pragma unroll
  for (int first = 0; first < Tile::maps; first += Tile::box_maps) {
    if (corner.map + first >= layer.maps || pixel >= layer.pixels()) break;
    unsigned char* box = boxes + written++ % Tile::boxes * Tile::box_bytes;
    if (lane == 0) wait_for_box_stores<Tile::boxes - 1>();
    __syncwarp();  // Or the other lanes could overwrite a box that has not left yet.
#pragma unroll
    for (int i = 0; i < Tile::box_maps / 4; ++i) {
      const int row = i % 2 * 8 + lane / 4, map = i / 2 * 8 + lane % 4 * 2;
      const float* pair = &sums[first / 2 + 2 * i];
      unsigned char* place = box + swizzled<Tile::box_row_bytes>(row, map * sizeof(Element));
      store_pack<2>(reinterpret_cast<Element*>(place), {{Element(pair[0]), Element(pair[1])}});
    }
    show_to_copy_engine();
    __syncwarp();  // Or the box could leave before it is full.
    if (lane == 0) {
      start_box_store(maps.y, {corner.map + first, corner.group, pixel}, shared_address(box));
    }
  }
}

__device__ __forceinline__ void consume(unsigned char* tiles, Barriers& barriers, const Maps& maps,
                                        const Element* bias, const Layer& layer) {
  const int slices = layer.taps() * divide_up(layer.channels, Tile::depth);
  unsigned char* boxes = tiles + Tile::first_box + threadIdx.x / 32 * Tile::boxes * Tile::box_bytes;
  Turn turn;
  unsigned written = 0;
  for (int tile = blockIdx.x; tile < layer.tiles(); tile += gridDim.x) {
    const Corner corner(layer, tile);
    float sums[kLaneSums] = {};
    if (bias) {
#pragma unroll
      for (int i = 0; i < kLaneSums; ++i) {
        const int map = corner.map + i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2;
        sums[i] = bias_at(bias, layer, corner.group, map);
      }
    }
    multiply(sums, shared_address(tiles), barriers, turn, slices);
    write_outputs(sums, boxes, written, maps, layer, corner);
  }
  wait_for_box_stores<0>();  // Shared memory is gone when the block ends.
}

__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    conv_kernel(const __grid_constant__ Maps maps, const Element* __restrict__ bias,
                const Layer layer) {
  extern __shared__ __align__(16) unsigned char shared[];
  __shared__ Barriers barriers;
  unsigned char* tiles = shared + -shared_address(shared) % 1024;

  const bool is_producer = threadIdx.x == 32 * Tile::warps;
  if (is_producer) {
    prefetch_map(maps.x);
    prefetch_map(maps.weight);
    prefetch_map(maps.y);
    for (int stage = 0; stage < Tile::stages; ++stage) {
      barriers.full[stage].set_up(1);
      barriers.empty[stage].set_up(Tile::warps);
    }
    show_to_copy_engine();
  }
  __syncthreads();  // Or a barrier could be used before it is set up.
  wait_for_earlier_kernels();

  if (uniform_warp() < Tile::warps) {
    consume(tiles, barriers, maps, bias, layer);
  } else if (is_producer) {
    produce(shared_address(tiles), barriers, maps, layer);
  }
}

static void launch_product(const Element* x, const Element* weight, const Element* bias, Element* y,
                           const Layer& layer, unsigned blocks, cudaStream_t stream) {
  Maps maps;
  if (is_pointwise(layer)) {
    maps.x = map_of_boxes(x, kOperandType, layer.pixels(), layer.groups, layer.channels,
                          Tile::pixels, Tile::row_bytes);
  } else {
    maps.x = map_of_taps(x, layer, Tile::pixels, Tile::row_bytes);
  }
  maps.weight = map_of_boxes(weight, kOperandType, layer.groups * layer.maps, layer.taps(),
                             layer.channels, Tile::maps, Tile::row_bytes);
  maps.y = map_of_boxes(y, kOutputType, layer.pixels(), layer.groups, layer.maps, 16,
                        Tile::box_row_bytes);
  launch_kernel<conv_kernel>(blocks, SHARED_BYTES, stream, maps, bias, layer);
}
