// Max pooling that also says where each maximum was. A thread owns one output for LANES channels.
//
// PyTorch picks the first of equal values and the last NaN, so the cells are visited in its order.

#include "pooling.cuh"

constexpr int kUnrolled = 8;

__global__ void __launch_bounds__(THREADS)
    pool_kernel(const Element* __restrict__ x, int64_t* __restrict__ indices,
                Element* __restrict__ y, int64_t planes) {
  const Place<OUT_HEIGHT, OUT_WIDTH, INNER / LANES> place(thread_number());
  wait_for_earlier_kernels();
  if (place.plane >= planes) return;
  const int top = Rows::start(place.row), left = Columns::start(place.column);
  x += place.plane * kPlane + place.depth * LANES;

  // If nothing beats minus infinity, the answer is the first cell that is past the padding.
  const int first_row = top + divide_up(max(-top, 0), DILATION_HEIGHT) * DILATION_HEIGHT;
  const int first_column = left + divide_up(max(-left, 0), DILATION_WIDTH) * DILATION_WIDTH;
  Real best[LANES];
  Offset where[LANES];
  for (int lane = 0; lane < LANES; ++lane) {
    best[lane] = -INFINITY;
    where[lane] = Offset(first_row) * WIDTH + first_column;
  }

#pragma unroll(kUnrolled)
  for (int i = 0; i < Rows::span; i += DILATION_HEIGHT) {
#pragma unroll(kUnrolled)
    for (int j = 0; j < Columns::span; j += DILATION_WIDTH) {
      const Offset cell = Offset(Rows::nearest(top, i)) * WIDTH + Columns::nearest(left, j);
      const auto pack = load_pack<LANES>(x + cell * INNER);
      const bool counts = Rows::inside(top, i) && Columns::inside(left, j);
#pragma unroll
      for (int lane = 0; lane < LANES; ++lane) {
        const Real value = pack.part[lane];
        if (counts && (value > best[lane] || value != value)) {
          best[lane] = value;
          where[lane] = cell;
        }
      }
    }
  }

  Pack<Element, LANES> result;
  for (int lane = 0; lane < LANES; ++lane) {
    result.part[lane] = Element(best[lane]);
    indices[thread_number() * LANES + lane] = where[lane];
  }
  write_pack(y + thread_number() * LANES, result);
}

void launch(const Element* x, int64_t* indices, Element* y, int64_t planes, unsigned blocks,
            cudaStream_t stream) {
  launch_kernel<pool_kernel>(blocks, 0, stream, x, indices, y, planes);
}
