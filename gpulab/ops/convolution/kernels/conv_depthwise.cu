// Depthwise convolution with a small window, which memory holds back. The whole tile is unrolled,
// so the compiler can start the loads of many rows at once.

#include "depthwise.cuh"

constexpr int kInputRows = (Tile::height - 1) * STRIDE_HEIGHT + Tile::filter_height;

__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    conv_kernel(const Element* __restrict__ x, const Element* __restrict__ weight,
                const Element* __restrict__ bias, Element* __restrict__ y, int64_t batch) {
  const Place place;
  const bool exists = place.image < batch && place.map < Tile::all_maps;
  const int top = place.top(), left = place.left();
  x += place.first_input();
  y += place.first_output();

  wait_for_earlier_kernels();
  Floats filters[Tile::taps];
  load_filters(filters, weight, place.map);
  if (!exists) return;

  const Floats biases = biases_of(bias, place.map);
  Floats sums[Tile::height][Tile::width];  // Only the unfinished rows take up registers.
#pragma unroll
  for (int i = 0; i < Tile::height * Tile::width; ++i)
    sums[i / Tile::width][i % Tile::width] = biases;

#pragma unroll
  for (int row = 0; row < kInputRows; ++row) {
    Floats inputs[Tile::in_width];
#pragma unroll
    for (int column = 0; column < Tile::in_width; ++column) {
      const bool is_inside = unsigned(top + row) < HEIGHT && has_column(left, column);
      inputs[column] = to_floats(load_cell(x + Input::at(0, row, column), is_inside));
    }
#pragma unroll
    for (int p = 0; p < WINDOW_HEIGHT; ++p) {
      const int start = row - p * DILATION_HEIGHT, out_row = start / STRIDE_HEIGHT;
      if (start < 0 || start % STRIDE_HEIGHT != 0 || out_row >= Tile::height) continue;
      add_row(sums[out_row], filters + p * WINDOW_WIDTH, inputs);
      const bool is_in_y = OUT_HEIGHT % Tile::height == 0 || place.row + out_row < OUT_HEIGHT;
      if (p == WINDOW_HEIGHT - 1 && is_in_y) {
        write_row(y + out_row * Result::row, sums[out_row], OUT_WIDTH - place.column);
      }
    }
  }
}

void launch(const Element* x, const Element* weight, const Element* bias, Element* y, int64_t batch,
            unsigned blocks, cudaStream_t stream) {
  launch_kernel<conv_kernel>(blocks, 0, stream, x, weight, bias, y, batch);
}
