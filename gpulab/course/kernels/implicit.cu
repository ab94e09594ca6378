// One thread owns one output, and a block 16 maps by 16 pixels of one image.
// New: the unrolled matrix is never stored. Each tile of it is gathered straight from the image.
// Requires at most 65,535 images.

#include <stdexcept>

struct Conv {
  int batch, channels, height, width, maps, window, out_height, out_width;
};

constexpr int kTile = 16;

// Which cell of a window each row of the unrolled matrix stands for.
struct Tap {
  short channel, p, q;
};
constexpr int kMostTaps = 4096;
__constant__ Tap taps[kMostTaps];

static void fill_taps(int channels, int window) {
  const int depth = channels * window * window;
  if (depth > kMostTaps) throw std::invalid_argument("the filters have too many weights");
  Tap table[kMostTaps];
  for (int row = 0; row < depth; ++row) {
    table[row] = {short(row / window / window), short(row / window % window), short(row % window)};
  }
  cudaMemcpyToSymbol(taps, table, depth * sizeof(Tap));
}

// A cell of the unrolled matrix, fetched from the image. `corner` is the window's first cell.
__device__ float unrolled(const float* corner, int row, Conv conv) {
  const Tap tap = taps[row];
  return corner[(tap.channel * conv.height + tap.p) * conv.width + tap.q];
}

__global__ void conv_kernel(const float* x, const float* weight, float* y, Conv conv) {
  __shared__ float weight_tile[kTile][kTile], input_tile[kTile][kTile];
  const int depth = conv.channels * conv.window * conv.window;
  const int pixels = conv.out_height * conv.out_width;
  const int pixel = blockIdx.x * kTile + threadIdx.x, map = blockIdx.y * kTile + threadIdx.y;
  const size_t image = blockIdx.z;
  const float* corner = x + image * conv.channels * conv.height * conv.width +
                        pixel / conv.out_width * conv.width + pixel % conv.out_width;

  float sum = 0.0f;
  for (int start = 0; start < depth; start += kTile) {
    const int column = start + threadIdx.x, row = start + threadIdx.y;
    weight_tile[threadIdx.y][threadIdx.x] =
        map < conv.maps && column < depth ? weight[map * depth + column] : 0.0f;
    input_tile[threadIdx.y][threadIdx.x] =
        row < depth && pixel < pixels ? unrolled(corner, row, conv) : 0.0f;
    __syncthreads();  // Or a thread could multiply cells that are not yet written.
    for (int k = 0; k < kTile; ++k) sum += weight_tile[threadIdx.y][k] * input_tile[k][threadIdx.x];
    __syncthreads();  // Or the next step could overwrite cells that are still being read.
  }
  if (map < conv.maps && pixel < pixels) y[(image * conv.maps + map) * pixels + pixel] = sum;
}

void conv2d(const float* x, const float* weight, float* y, int batch, int channels, int height,
            int width, int maps, int window, int out_height, int out_width) {
  const Conv conv{batch, channels, height, width, maps, window, out_height, out_width};
  fill_taps(channels, window);
  const dim3 grid((out_height * out_width + kTile - 1) / kTile, (maps + kTile - 1) / kTile, batch);
  conv_kernel<<<grid, dim3(kTile, kTile)>>>(x, weight, y, conv);
}
