// The gradient of either kind of pooling. A thread owns one input cell for LANES channels.
//
// It gathers from the windows that cover its cell. Scattering from the outputs would need the
// result zeroed first, and atomics whose order changes the rounding from run to run.

#include "pooling.cuh"

// The outputs whose windows span a position: at most `most`, ending at `last`.
template <typename Along>
struct Covering {
  static constexpr int most = least(divide_up(Along::span, Along::stride), Along::out_size);
  int padded, last;

  __device__ explicit Covering(int position)
      : padded(position + Along::before), last(min(padded / Along::stride, Along::out_size - 1)) {}
  __device__ bool includes(int output) const {
    return output >= 0 && padded - output * Along::stride < Along::span;
  }
};

__global__ void __launch_bounds__(THREADS)
    backward_kernel(const Element* __restrict__ grad_y, const int64_t* __restrict__ indices,
                    Element* __restrict__ grad_x, int64_t planes) {
  const Place<HEIGHT, WIDTH, INNER / LANES> place(thread_number());
  wait_for_earlier_kernels();
  if (place.plane >= planes) return;
  const Covering<Rows> rows(place.row);
  const Covering<Columns> columns(place.column);
  const int64_t cell = int64_t{place.row} * WIDTH + place.column;

  Real sums[LANES] = {};
  for (int i = 0; i < rows.most; ++i) {
    for (int j = 0; j < columns.most; ++j) {
      const int row = rows.last - i, column = columns.last - j;
      if (!rows.includes(row) || !columns.includes(column)) continue;
      const int64_t output = place.plane * kOutPlane + place.depth * LANES +
                             (Offset(row) * OUT_WIDTH + column) * INNER;
      const auto gradients = load_pack<LANES>(grad_y + output);
#pragma unroll
      for (int lane = 0; lane < LANES; ++lane) {
        if (AVERAGE || indices[output + lane] == cell) {
          sums[lane] += finish(Real(gradients.part[lane]), row, column);
        }
      }
    }
  }

  Pack<Element, LANES> result;
  for (int lane = 0; lane < LANES; ++lane) result.part[lane] = Element(sums[lane]);
  write_pack(grad_x + thread_number() * LANES, result);
}

void launch(const Element* grad_y, const int64_t* indices, Element* grad_x, int64_t planes,
            unsigned blocks, cudaStream_t stream) {
  launch_kernel<backward_kernel>(blocks, 0, stream, grad_y, indices, grad_x, planes);
}
