// One thread owns every output whose number is its own plus a multiple of the grid's size.
// New: the window's size and the type are template parameters, so the compiler does the unrolling.
// Requires fewer than 2^31 outputs.

struct Pool {
  int planes, height, width, out_height, out_width, window, stride, padding, dilation;
};

// Unlike fmaxf, this lets a NaN win, as PyTorch does.
template <typename T>
__device__ T larger(T best, T value) {
  return value > best || isnan(value) ? value : best;
}

// The largest value under one window. Window is its size, or 0 to take that from `pool`.
template <typename T, int Window>
__device__ T window_max(const T* plane, int top, int left, Pool pool) {
  const int window = Window > 0 ? Window : pool.window;
  T best = -INFINITY;
#pragma unroll
  for (int p = 0; p < window; ++p) {
#pragma unroll
    for (int q = 0; q < window; ++q) {
      const int row = top + p * pool.dilation, column = left + q * pool.dilation;
      const bool inside = row >= 0 && row < pool.height && column >= 0 && column < pool.width;
      best = larger<T>(best, inside ? plane[row * pool.width + column] : -INFINITY);
    }
  }
  return best;
}

template <typename T, int Window>
__global__ void max_pool_kernel(const T* x, T* y, Pool pool) {
  const unsigned outputs = pool.planes * pool.out_height * pool.out_width;
  const unsigned threads = gridDim.x * blockDim.x;
  for (unsigned index = blockIdx.x * blockDim.x + threadIdx.x; index < outputs; index += threads) {
    const int out_column = index % pool.out_width;
    const int out_row = index / pool.out_width % pool.out_height;
    const size_t plane = index / pool.out_width / pool.out_height;
    const int top = out_row * pool.stride - pool.padding;
    const int left = out_column * pool.stride - pool.padding;
    y[index] = window_max<T, Window>(x + plane * pool.height * pool.width, top, left, pool);
  }
}

static int multiprocessors() {
  int device, count;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device);
  return count;
}

template <typename T>
void launch(const T* x, T* y, Pool pool, int block_size, int blocks_per_sm) {
  auto kernel = max_pool_kernel<T, 0>;
  if (pool.window == 2) kernel = max_pool_kernel<T, 2>;
  if (pool.window == 3) kernel = max_pool_kernel<T, 3>;
  if (pool.window == 4) kernel = max_pool_kernel<T, 4>;
  kernel<<<multiprocessors() * blocks_per_sm, block_size>>>(x, y, pool);
}

void max_pool2d(const float* x, float* y, int planes, int height, int width, int out_height,
                int out_width, int window, int stride, int padding, int dilation,
                int block_size = 256, int blocks_per_sm = 8) {
  const Pool pool{planes, height, width, out_height, out_width, window, stride, padding, dilation};
  launch(x, y, pool, block_size, blocks_per_sm);
}

void max_pool2d_double(const double* x, double* y, int planes, int height, int width,
                       int out_height, int out_width, int window, int stride, int padding,
                       int dilation, int block_size = 256, int blocks_per_sm = 8) {
  const Pool pool{planes, height, width, out_height, out_width, window, stride, padding, dilation};
  launch(x, y, pool, block_size, blocks_per_sm);
}
