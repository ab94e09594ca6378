// y = 2 * (a * b + c) for one tile, in every shape and layout.

#include <mma.h>

using namespace nvcuda::wmma;

template <int M, int N, typename LayoutA, typename LayoutB, typename Sum>
__global__ void tile_kernel(const half* a, const half* b, const Sum* c, Sum* y, int pitch,
                            layout_t layout) {
  fragment<matrix_a, M, N, 16, half, LayoutA> left;
  fragment<matrix_b, M, N, 16, half, LayoutB> right;
  fragment<accumulator, M, N, 16, Sum> sum;
  load_matrix_sync(left, a, pitch);
  load_matrix_sync(right, b, pitch);
  load_matrix_sync(sum, c, pitch, layout);
  for (int i = 0; i < left.num_elements; ++i) left.x[i] = -left.x[i];
  for (int i = 0; i < right.num_elements; ++i) right.x[i] = -right.x[i];
  mma_sync(sum, left, right, sum);
  for (int i = 0; i < sum.num_elements; ++i) sum.x[i] += sum.x[i];
  store_matrix_sync(y, sum, pitch, layout);
}

template <int M, int N, typename Sum>
void with_layouts(const half* a, const half* b, const Sum* c, Sum* y, int pitch, int layouts) {
  using Kernel = void (*)(const half*, const half*, const Sum*, Sum*, int, layout_t);
  const Kernel kernels[] = {
      tile_kernel<M, N, row_major, row_major, Sum>, tile_kernel<M, N, col_major, row_major, Sum>,
      tile_kernel<M, N, row_major, col_major, Sum>, tile_kernel<M, N, col_major, col_major, Sum>};
  kernels[layouts & 3]<<<1, 32>>>(a, b, c, y, pitch, layouts & 4 ? mem_col_major : mem_row_major);
}

void product(const half* a, const half* b, const float* c, float* y, int rows, int pitch,
             int layouts) {
  if (rows == 16) with_layouts<16, 16>(a, b, c, y, pitch, layouts);
  if (rows == 8) with_layouts<8, 32>(a, b, c, y, pitch, layouts);
  if (rows == 32) with_layouts<32, 8>(a, b, c, y, pitch, layouts);
}

void half_product(const half* a, const half* b, const half* c, half* y, int pitch) {
  with_layouts<16, 16>(a, b, c, y, pitch, 0);
}
