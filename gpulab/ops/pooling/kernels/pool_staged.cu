// Pooling through shared memory. A block owns BLOCK_PLANES whole planes, or a band of one plane.
//
// Rows in NCHW have any length and start at any address, so wide loads cannot follow windows. But a
// band of whole rows is one run of memory. The block copies that run in with 16-byte loads, pools
// it in shared memory, and copies its outputs, which are one run too, out with 16-byte stores.

#include "pooling.cuh"

constexpr int kWide = 16 / sizeof(Element);
constexpr int kBands = divide_up(Rows::tiles, BAND_TILES);
constexpr int kRow = WIDTH * INNER, kOutRow = OUT_WIDTH * INNER;

// On the way in this needs no registers, so a block can have its whole run under way at once.
template <bool Inward>
__device__ __forceinline__ void copy_wide(Element* to, const Element* from) {
  if (!Inward) return write_pack(to, load_pack<kWide>(from));
#if __CUDA_ARCH__ >= 800
  const unsigned shared = __cvta_generic_to_shared(to);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared), "l"(from) : "memory");
#else
  store_pack(to, load_pack<kWide>(from));
#endif
}

__device__ __forceinline__ void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// How far past a 16-byte boundary a run starts. Its copy in shared memory starts as far past one.
__device__ __forceinline__ int skew(const Element* run) {
  return reinterpret_cast<uintptr_t>(run) % 16 / sizeof(Element);
}

template <bool Inward>
__device__ __forceinline__ void copy_run(Element* to, const Element* from, int count) {
  const int head = min((kWide - skew(Inward ? from : to)) % kWide, count);
  const int tail = head + (count - head) / kWide * kWide;
#pragma unroll 1
  for (int i = head + threadIdx.x * kWide; i < tail; i += THREADS * kWide) {
    copy_wide<Inward>(to + i, from + i);
  }
  const int loose = threadIdx.x < head ? threadIdx.x : tail + threadIdx.x - head;
  if (loose < count) to[loose] = from[loose];
}

__global__ void __launch_bounds__(THREADS)
    pool_kernel(const Element* __restrict__ x, Element* __restrict__ y, int64_t planes) {
  extern __shared__ __align__(16) unsigned char shared[];
  const int64_t plane = int64_t(blockIdx.x / kBands) * BLOCK_PLANES;
  const int more_planes = min(int64_t{BLOCK_PLANES}, planes - plane) - 1;
  const int first_tile = blockIdx.x % kBands * BAND_TILES;
  const int tile_rows = min(BAND_TILES, Rows::tiles - first_tile);

  const int top = Rows::nearest(Rows::start(first_tile), 0);
  const int bottom = Rows::nearest(Rows::start(first_tile + tile_rows - 1), Rows::reach - 1) + 1;
  const int out_top = first_tile * TILE_HEIGHT;
  const int out_rows = min(tile_rows * TILE_HEIGHT, OUT_HEIGHT - out_top);
  x += plane * kPlane + Offset(top) * kRow;
  y += plane * kOutPlane + Offset(out_top) * kOutRow;
  Element* inputs = reinterpret_cast<Element*>(shared) + skew(x);
  Element* outputs = reinterpret_cast<Element*>(shared + INPUT_BYTES) + skew(y);

  wait_for_earlier_kernels();
  copy_run<true>(inputs, x, more_planes * kPlane + (bottom - top) * kRow);
  wait_for_copies();
  __syncthreads();  // Or a thread could pool cells that have not arrived.

  constexpr int per_row = Columns::tiles * INNER;
  const int tiles = (more_planes * BAND_TILES + tile_rows) * per_row;
#pragma unroll 1
  for (unsigned tile = threadIdx.x; tile < tiles; tile += THREADS) {
    const int local_plane = tile / per_row / BAND_TILES, channel = tile % INNER;
    pool_tile<1>(inputs + local_plane * int(kPlane) + channel - top * kRow,
                 outputs + local_plane * int(kOutPlane) + channel - out_top * kOutRow,
                 first_tile + tile / per_row % BAND_TILES, tile % per_row / INNER);
  }
  __syncthreads();  // Or outputs could be copied before they are written.
  copy_run<false>(y, outputs, more_planes * kOutPlane + out_rows * kOutRow);
}

void launch(const Element* x, Element* y, int64_t planes, unsigned blocks, cudaStream_t stream) {
  launch_kernel<pool_kernel>(blocks, SHARED_BYTES, stream, x, y, planes);
}
