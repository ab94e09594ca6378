// A warp owns M maps by 64 pixels, and a block the band of the image that its warps' pixels cover.
// New: the band is staged once, and serves every filter row of every warp with no barrier between.
// Requires a window of at most 8x8, and a band that fits in shared memory.

#include <mma.h>

#include <stdexcept>

using namespace nvcuda;

struct Conv {
  int batch, channels, height, width, maps, window, out_height, out_width;
};

constexpr int K = 16;  // The depth of one product: a Strip from each of two channels.
constexpr int kWarpPixels = 64;

// One row of a window or of a filter, padded with zeros to 16 bytes.
struct alignas(16) Strip {
  half cell[8];
};

__device__ Strip read_strip(const float* first, int length) {
  Strip strip;
#pragma unroll
  for (int q = 0; q < 8; ++q) strip.cell[q] = q < length ? first[q] : 0.0f;
  return strip;
}

template <int M, int N>
__global__ void conv_kernel(const float* x, const float* weight, float* y, Conv conv) {
  __shared__ __align__(32) Strip filters[8][M][2];  // [p][map][channel]
  extern __shared__ __align__(32) Strip band[];     // [pixel][channel]
  const int lane = threadIdx.x, warp = threadIdx.y;
  const int thread = warp * warpSize + lane, threads = blockDim.y * warpSize;
  const int pixels = conv.out_height * conv.out_width, block_pixels = blockDim.y * kWarpPixels;
  const int bands = (pixels + block_pixels - 1) / block_pixels;
  const int first_pixel = blockIdx.x % bands * block_pixels, first_map = blockIdx.y * M;
  const size_t image = blockIdx.x / bands;
  const int busy_warps = min(blockDim.y, (pixels - first_pixel + kWarpPixels - 1) / kWarpPixels);
  const int band_pixels = busy_warps * kWarpPixels + (conv.window - 1) * conv.out_width;
  x += image * conv.channels * conv.height * conv.width;

  wmma::fragment<wmma::accumulator, M, N, K, float> sums[kWarpPixels / N];
  for (auto& sum : sums) wmma::fill_fragment(sum, 0.0f);
  for (int pair = 0; pair < conv.channels; pair += 2) {
    const int channel = pair + thread % 2;
    const int length = channel < conv.channels ? conv.window : 0;
    for (int i = thread / 2; i < conv.window * M; i += threads / 2) {
      const int p = i / M, map = first_map + i % M;
      const int offset = ((map * conv.channels + channel) * conv.window + p) * conv.window;
      filters[p][i % M][thread % 2] = read_strip(weight + offset, map < conv.maps ? length : 0);
    }
    for (int i = thread / 2; i < band_pixels; i += threads / 2) {
      const int row = (first_pixel + i) / conv.out_width,
                column = (first_pixel + i) % conv.out_width;
      const int offset = (channel * conv.height + row) * conv.width + column;
      band[2 * i + thread % 2] = read_strip(x + offset, row < conv.height ? length : 0);
    }
    __syncthreads();  // Or a warp could multiply strips that are not yet written.

    for (int p = 0; p < conv.window && warp < busy_warps; ++p) {
      wmma::fragment<wmma::matrix_a, M, N, K, half, wmma::row_major> a;
      wmma::fragment<wmma::matrix_b, M, N, K, half, wmma::col_major> b;
      wmma::load_matrix_sync(a, filters[p][0][0].cell, K);
      // Row p of a window is row 0 of the window p pixels below it, and that is staged already.
      const Strip* strips = band + 2 * (warp * kWarpPixels + p * conv.out_width);
#pragma unroll
      for (int tile = 0; tile < kWarpPixels / N; ++tile) {
        wmma::load_matrix_sync(b, strips[2 * tile * N].cell, K);
        wmma::mma_sync(sums[tile], a, b, sums[tile]);
      }
    }
    __syncthreads();  // Or the band could be overwritten while it is still being read.
  }

  float* result = reinterpret_cast<float*>(band) + warp * M * N;  // The band is free now.
  y += (image * conv.maps + first_map) * pixels;
#pragma unroll
  for (int tile = 0; tile < kWarpPixels / N; ++tile) {
    wmma::store_matrix_sync(result, sums[tile], N, wmma::mem_row_major);
    __syncwarp();  // Or a lane could read a cell that another lane has not yet stored.
    const int pixel = first_pixel + warp * kWarpPixels + tile * N + lane % N;
    for (int i = lane; i < M * N && first_map + i / N < conv.maps; i += warpSize) {
      if (pixel < pixels) y[i / N * pixels + pixel] = result[i];
    }
    __syncwarp();  // Or the next tile could overwrite this one too soon.
  }
}

template <int M, int N>
void launch(const float* x, const float* weight, float* y, Conv conv, int block_height) {
  const int block_pixels = block_height * kWarpPixels;
  const int band_bytes = (block_pixels + (conv.window - 1) * conv.out_width) * 2 * sizeof(Strip);
  if (conv.window > 8) throw std::invalid_argument("the window must be at most 8");
  if (band_bytes > 60 * 1024) throw std::invalid_argument("the band exceeds shared memory");
  // Past 48 KB a kernel has to ask. With the filters this stays within a T4's 64 KB.
  cudaFuncSetAttribute(conv_kernel<M, N>, cudaFuncAttributeMaxDynamicSharedMemorySize, band_bytes);
  const int bands = (conv.out_height * conv.out_width + block_pixels - 1) / block_pixels;
  const dim3 grid(conv.batch * bands, (conv.maps + M - 1) / M);
  conv_kernel<M, N><<<grid, dim3(32, block_height), band_bytes>>>(x, weight, y, conv);
}

void conv2d(const float* x, const float* weight, float* y, int batch, int channels, int height,
            int width, int maps, int window, int out_height, int out_width, int block_height = 8) {
  const Conv conv{batch, channels, height, width, maps, window, out_height, out_width};
  if (maps <= 8) {
    launch<8, 32>(x, weight, y, conv, block_height);  // Fewer rows of the tile go to waste.
  } else {
    launch<16, 16>(x, weight, y, conv, block_height);
  }
}
