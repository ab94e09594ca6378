// A warp owns 16 maps by 64 pixels, and a block the band of the image that its warps' pixels cover.
// New: mma.sync says which lane holds what, so operands are plain loads and sums go straight to y.
// Requires a window of at most 8x8, and a band that fits in shared memory.

#include <cuda_fp16.h>

#include <stdexcept>

struct Conv {
  int batch, channels, height, width, maps, window, out_height, out_width;
};

constexpr int M = 16, N = 8;  // The depth is 16: a Strip from each of two channels.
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

// sum += A * B, for an A of 16x16 halves and a B of 16x8.
__device__ void multiply_add(float (&sum)[4], uint4 a, uint2 b) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
      " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
#else  // A T4 takes half the depth at a time.
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3},{%4,%5},{%8},{%0,%1,%2,%3};"
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3},{%6,%7},{%9},{%0,%1,%2,%3};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
#endif
}

__global__ void conv_kernel(const float* x, const float* weight, float* y, Conv conv) {
  __shared__ __align__(32) Strip filters[8][M][2];  // [p][map][channel]
  extern __shared__ __align__(32) Strip band[];     // [pixel][channel]
  const int lane = threadIdx.x, warp = threadIdx.y, group = lane / 4, member = lane % 4;
  const int thread = warp * warpSize + lane, threads = blockDim.y * warpSize;
  const int pixels = conv.out_height * conv.out_width, block_pixels = blockDim.y * kWarpPixels;
  const int bands = (pixels + block_pixels - 1) / block_pixels;
  const int first_pixel = blockIdx.x % bands * block_pixels, first_map = blockIdx.y * M;
  const size_t image = blockIdx.x / bands;
  const int busy_warps = min(blockDim.y, (pixels - first_pixel + kWarpPixels - 1) / kWarpPixels);
  const int band_pixels = busy_warps * kWarpPixels + (conv.window - 1) * conv.out_width;
  x += image * conv.channels * conv.height * conv.width;

  float sums[kWarpPixels / N][4] = {};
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
      const uint2 upper = reinterpret_cast<const uint2*>(filters[p][group])[member];
      const uint2 lower = reinterpret_cast<const uint2*>(filters[p][group + 8])[member];
      const uint4 a = make_uint4(upper.x, lower.x, upper.y, lower.y);
      // Row p of a window is row 0 of the window p pixels below it, and that is staged already.
      const Strip* strips = band + 2 * (warp * kWarpPixels + p * conv.out_width);
#pragma unroll
      for (int tile = 0; tile < kWarpPixels / N; ++tile) {
        const uint2 b = reinterpret_cast<const uint2*>(strips + 2 * (tile * N + group))[member];
        multiply_add(sums[tile], a, b);
      }
    }
    __syncthreads();  // Or the band could be overwritten while it is still being read.
  }

  y += (image * conv.maps + first_map) * pixels;
#pragma unroll
  for (int i = 0; i < kWarpPixels / N * 4; ++i) {
    const int map = group + i % 4 / 2 * 8;
    const int pixel = first_pixel + warp * kWarpPixels + i / 4 * N + 2 * member + i % 2;
    if (first_map + map < conv.maps && pixel < pixels) y[map * pixels + pixel] = sums[i / 4][i % 4];
  }
}

static void launch(const float* x, const float* weight, float* y, Conv conv, int block_height) {
  const int block_pixels = block_height * kWarpPixels;
  const int band_bytes = (block_pixels + (conv.window - 1) * conv.out_width) * 2 * sizeof(Strip);
  if (conv.window > 8) throw std::invalid_argument("the window must be at most 8");
  if (band_bytes > 60 * 1024) throw std::invalid_argument("the band exceeds shared memory");
  // Past 48 KB a kernel has to ask. With the filters this stays within a T4's 64 KB.
  cudaFuncSetAttribute(conv_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, band_bytes);
  const int bands = (conv.out_height * conv.out_width + block_pixels - 1) / block_pixels;
  const dim3 grid(conv.batch * bands, (conv.maps + M - 1) / M);
  conv_kernel<<<grid, dim3(32, block_height), band_bytes>>>(x, weight, y, conv);
}

void conv2d(const float* x, const float* weight, float* y, int batch, int channels, int height,
            int width, int maps, int window, int out_height, int out_width, int block_height = 8) {
  const Conv conv{batch, channels, height, width, maps, window, out_height, out_width};
  launch(x, weight, y, conv, block_height);
}
