// One thread owns 16 bytes of one output pixel: eight half channels, or four float ones.
// New: the window is unrolled and has no branches, so several loads can be under way at once.
// x is [batch][height][width][channels].
// Requires whole packs, fewer than 2^31 of them, and a window of 2 or 3.

#include <cuda_fp16.h>

#include <stdexcept>

struct Pool {
  int batch, channels, height, width, out_height, out_width, window, stride, padding;
};

template <typename T>
struct alignas(16) Pack {
  static constexpr int size = 16 / sizeof(T);
  T part[size];
};

// A reduction makes one channel's result from a window's packs. Where the window hangs over the
// padding, `inside` is false and the pack is a second copy of the nearest pixel of the image.
struct Max {
  __device__ static half larger(half a, half b) { return __hmax_nan(a, b); }
  __device__ static float larger(float a, float b) { return b > a || isnan(b) ? b : a; }

  template <typename T, int Cells>
  __device__ static T reduce(const Pack<T> (&packs)[Cells], const bool*, int channel) {
    T best = packs[0].part[channel];  // A second copy cannot change a maximum.
    for (int i = 1; i < Cells; ++i) best = larger(best, packs[i].part[channel]);
    return best;
  }
};

struct Average {
  template <typename T, int Cells>
  __device__ static T reduce(const Pack<T> (&packs)[Cells], const bool* inside, int channel) {
    float sum = 0.0f;  // A sum in half would round at every step, and overflow past 65504.
    for (int i = 0; i < Cells; ++i) sum += inside[i] ? float(packs[i].part[channel]) : 0.0f;
    return T(sum * (1.0f / Cells));
  }
};

template <typename Reduction, typename T, int Window>
__global__ void pool_kernel(const Pack<T>* x, Pack<T>* y, Pool pool) {
  const int per_pixel = pool.channels / Pack<T>::size;
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= pool.batch * pool.out_height * pool.out_width * per_pixel) return;

  const unsigned pixel = index / per_pixel;
  const int left = pixel % pool.out_width * pool.stride - pool.padding;
  const int top = pixel / pool.out_width % pool.out_height * pool.stride - pool.padding;
  const size_t image = pixel / pool.out_width / pool.out_height;
  x += image * pool.height * pool.width * per_pixel + index % per_pixel;

  Pack<T> packs[Window * Window];  // In registers, because every index is known when compiling.
  bool inside[Window * Window];
#pragma unroll
  for (int i = 0; i < Window * Window; ++i) {
    const int row = min(max(top + i / Window, 0), pool.height - 1);
    const int column = min(max(left + i % Window, 0), pool.width - 1);
    inside[i] = row == top + i / Window && column == left + i % Window;
    packs[i] = x[(row * pool.width + column) * per_pixel];  // No branch stands before a load.
  }
  Pack<T> result;
#pragma unroll
  for (int i = 0; i < Pack<T>::size; ++i) result.part[i] = Reduction::reduce(packs, inside, i);
  y[index] = result;
}

template <typename Reduction, typename T>
void launch(const T* x, T* y, Pool pool, int block_size) {
  if (pool.channels % Pack<T>::size != 0)
    throw std::invalid_argument("channels must fill 16 bytes");
  if (pool.window < 2 || pool.window > 3) throw std::invalid_argument("the window must be 2 or 3");
  const auto kernel =
      pool.window == 2 ? pool_kernel<Reduction, T, 2> : pool_kernel<Reduction, T, 3>;
  const int threads =
      pool.batch * pool.out_height * pool.out_width * (pool.channels / Pack<T>::size);
  kernel<<<(threads - 1) / block_size + 1, block_size>>>((const Pack<T>*)x, (Pack<T>*)y, pool);
}

void max_pool2d(const half* x, half* y, int batch, int channels, int height, int width,
                int out_height, int out_width, int window, int stride, int padding,
                int block_size = 128) {
  const Pool pool{batch, channels, height, width, out_height, out_width, window, stride, padding};
  launch<Max>(x, y, pool, block_size);
}

void max_pool2d_float(const float* x, float* y, int batch, int channels, int height, int width,
                      int out_height, int out_width, int window, int stride, int padding,
                      int block_size = 128) {
  const Pool pool{batch, channels, height, width, out_height, out_width, window, stride, padding};
  launch<Max>(x, y, pool, block_size);
}

void avg_pool2d(const half* x, half* y, int batch, int channels, int height, int width,
                int out_height, int out_width, int window, int stride, int padding,
                int block_size = 128) {
  const Pool pool{batch, channels, height, width, out_height, out_width, window, stride, padding};
  launch<Average>(x, y, pool, block_size);
}

void avg_pool2d_float(const float* x, float* y, int batch, int channels, int height, int width,
                      int out_height, int out_width, int window, int stride, int padding,
                      int block_size = 128) {
  const Pool pool{batch, channels, height, width, out_height, out_width, window, stride, padding};
  launch<Average>(x, y, pool, block_size);
}
