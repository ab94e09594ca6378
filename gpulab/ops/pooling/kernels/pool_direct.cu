// Pooling straight from global memory. A thread owns a tile of outputs for LANES channels.
//
// With channels last those make one wide load, whatever the window and the width, and the caches
// serve the overlap between neighbouring tiles. It also takes rows too long for pool_staged.cu.

#include "pooling.cuh"

__global__ void __launch_bounds__(THREADS)
    pool_kernel(const Element* __restrict__ x, Element* __restrict__ y, int64_t planes) {
  const Place<Rows::tiles, Columns::tiles, INNER / LANES> tile(thread_number());
  wait_for_earlier_kernels();
  if (tile.plane >= planes) return;
  pool_tile<LANES>(x + tile.plane * kPlane + tile.depth * LANES,
                   y + tile.plane * kOutPlane + tile.depth * LANES, tile.row, tile.column);
}

void launch(const Element* x, Element* y, int64_t planes, unsigned blocks, cudaStream_t stream) {
  launch_kernel<pool_kernel>(blocks, 0, stream, x, y, planes);
}
