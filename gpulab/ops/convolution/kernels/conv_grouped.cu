// Convolution in groups of 4, 8 or 16 channels, with as many maps, channels last. A warp owns a
// bundle of 16 channels, and slides down 16 strips of the image, each one pixel wide.
//
// A group is too small for a tensor core, so the groups of a bundle share one matrix, with zeros
// between them. Those matrices, one for each tap, stay in registers as B operands. A pixel's
// channels are a row of A as they lie in x, so they need no shared memory. A row of inputs is
// loaded once and multiplied by every filter row, each time for another row of outputs.

#include "convolution.cuh"

struct Tile {
  static constexpr int height = TILE_HEIGHT, down = divide_up(OUT_HEIGHT, height);
  static constexpr int in_height =
      (height - 1) * STRIDE_HEIGHT + (WINDOW_HEIGHT - 1) * DILATION_HEIGHT + 1;
  static constexpr int taps = WINDOW_HEIGHT * WINDOW_WIDTH, bundles = GROUPS * CHANNELS / 16;
  static constexpr int steps = 16 / kDepth;  // The products that make up a depth of 16.
  static_assert(CHANNELS == MAPS && CHANNELS % 4 == 0 && 16 % CHANNELS == 0,
                "a lane's four channels must lie in one group, and a group in one bundle");
  static_assert(GROUPS * CHANNELS % 16 == 0 && CHANNELS_LAST, "x must be made of whole bundles");
};

// A lane's four channels of one pixel or one filter.
using Four = Pack<uint2, Tile::steps>;

__device__ __forceinline__ Four load_four(const Element* address, bool exists) {
  Four four = bit_cast<Four>(load_pack<4>(address, exists));
#pragma unroll
  for (int step = 0; step < Tile::steps; ++step) four.part[step] = rounded(four.part[step]);
  return four;
}

// What a row of A slides over: TILE_HEIGHT outputs, down from one pixel.
struct Strip {
  const Element* x;
  Element* y;
  int top, left, rows_left;  // A strip past the last has no rows.

  __device__ Strip(const Element* all_x, Element* all_y, uint64_t number, int64_t batch,
                   int channel) {
    const int64_t image = number / (Tile::down * OUT_WIDTH);
    const unsigned in_image = number % (Tile::down * OUT_WIDTH);
    const int row = in_image / OUT_WIDTH * Tile::height, column = in_image % OUT_WIDTH;
    top = image < batch ? row * STRIDE_HEIGHT - PAD_TOP : HEIGHT;
    left = column * STRIDE_WIDTH - PAD_LEFT;
    rows_left = image < batch ? OUT_HEIGHT - row : 0;
    x = all_x + image * Input::image + Input::at(channel, top, left);
    y = all_y + image * Result::image + Result::at(channel, row, column);
  }

  __device__ __forceinline__ Four load(int row, int column) const {
    return load_four(x + Input::at(0, row, column), in_image(top + row, left + column));
  }

  __device__ __forceinline__ void write(int row, const float* first, const float* second) const {
    if (row >= rows_left) return;
    write_pack<4>(y + row * Result::row,
                  {{Element(first[0]), Element(first[1]), Element(second[0]), Element(second[1])}});
  }
};

// Two products make a bundle's 16 maps, and each gives a lane two of them. The maps are dealt to
// the columns of B so that those four are neighbours, and leave in one store.
__device__ __forceinline__ void load_filters(Four (&filters)[Tile::taps][2], const Element* weight,
                                             int bundle) {
  const int column = threadIdx.x % 32 / 4, channel = threadIdx.x % 4 * 4;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int map = column / 2 * 4 + half * 2 + column % 2;
    const Element* filter = weight + (bundle * 16 + map) * Tile::taps * CHANNELS;
#pragma unroll
    for (int tap = 0; tap < Tile::taps; ++tap) {
      filters[tap][half] = load_four(filter + tap * CHANNELS + channel % CHANNELS,
                                     channel / CHANNELS == map / CHANNELS);
    }
  }
}

__device__ __forceinline__ void add_tap(float (&sums)[2][4], const Four& upper, const Four& lower,
                                        const Four (&filter)[2]) {
#pragma unroll
  for (int step = 0; step < Tile::steps; ++step) {
    const uint2 first = upper.part[step], second = lower.part[step];
    const uint4 a = {first.x, second.x, first.y, second.y};
    multiply_add(sums[0], a, filter[0].part[step]);
    multiply_add(sums[1], a, filter[1].part[step]);
  }
}

__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    conv_kernel(const Element* __restrict__ x, const Element* __restrict__ weight,
                const Element* __restrict__ bias, Element* __restrict__ y, int64_t batch) {
  // Neighbouring warps take neighbouring bundles, which share lines of x and y.
  const uint64_t warp = uint64_t{blockIdx.x} * (THREADS / 32) + threadIdx.x / 32;
  const int bundle = warp % Tile::bundles, channel = bundle * 16 + threadIdx.x % 4 * 4;
  const uint64_t number = warp / Tile::bundles * 16 + threadIdx.x % 32 / 4;
  const Strip upper(x, y, number, batch, channel), lower(x, y, number + 8, batch, channel);

  wait_for_earlier_kernels();
  Four filters[Tile::taps][2];
  load_filters(filters, weight, bundle);

  float sums[Tile::height][2][4];  // Unrolled, only the unfinished rows take up registers.
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float start = bias ? float(bias[channel + i]) : 0.0f;
#pragma unroll
    for (int row = 0; row < Tile::height; ++row) {
      sums[row][i / 2][i % 2] = sums[row][i / 2][2 + i % 2] = start;
    }
  }

#pragma unroll
  for (int row = 0; row < Tile::in_height; ++row) {
#pragma unroll
    for (int q = 0; q < WINDOW_WIDTH; ++q) {
      const Four above = upper.load(row, q * DILATION_WIDTH);
      const Four below = lower.load(row, q * DILATION_WIDTH);
#pragma unroll
      for (int p = 0; p < WINDOW_HEIGHT; ++p) {
        const int start = row - p * DILATION_HEIGHT, out_row = start / STRIDE_HEIGHT;
        if (start < 0 || start % STRIDE_HEIGHT != 0 || out_row >= Tile::height) continue;
        add_tap(sums[out_row], above, below, filters[p * WINDOW_WIDTH + q]);
        if (p == WINDOW_HEIGHT - 1 && q == WINDOW_WIDTH - 1) {
          upper.write(out_row, &sums[out_row][0][0], &sums[out_row][1][0]);
          lower.write(out_row, &sums[out_row][0][2], &sums[out_row][1][2]);
        }
      }
    }
  }
}

void launch(const Element* x, const Element* weight, const Element* bias, Element* y, int64_t batch,
            unsigned blocks, cudaStream_t stream) {
  launch_kernel<conv_kernel>(blocks, 0, stream, x, weight, bias, y, batch);
}
