// In the first kernel one thread owns one cell of the unrolled matrix; in the second, one output.
// New: every window is copied out as a column, and then the convolution is a tiled matrix product:
// y[maps][pixels] = weight[maps][depth] * unrolled[depth][pixels], for each image.

struct Conv {
  int batch, channels, height, width, maps, window, out_height, out_width;
};

constexpr int kTile = 16;
constexpr int kImagesAtOnce = 250;  // The whole batch, unrolled, may not fit in memory.

__global__ void unroll_kernel(const float* x, float* unrolled, Conv conv) {
  const int pixels = conv.out_height * conv.out_width, depth = gridDim.y;
  const int pixel = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y;
  const size_t image = blockIdx.z;
  if (pixel >= pixels) return;

  const int channel = row / conv.window / conv.window;
  const int p = row / conv.window % conv.window, q = row % conv.window;
  x += (image * conv.channels + channel) * conv.height * conv.width;
  unrolled[(image * depth + row) * pixels + pixel] =
      x[(pixel / conv.out_width + p) * conv.width + pixel % conv.out_width + q];
}

__global__ void product_kernel(const float* unrolled, const float* weight, float* y, Conv conv) {
  __shared__ float weight_tile[kTile][kTile], input_tile[kTile][kTile];
  const int depth = conv.channels * conv.window * conv.window;
  const int pixels = conv.out_height * conv.out_width;
  const int pixel = blockIdx.x * kTile + threadIdx.x, map = blockIdx.y * kTile + threadIdx.y;
  const size_t image = blockIdx.z;
  unrolled += image * depth * pixels;

  float sum = 0.0f;
  for (int start = 0; start < depth; start += kTile) {
    const int column = start + threadIdx.x, row = start + threadIdx.y;
    weight_tile[threadIdx.y][threadIdx.x] =
        map < conv.maps && column < depth ? weight[map * depth + column] : 0.0f;
    input_tile[threadIdx.y][threadIdx.x] =
        row < depth && pixel < pixels ? unrolled[row * pixels + pixel] : 0.0f;
    __syncthreads();  // Or a thread could multiply cells that are not yet written.
    for (int k = 0; k < kTile; ++k) sum += weight_tile[threadIdx.y][k] * input_tile[k][threadIdx.x];
    __syncthreads();  // Or the next step could overwrite cells that are still being read.
  }
  if (map < conv.maps && pixel < pixels) y[(image * conv.maps + map) * pixels + pixel] = sum;
}

void conv2d(const float* x, const float* weight, float* y, int batch, int channels, int height,
            int width, int maps, int window, int out_height, int out_width) {
  const Conv conv{batch, channels, height, width, maps, window, out_height, out_width};
  const size_t depth = channels * window * window, pixels = out_height * out_width;
  float* unrolled;
  cudaMallocAsync(&unrolled, min(batch, kImagesAtOnce) * depth * pixels * sizeof(float), 0);
  for (int first = 0; first < batch; first += kImagesAtOnce) {
    const int images = min(kImagesAtOnce, batch - first);
    unroll_kernel<<<dim3((pixels + 255) / 256, depth, images), 256>>>(x, unrolled, conv);
    const dim3 grid((pixels + kTile - 1) / kTile, (maps + kTile - 1) / kTile, images);
    product_kernel<<<grid, dim3(kTile, kTile)>>>(unrolled, weight, y, conv);
    x += size_t(images) * channels * height * width;
    y += images * maps * pixels;
  }
  cudaFreeAsync(unrolled, 0);
}
