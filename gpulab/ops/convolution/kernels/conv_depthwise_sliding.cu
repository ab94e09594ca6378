// Depthwise convolution with a large window, which arithmetic holds back. A thread slides down a
// tall tile in a loop, since unrolled the products would outgrow the instruction cache.

#include "depthwise.cuh"

// A step takes in STRIDE_HEIGHT rows, adds to so many rows of outputs, and finishes the first.
constexpr int kOpenRows = divide_up(Tile::filter_height, STRIDE_HEIGHT);
constexpr int kStepsAhead = 2;  // Whose inputs are on their way.

using Inputs = Floats[STRIDE_HEIGHT][Tile::in_width];  // Of one step.

// A step's inputs on their way. They stay mere bits, since a conversion would wait for the load.
struct Coming {
  Cell cells[STRIDE_HEIGHT][Tile::in_width];

  // x points at (top, left), which may lie in the padding.
  __device__ __forceinline__ void load(const Element* x, int top, int left, bool is_needed) {
#pragma unroll
    for (int row = 0; row < STRIDE_HEIGHT; ++row) {
      const bool has_row = is_needed && unsigned(top + row) < HEIGHT;
#pragma unroll
      for (int column = 0; column < Tile::in_width; ++column) {
        cells[row][column] =
            load_cell(x + Input::at(0, row, column), has_row && has_column(left, column));
      }
    }
  }

  __device__ __forceinline__ void convert(Inputs& inputs) const {
#pragma unroll
    for (int i = 0; i < STRIDE_HEIGHT * Tile::in_width; ++i) {
      const int row = i / Tile::in_width, column = i % Tile::in_width;
      inputs[row][column] = to_floats(cells[row][column]);
    }
  }
};

// The rows of outputs that are not finished yet, from the top down.
struct Sums {
  Floats rows[kOpenRows][Tile::width];

  __device__ __forceinline__ void open(int row, const Floats& biases) {
#pragma unroll
    for (int column = 0; column < Tile::width; ++column) rows[row][column] = biases;
  }

  __device__ __forceinline__ void add(const Floats (&filters)[Tile::taps], const Inputs& inputs) {
#pragma unroll
    for (int p = 0; p < WINDOW_HEIGHT; ++p) {
      const int down = p * DILATION_HEIGHT;
      add_row(rows[kOpenRows - 1 - down / STRIDE_HEIGHT], filters + p * WINDOW_WIDTH,
              inputs[down % STRIDE_HEIGHT]);
    }
  }

  // This takes no instructions: each row's next product simply goes to the other's register.
  __device__ __forceinline__ void move_up(const Floats& biases) {
#pragma unroll
    for (int i = 0; i < (kOpenRows - 1) * Tile::width; ++i) {
      rows[i / Tile::width][i % Tile::width] = rows[i / Tile::width + 1][i % Tile::width];
    }
    open(kOpenRows - 1, biases);
  }
};

__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    conv_kernel(const Element* __restrict__ x, const Element* __restrict__ weight,
                const Element* __restrict__ bias, Element* __restrict__ y, int64_t batch) {
  const Place place;
  const bool exists = place.image < batch && place.map < Tile::all_maps;
  const int top = place.top(), left = place.left();
  x += place.first_input();
  y += place.first_output();

  // Step s finishes the tile's row s - lag. Steps that would only add padding are left out.
  constexpr int lag = kOpenRows - 1;
  const int height = min(Tile::height, OUT_HEIGHT - place.row), columns = OUT_WIDTH - place.column;
  const int first = min(max(-top, 0) / STRIDE_HEIGHT, lag);
  const int end =
      max(min(divide_up(HEIGHT - top, STRIDE_HEIGHT), height + lag), max(height, first));
  const auto load = [&](Coming& coming, int step) {
    coming.load(x + step * STRIDE_HEIGHT * Input::row, top + step * STRIDE_HEIGHT, left,
                exists && step < end);
  };

  wait_for_earlier_kernels();
  Coming coming[kStepsAhead];
#pragma unroll
  for (int i = 0; i < kStepsAhead; ++i) load(coming[i], first + i);
  Floats filters[Tile::taps];
  load_filters(filters, weight, place.map);
  if (!exists) return;

  const Floats biases = biases_of(bias, place.map);
  Sums sums;
#pragma unroll
  for (int row = 0; row < kOpenRows; ++row) sums.open(row, biases);

#pragma unroll 1
  for (int round = first; round < end; round += kStepsAhead) {
#pragma unroll
    for (int i = 0; i < kStepsAhead; ++i) {
      const int step = round + i;
      if (step == end) break;
      Inputs inputs;
      coming[i].convert(inputs);
      load(coming[i], step + kStepsAhead);
      sums.add(filters, inputs);
      if (step >= lag) write_row(y + (step - lag) * Result::row, sums.rows[0], columns);
      sums.move_up(biases);
    }
  }
#pragma unroll
  for (int i = 0; i < lag; ++i) {  // The rest of these rows' windows lies in the padding.
    const int row = end - lag + i;
    if (row >= 0 && row < height) write_row(y + row * Result::row, sums.rows[i], columns);
  }
}

void launch(const Element* x, const Element* weight, const Element* bias, Element* y, int64_t batch,
            unsigned blocks, cudaStream_t stream) {
  launch_kernel<conv_kernel>(blocks, 0, stream, x, weight, bias, y, batch);
}
