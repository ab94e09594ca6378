// Convolution with many channels, as an implicit GEMM on mma.sync. A block owns a tile of y, of
// TILE_PIXELS pixels by TILE_MAPS maps, and each warp owns a rectangle of it.
//
// The pixels of all images are numbered in one run, so a tile may span several small images. The
// depth runs through the taps and the channels without a gap, so any number of channels will do.
// It arrives in slices of DEPTH_BYTES, and the next STAGES - 1 slices are always on their way.

#include "async_copy.cuh"
#include "load_matrices.cuh"

struct Tile {
  static constexpr int pixels = TILE_PIXELS, maps = TILE_MAPS, stages = STAGES;
  static constexpr int warp_pixels = pixels / WARPS_DOWN, warp_maps = maps / WARPS_ACROSS;
  static_assert(THREADS == 32 * WARPS_DOWN * WARPS_ACROSS, "each warp has one rectangle");
  static_assert(warp_pixels % 16 == 0 && warp_maps % 16 == 0, "one ldmatrix takes 16 rows");

  // A stage has a row for each pixel, and then one for each map.
  static constexpr int row_bytes = DEPTH_BYTES, depth = row_bytes / sizeof(Element);
  static constexpr int stage_bytes = (pixels + maps) * row_bytes;
  static constexpr int copies_in_row = depth / IN_VECTOR, rows_at_once = THREADS / copies_in_row;
  static_assert(pixels % rows_at_once == 0, "the threads share the pixels evenly");

  // The outputs reuse the stages' memory. The gap puts the rows of one store in different banks.
  static constexpr int output_pitch = maps + 8;
  static_assert(stages * stage_bytes <= SHARED_BYTES, "the stages must fit");
  static_assert(pixels * output_pitch * sizeof(Element) <= SHARED_BYTES, "the outputs must fit");
};

// A thread's share of the copying: the same few bytes in every rows_at_once-th row of a stage.
struct Copier {
  static constexpr int pixels = Tile::pixels / Tile::rows_at_once;
  const int row = threadIdx.x / Tile::copies_in_row;
  const int column = threadIdx.x % Tile::copies_in_row * IN_VECTOR;

  // Of its pixels' windows. `starts` counts pixels.
  int starts[pixels], tops[pixels], lefts[pixels];
  int depth = 0, channel = 0, p = 0, q = 0;  // Where its next copies lie along the depth.

  __device__ __forceinline__ Copier(const Layer& layer, const Corner& corner) {
#pragma unroll
    for (int i = 0; i < pixels; ++i) {
      // Rows past the last pixel repeat it, and are never written.
      const int pixel = min(corner.pixel + row + i * Tile::rows_at_once, layer.pixels() - 1);
      const Window window = Window::of(layer, pixel);
      starts[i] = (window.image * layer.rows.size + window.top) * layer.columns.size + window.left;
      tops[i] = window.top;
      lefts[i] = window.left;
    }
    advance(layer, column);
  }

  __device__ __forceinline__ void advance(const Layer& layer, int distance) {
    depth += distance;
    for (channel += distance; channel >= layer.channels; channel -= layer.channels) {
      if (++q == layer.columns.window) {
        q = 0;
        ++p;
      }
    }
  }

  // x points at the group's first channel, and `weight` at the tile's first map.
  __device__ __forceinline__ void start_slice(unsigned char* stage, const Element* x,
                                              const Element* weight, const Layer& layer,
                                              int maps_left) {
    const auto place = [&](int down) {
      return stage + swizzled<Tile::row_bytes>(row + down, column * sizeof(Element));
    };
    const bool in_depth = p < layer.rows.window;
    const int down = p * layer.rows.dilation, across = q * layer.columns.dilation;
    const int pixel_pitch = layer.groups * layer.channels,
              map_pitch = layer.taps() * layer.channels;
    const Element* tap = x + int64_t{down * layer.columns.size + across} * pixel_pitch + channel;
#pragma unroll
    for (int i = 0; i < pixels; ++i) {
      const bool in_image = unsigned(tops[i] + down) < unsigned(layer.rows.size) &&
                            unsigned(lefts[i] + across) < unsigned(layer.columns.size);
      start_copy<IN_VECTOR>(place(i * Tile::rows_at_once), tap + int64_t{starts[i]} * pixel_pitch,
                            in_depth && in_image);
    }
#pragma unroll
    for (int map = 0; map < Tile::maps; map += Tile::rows_at_once) {
      if (map + Tile::rows_at_once > Tile::maps && row + map >= Tile::maps) break;
      start_copy<IN_VECTOR>(place(Tile::pixels + map), weight + ((row + map) * map_pitch + depth),
                            in_depth && row + map < maps_left);
    }
    advance(layer, Tile::depth);
  }
};

// A warp's rectangle, as products of 16 pixels by 8 maps.
struct Sums {
  static constexpr int down = Tile::warp_pixels / 16, across = Tile::warp_maps / 8;
  const int lane = threadIdx.x % 32;
  const int first_pixel = threadIdx.x / 32 / WARPS_ACROSS * Tile::warp_pixels;
  const int first_map = threadIdx.x / 32 % WARPS_ACROSS * Tile::warp_maps;
  float sums[down][across][4] = {};

  __device__ __forceinline__ void add_slice(const unsigned char* stage) {
#pragma unroll
    for (int byte = 0; byte < Tile::row_bytes; byte += 32) {
      uint4 a[down];
#pragma unroll
      for (int i = 0; i < down; ++i) {
        a[i] = load_matrices<Tile::row_bytes>(stage, first_pixel + i * 16 + lane % 16,
                                              byte + lane / 16 * 16);
      }
#pragma unroll
      for (int j = 0; j < across; j += 2) {
        const int map = first_map + j * 8 + lane / 16 * 8 + lane % 8;
        const uint4 b =
            load_matrices<Tile::row_bytes>(stage, Tile::pixels + map, byte + lane / 8 % 2 * 16);
#pragma unroll
        for (int i = 0; i < down; ++i) {
          multiply_add(sums[i][j], a[i], {b.x, b.y});
          multiply_add(sums[i][j + 1], a[i], {b.z, b.w});
        }
      }
    }
  }

  __device__ __forceinline__ void store(Element* outputs, const Element* bias, const Layer& layer,
                                        const Corner& corner) const {
#pragma unroll
    for (int j = 0; j < across; ++j) {
      const int map = first_map + j * 8 + lane % 4 * 2;
      const float left = bias_at(bias, layer, corner.group, corner.map + map);
      const float right = bias_at(bias, layer, corner.group, corner.map + map + 1);
#pragma unroll
      for (int i = 0; i < down * 2; ++i) {
        const float* pair = &sums[i / 2][j][i % 2 * 2];
        store_pack<2>(outputs + (first_pixel + i * 8 + lane / 4) * Tile::output_pitch + map,
                      {{Element(pair[0] + left), Element(pair[1] + right)}});
      }
    }
  }
};

// Threads go through the tile in the order of y.
__device__ __forceinline__ void write_outputs(Element* y, const Element* outputs,
                                              const Layer& layer, const Corner& corner) {
  const int pitch = layer.groups * layer.maps;
  y += int64_t{corner.pixel} * pitch + corner.group * layer.maps + corner.map;
#pragma unroll 4
  for (unsigned i = threadIdx.x * OUT_VECTOR; i < Tile::pixels * Tile::maps;
       i += THREADS * OUT_VECTOR) {
    const int pixel = i / Tile::maps, map = i % Tile::maps;
    if (corner.pixel + pixel < layer.pixels() && corner.map + map < layer.maps) {
      write_pack(y + pixel * pitch + map,
                 load_pack<OUT_VECTOR>(outputs + pixel * Tile::output_pitch + map));
    }
  }
}

__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    conv_kernel(const Element* __restrict__ x, const Element* __restrict__ weight,
                const Element* __restrict__ bias, Element* __restrict__ y, const Layer layer) {
  extern __shared__ __align__(128) unsigned char shared[];
  const Corner corner(layer, blockIdx.x);
  const int depth = layer.taps() * layer.channels, slices = divide_up(depth, Tile::depth);
  x += corner.group * layer.channels;
  weight += int64_t{corner.group * layer.maps + corner.map} * depth;

  Copier copier(layer, corner);
  const auto stage_of = [&](unsigned slice) {
    return shared + slice % Tile::stages * Tile::stage_bytes;
  };
  const auto start_slice = [&](int slice) {
    if (slice < slices) {
      copier.start_slice(stage_of(slice), x, weight, layer, layer.maps - corner.map);
    }
    commit_copies();  // An empty group keeps the count that the wait relies on.
  };

  wait_for_earlier_kernels();
#pragma unroll
  for (int slice = 0; slice < Tile::stages - 1; ++slice) start_slice(slice);
  Sums sums;
  for (int slice = 0; slice < slices; ++slice) {
    wait_for_copies<Tile::stages - 2>();
    __syncthreads();  // Or this slice could be read too early, or the last one replaced too soon.
    start_slice(slice + Tile::stages - 1);
    sums.add_slice(stage_of(slice));
  }

  Element* outputs = reinterpret_cast<Element*>(shared);
  __syncthreads();  // Or the outputs could replace a slice that is still being read.
  sums.store(outputs, bias, layer, corner);
  __syncthreads();  // Or the outputs could be written to y before they are all there.
  write_outputs(y, outputs, layer, corner);
}

static void launch_product(const Element* x, const Element* weight, const Element* bias, Element* y,
                           const Layer& layer, unsigned blocks, cudaStream_t stream) {
  launch_kernel<conv_kernel>(blocks, SHARED_BYTES, stream, x, weight, bias, y, layer);
}
