// Convolution of any shape. A warp owns 16 maps by 32 pixels of y.
//
// Each lane gathers its operands straight from global memory. That is slow, but it needs no shared
// memory and has no limits, so it takes whatever conv_rolling.cu cannot.

#include "convolution.cuh"

constexpr int kTaps = CHANNELS * WINDOW_HEIGHT * WINDOW_WIDTH;
constexpr int kPixelTiles = 4, kMapTiles = divide_up(MAPS, 16);
constexpr int64_t kPixels = int64_t{RESULT_HEIGHT} * RESULT_WIDTH;

struct Pixel {
  int64_t image;
  int row, column;

  __device__ static Pixel numbered(int64_t number) {
    const int64_t rest = number % kPixels;
    return {number / kPixels, int(rest / RESULT_WIDTH), int(rest % RESULT_WIDTH)};
  }
};

// The sums for one cell (down, across) of each pixel's pooling window.
__device__ void convolve(float (&sums)[kPixelTiles][4], const Element* x, const Element* weight,
                         int group, int map, const Pixel (&pixels)[kPixelTiles], int down,
                         int across) {
  const int member = threadIdx.x % 4;
  for (int start = 0; start < kTaps; start += kDepth) {
    Operands upper, lower, columns[kPixelTiles];
#pragma unroll
    for (int i = 0; i < kLaneDepth; ++i) {
      const int tap = start + member * kLaneDepth + i;
      const int channel = tap / (WINDOW_HEIGHT * WINDOW_WIDTH);
      const int p = tap / WINDOW_WIDTH % WINDOW_HEIGHT, q = tap % WINDOW_WIDTH;
      upper.part[i] = weight_at(weight, group, map, channel, p, q);
      lower.part[i] = weight_at(weight, group, map + 8, channel, p, q);
#pragma unroll
      for (int tile = 0; tile < kPixelTiles; ++tile) {
        // With ceil_mode a pool can overhang. It then sees the last pixel twice, which is harmless.
        const int out_row = min(pixels[tile].row * POOL_HEIGHT + down, OUT_HEIGHT - 1);
        const int out_column = min(pixels[tile].column * POOL_WIDTH + across, OUT_WIDTH - 1);
        const int row = out_row * STRIDE_HEIGHT - PAD_TOP + p * DILATION_HEIGHT;
        const int column = out_column * STRIDE_WIDTH - PAD_LEFT + q * DILATION_WIDTH;
        const Element* image = x + pixels[tile].image * Input::image;
        columns[tile].part[i] =
            tap < kTaps && in_image(row, column)
                ? to_operand(image[Input::at(group * CHANNELS + channel, row, column)])
                : Operand(0.0f);
      }
    }
#pragma unroll
    for (int tile = 0; tile < kPixelTiles; ++tile) {
      multiply_add(sums[tile], a_operand(upper, lower), bit_cast<uint2>(columns[tile]));
    }
  }
}

__global__ void __launch_bounds__(THREADS)
    conv_kernel(const Element* __restrict__ x, const Element* __restrict__ weight,
                const Element* __restrict__ bias, Element* __restrict__ y, int64_t batch) {
  const int lane = threadIdx.x % warpSize;
  const int64_t warp = (int64_t{blockIdx.x} * THREADS + threadIdx.x) / warpSize;
  const int map = warp % kMapTiles * 16 + lane / 4, group = warp / kMapTiles % GROUPS;
  const int64_t first = warp / kMapTiles / GROUPS * kPixelTiles * 8, count = batch * kPixels;
  wait_for_earlier_kernels();
  if (first >= count) return;

  Pixel pixels[kPixelTiles];
  float best[kPixelTiles][4] = {};  // Starting a maximum at zero is the ReLU.
#pragma unroll
  for (int tile = 0; tile < kPixelTiles; ++tile) {
    pixels[tile] = Pixel::numbered(min(first + tile * 8 + lane / 4, count - 1));
  }
#pragma unroll 1
  for (int cell = 0; cell < POOL_HEIGHT * POOL_WIDTH; ++cell) {
    float sums[kPixelTiles][4] = {};
    convolve(sums, x, weight, group, map, pixels, cell / POOL_WIDTH, cell % POOL_WIDTH);
#pragma unroll
    for (int i = 0; i < kPixelTiles * 4; ++i) {
      const float value = sums[i / 4][i % 4] + bias_at(bias, group, map + i % 4 / 2 * 8);
      best[i / 4][i % 4] = FUSED ? larger(best[i / 4][i % 4], value) : value;
    }
  }

#pragma unroll
  for (int i = 0; i < kPixelTiles * 4; ++i) {
    const int64_t number = first + i / 4 * 8 + lane % 4 * 2 + i % 2;
    const int own_map = map + i % 4 / 2 * 8;
    if (number >= count || own_map >= MAPS) continue;
    const Pixel pixel = Pixel::numbered(number);
    Element* image = y + pixel.image * Result::image;
    image[Result::at(group * MAPS + own_map, pixel.row, pixel.column)] =
        Element(best[i / 4][i % 4]);
  }
}

void launch(const Element* x, const Element* weight, const Element* bias, Element* y, int64_t batch,
            unsigned blocks, cudaStream_t stream) {
  launch_kernel<conv_kernel>(blocks, 0, stream, x, weight, bias, y, batch);
}
