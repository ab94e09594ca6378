// A 1x1 convolution in NCHW, on mma.sync. For each image, y is the filters times x, where a row of
// x or y is a plane. So nothing has to be transposed, which would triple the traffic.
//
// A block owns TILE_MAPS maps of TILE_PIXELS pixels, and each warp owns a rectangle of those. The
// pixels of all images are numbered in one run, so a tile may span several. The channels arrive in
// slices, and the next STAGES - 1 slices are always on their way.

#include "async_copy.cuh"
#include "load_matrices.cuh"

struct Tile {
  static constexpr int maps = TILE_MAPS, pixels = TILE_PIXELS, stages = STAGES;
  static constexpr int warp_maps = 32, warps_down = maps / warp_maps;
  static constexpr int warps_across = THREADS / 32 / warps_down,
                       warp_pixels = pixels / warps_across;
  static_assert(THREADS == 32 * warps_down * warps_across, "each warp has one rectangle");
  static_assert(warp_pixels % 16 == 0, "one ldmatrix takes 16 pixels");

  // A stage has a swizzled row for each map, and then a row of pixels for each channel. The gap in
  // those puts the rows of one load in different banks. The outputs reuse the stages' memory.
  static constexpr int row_bytes = DEPTH_BYTES, depth = row_bytes / sizeof(Element);
  static constexpr int pitch = pixels + 8, filter_bytes = maps * row_bytes;
  static constexpr int stage_bytes = filter_bytes + pitch * row_bytes;
  static_assert(stages * stage_bytes <= SHARED_BYTES, "the stages must fit");
  static_assert(maps * pitch * sizeof(Element) <= SHARED_BYTES, "the outputs must fit");

  static constexpr int vectors = pixels / VECTOR, rows_at_once = THREADS / vectors;
  static_assert(depth % rows_at_once == 0 && maps % rows_at_once == 0, "the threads share evenly");
};

// A thread copies the same VECTOR pixels of every rows_at_once-th plane, on the way in and out.
struct Column {
  const int first_row = threadIdx.x / Tile::vectors, in_tile = threadIdx.x % Tile::vectors * VECTOR;
  int plane_size, image, in_plane;
  bool exists;

  __device__ Column(const Layer& layer, const Corner& corner)
      : plane_size(layer.rows.size * layer.columns.size),
        image(unsigned(corner.pixel + in_tile) / plane_size),
        in_plane(unsigned(corner.pixel + in_tile) % plane_size),
        exists(image < layer.images) {}

  __device__ int64_t offset(int planes_in_image, int plane) const {
    return (int64_t{image} * planes_in_image + plane + first_row) * plane_size + in_plane;
  }
};

// x points at the thread's place in the first slice, and `weight` at the tile's first map.
__device__ __forceinline__ void start_slice(unsigned char* stage, const Element* x,
                                            const Element* weight, const Column& column,
                                            int first_channel, int channels, int maps_left) {
  Element* inputs = reinterpret_cast<Element*>(stage + Tile::filter_bytes) + column.in_tile;
  x += int64_t{first_channel} * column.plane_size;
#pragma unroll
  for (int down = 0; down < Tile::depth; down += Tile::rows_at_once) {
    const int row = column.first_row + down;
    start_copy<VECTOR>(reinterpret_cast<unsigned char*>(inputs + row * Tile::pitch),
                       x + int64_t{down} * column.plane_size,
                       column.exists && first_channel + row < channels);
  }
  constexpr int in_piece = 16 / sizeof(Element), pieces = Tile::row_bytes / 16;
#pragma unroll
  for (int first = 0; first < Tile::maps * pieces; first += THREADS) {
    const unsigned map = (first + threadIdx.x) / pieces, piece = threadIdx.x % pieces;
    const int channel = first_channel + piece * in_piece;
    if (map >= Tile::maps) break;
    start_copy<in_piece>(stage + swizzled<Tile::row_bytes>(map, piece * 16),
                         weight + map * channels + channel,
                         int(map) < maps_left && channel < channels);
  }
}

// The B operands of two neighbouring products, from their first pixel and channel on.
__device__ __forceinline__ uint4 load_pixels(const Element* inputs) {
  const unsigned lane = threadIdx.x % 32;
#if TF32
  const unsigned* words =
      reinterpret_cast<const unsigned*>(inputs) + lane % 4 * Tile::pitch + lane / 4;
  return rounded(
      make_uint4(words[0], words[4 * Tile::pitch], words[8], words[4 * Tile::pitch + 8]));
#else
  return load_matrices_transposed(inputs + lane % 16 * Tile::pitch + lane / 16 * 8);
#endif
}

// A warp's rectangle, as products of 16 maps by 8 pixels.
struct Sums {
  static constexpr int down = Tile::warp_maps / 16, across = Tile::warp_pixels / 8;
  const int lane = threadIdx.x % 32;
  const int first_map = threadIdx.x / 32 / Tile::warps_across * Tile::warp_maps;
  const int first_pixel = threadIdx.x / 32 % Tile::warps_across * Tile::warp_pixels;
  float sums[down][across][4] = {};

  __device__ __forceinline__ void add_slice(const unsigned char* stage) {
    const Element* inputs = reinterpret_cast<const Element*>(stage + Tile::filter_bytes);
#pragma unroll
    for (int byte = 0; byte < Tile::row_bytes; byte += 32) {
      uint4 a[down];
#pragma unroll
      for (int i = 0; i < down; ++i) {
        a[i] = load_matrices<Tile::row_bytes>(stage, first_map + i * 16 + lane % 16,
                                              byte + lane / 16 * 16);
      }
#pragma unroll
      for (int j = 0; j < across; j += 2) {
        const uint4 b =
            load_pixels(inputs + byte / sizeof(Element) * Tile::pitch + first_pixel + j * 8);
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
    for (int i = 0; i < down * 2; ++i) {
      const int map = first_map + i * 8 + lane / 4;
      const float own = bias_at(bias, layer, corner.group, corner.map + map);
#pragma unroll
      for (int j = 0; j < across; ++j) {
        const float* pair = &sums[i / 2][j][i % 2 * 2];
        store_pack<2>(outputs + map * Tile::pitch + first_pixel + j * 8 + lane % 4 * 2,
                      {{Element(pair[0] + own), Element(pair[1] + own)}});
      }
    }
  }
};

__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    conv_kernel(const Element* __restrict__ x, const Element* __restrict__ weight,
                const Element* __restrict__ bias, Element* __restrict__ y, const Layer layer) {
  extern __shared__ __align__(128) unsigned char shared[];
  const Corner corner(layer, blockIdx.x);
  const Column column(layer, corner);
  const int first_map = corner.group * layer.maps + corner.map, maps_left = layer.maps - corner.map;
  const int slices = divide_up(layer.channels, Tile::depth);
  x += column.offset(layer.groups * layer.channels, corner.group * layer.channels);
  y += column.offset(layer.groups * layer.maps, first_map);
  weight += int64_t{first_map} * layer.channels;

  const auto stage_of = [&](unsigned slice) {
    return shared + slice % Tile::stages * Tile::stage_bytes;
  };
  const auto start = [&](int slice) {
    if (slice < slices) {
      start_slice(stage_of(slice), x, weight, column, slice * Tile::depth, layer.channels,
                  maps_left);
    }
    commit_copies();  // An empty group keeps the count that the wait relies on.
  };

  wait_for_earlier_kernels();
#pragma unroll
  for (int slice = 0; slice < Tile::stages - 1; ++slice) start(slice);
  Sums sums;
  for (int slice = 0; slice < slices; ++slice) {
    wait_for_copies<Tile::stages - 2>();
    __syncthreads();  // Or this slice could be read too early, or the last one replaced too soon.
    start(slice + Tile::stages - 1);
    sums.add_slice(stage_of(slice));
  }

  Element* outputs = reinterpret_cast<Element*>(shared);
  __syncthreads();  // Or the outputs could replace a slice that is still being read.
  sums.store(outputs, bias, layer, corner);
  __syncthreads();  // Or the outputs could be written to y before they are all there.
#pragma unroll
  for (int down = 0; down < Tile::maps; down += Tile::rows_at_once) {
    const int map = column.first_row + down;
    if (column.exists && map < maps_left) {
      write_pack(y + int64_t{down} * column.plane_size,
                 load_pack<VECTOR>(outputs + map * Tile::pitch + column.in_tile));
    }
  }
}

static void launch_product(const Element* x, const Element* weight, const Element* bias, Element* y,
                           const Layer& layer, unsigned blocks, cudaStream_t stream) {
  launch_kernel<conv_kernel>(blocks, SHARED_BYTES, stream, x, weight, bias, y, layer);
}
