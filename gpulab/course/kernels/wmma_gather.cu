// A block owns M maps by N pixels of one image. All its threads gather; its first warp multiplies.
// New: the tiles are half, and tensor cores do the product, adding up in float.
// Requires at most 65,535 images, and a block of at least one warp.

#include <mma.h>

#include <stdexcept>

using namespace nvcuda;

struct Conv {
  int batch, channels, height, width, maps, window, out_height, out_width;
};

constexpr int K = 16;  // The depth of one product.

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

template <int M, int N>
__global__ void conv_kernel(const float* x, const float* weight, float* y, Conv conv) {
  __shared__ __align__(32) half weight_tile[M][K], input_tile[K][N];
  __shared__ __align__(32) float result[M][N];
  const int depth = conv.channels * conv.window * conv.window;
  const int pixels = conv.out_height * conv.out_width;
  const int pixel = blockIdx.x * N + threadIdx.x, first_map = blockIdx.y * M;
  const int thread = threadIdx.y * N + threadIdx.x;
  const size_t image = blockIdx.z;
  const float* corner = x + image * conv.channels * conv.height * conv.width +
                        pixel / conv.out_width * conv.width + pixel % conv.out_width;

  wmma::fragment<wmma::accumulator, M, N, K, float> sum;
  wmma::fill_fragment(sum, 0.0f);
  for (int start = 0; start < depth; start += K) {
    for (int i = thread; i < M * K; i += N * blockDim.y) {
      const int map = first_map + i / K, column = start + i % K;
      weight_tile[i / K][i % K] =
          map < conv.maps && column < depth ? weight[map * depth + column] : 0.0f;
    }
    for (int k = threadIdx.y; k < K; k += blockDim.y) {
      const int row = start + k;
      input_tile[k][threadIdx.x] =
          row < depth && pixel < pixels ? unrolled(corner, row, conv) : 0.0f;
    }
    __syncthreads();  // Or the first warp could multiply cells that are not yet written.
    if (thread < warpSize) {
      wmma::fragment<wmma::matrix_a, M, N, K, half, wmma::row_major> a;
      wmma::fragment<wmma::matrix_b, M, N, K, half, wmma::row_major> b;
      wmma::load_matrix_sync(a, &weight_tile[0][0], K);
      wmma::load_matrix_sync(b, &input_tile[0][0], N);
      wmma::mma_sync(sum, a, b, sum);
    }
    __syncthreads();  // Or the next step could overwrite cells that are still being read.
  }

  // A fragment is stored whole, and the tile may hang over the edge of y: go through shared memory.
  if (thread < warpSize) wmma::store_matrix_sync(&result[0][0], sum, N, wmma::mem_row_major);
  __syncthreads();  // Or the other warps could read the result before it is there.
  for (int m = threadIdx.y; m < M && first_map + m < conv.maps; m += blockDim.y) {
    if (pixel < pixels)
      y[(image * conv.maps + first_map + m) * pixels + pixel] = result[m][threadIdx.x];
  }
}

template <int M, int N>
void launch(const float* x, const float* weight, float* y, Conv conv, int block_height) {
  if (N * block_height < 32) throw std::invalid_argument("the block must hold a whole warp");
  const dim3 grid((conv.out_height * conv.out_width + N - 1) / N, (conv.maps + M - 1) / M,
                  conv.batch);
  conv_kernel<M, N><<<grid, dim3(N, block_height)>>>(x, weight, y, conv);
}

void conv2d(const float* x, const float* weight, float* y, int batch, int channels, int height,
            int width, int maps, int window, int out_height, int out_width, int block_height = 8) {
  const Conv conv{batch, channels, height, width, maps, window, out_height, out_width};
  fill_taps(channels, window);
  if (maps <= 8) {
    launch<8, 32>(x, weight, y, conv, block_height);  // Fewer rows of the tile go to waste.
  } else {
    launch<16, 16>(x, weight, y, conv, block_height);
  }
}
