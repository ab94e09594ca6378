// Convolution with few channels. A warp owns 16 rows of A, and slides down 8 columns of the image.
//
// Such layers are bound by memory, if the tensor cores can be fed cheaply enough:
// - With channels last in shared memory, one row of a window is one run, and is a B operand as it
//   lies. Nothing is unrolled.
// - The filters stay in registers as A operands, and blocks live on from tile to tile to keep them.
// - An input row is loaded once and multiplied by every filter row. Each product goes to the sum of
//   another output row, so a few sums roll down the image together.
// - With fewer than 16 maps, A is filled with PHASES copies of each filter, each shifted by one
//   more pixel. A column of B then stands for PHASES neighbouring pixels.

#include "conv_filters.cuh"

constexpr int kSegmentReach =
    (SEGMENT - 1) * STRIDE_HEIGHT + (WINDOW_HEIGHT - 1) * DILATION_HEIGHT + 1;
constexpr int kSegments = TILE_HEIGHT / SEGMENT, kAcross = TILE_WIDTH / PHASES;
constexpr int kColumns = TILE_IMAGES * kSegments * kAcross;
constexpr int kMapBlocks = divide_up(MAPS, kBlockMaps);

// What a column of B slides over: SEGMENT rows of outputs, down from here.
struct Column {
  int image, row, column;

  __device__ explicit Column(unsigned number)
      : image(number / (kSegments * kAcross)),
        row(number / kAcross % kSegments * SEGMENT),
        column(number % kAcross * PHASES) {}
};

// Where a lane's four sums go. PAIRED says which two lie side by side, and share one store.
struct Targets {
  Element* places[4];
  bool exist[2];
  int rows_left[2];
  float best[4];

  __device__ __forceinline__ Targets(Element* outputs, const Tile& tile, int first_column) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const unsigned number = first_column + threadIdx.x % 4 * 2 + i % 2;
      const Column at(number);
      const Product product = Product::of_lane(i / 2);
      places[i] = outputs +
                  output_at(at.image, product.map, at.row / POOL_HEIGHT, at.column + product.phase);
      exist[i % 2] = kColumns % 8 == 0 || number < kColumns;
      rows_left[i % 2] = OUT_HEIGHT - tile.row - at.row;
    }
  }

  // When FUSED, the rows of a pooling window meet in registers. Starting at zero is the ReLU.
  __device__ __forceinline__ void finish(int row, const float (&sum)[4]) {
    if (!FUSED) return store(row, sum);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const bool exists = RESULT_HEIGHT * POOL_HEIGHT <= OUT_HEIGHT || row < rows_left[i % 2];
      if (row % POOL_HEIGHT == 0) best[i] = 0.0f;
      if (exists) best[i] = larger(best[i], sum[i]);
    }
    if ((row + 1) % POOL_HEIGHT == 0) store(row / POOL_HEIGHT, best);
  }

  __device__ __forceinline__ void store(int row, const float (&sum)[4]) const {
    const int offset = output_at(0, 0, row, 0);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (!exist[i % 2] || (i & PAIRED)) continue;
      // With no gap between maps, a row past the last would land in the next map.
      const bool may_overhang = MAPS_JOINED && row >= SEGMENT - (TILE_HEIGHT - OUT_HEIGHT);
      if (may_overhang && row >= rows_left[i % 2]) continue;
      if constexpr (PAIRED) {
        store_pack<2>(places[i] + offset, {{Element(sum[i]), Element(sum[i + PAIRED])}});
      } else {
        places[i][offset] = Element(sum[i]);
      }
    }
  }
};

__device__ __forceinline__ void slide_down(const Operand* __restrict__ staged,
                                           Element* __restrict__ outputs, Filters& filters,
                                           const float (&biases)[2], const Tile& tile,
                                           int first_column) {
  const Column at(min(first_column + int(threadIdx.x % warpSize / 4), kColumns - 1));
  staged += staged_at(at.image, at.row * STRIDE_HEIGHT, at.column * STRIDE_WIDTH + SKEW) +
            threadIdx.x % 4 * kLaneDepth;
  Targets targets(outputs, tile, first_column);

  float sums[SEGMENT][4];  // Unrolled, only the few that are rolling take up registers.
#pragma unroll
  for (int i = 0; i < SEGMENT * 4; ++i) sums[i / 4][i % 4] = biases[i % 4 / 2];
#pragma unroll
  for (int row = 0; row <= kSegmentReach; ++row) {
#pragma unroll
    for (int step = 0; step < (row < kSegmentReach ? STEPS : 0); ++step) {
      const int depth = step * kDepth;
      const uint2 b = *reinterpret_cast<const uint2*>(
          staged + staged_at(0, row, depth / PADDED_CHANNELS) + depth % PADDED_CHANNELS);
#pragma unroll
      for (int p = 0; p < WINDOW_HEIGHT; ++p) {
        const int top = row - p * DILATION_HEIGHT;
        if (top >= 0 && top % STRIDE_HEIGHT == 0 && top / STRIDE_HEIGHT < SEGMENT) {
          multiply_add(sums[top / STRIDE_HEIGHT], filters(p, step), b);
        }
      }
    }
    // A finished sum is stored one row late, so that the store need not wait for the product.
    const int top = row - 1 - (WINDOW_HEIGHT - 1) * DILATION_HEIGHT;
    if (top >= 0 && top % STRIDE_HEIGHT == 0) {
      targets.finish(top / STRIDE_HEIGHT, sums[top / STRIDE_HEIGHT]);
    }
  }
}

__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    conv_kernel(const Element* __restrict__ x, const Element* __restrict__ weight,
                const Element* __restrict__ bias, Element* __restrict__ y, int64_t batch,
                unsigned tiles) {
  extern __shared__ __align__(16) unsigned char shared[];
  Operand* staged = reinterpret_cast<Operand*>(shared);
  Element* outputs = reinterpret_cast<Element*>(shared + STAGED_BYTES);
  const int group = blockIdx.y / kMapBlocks, first_map = blockIdx.y % kMapBlocks * kBlockMaps;
  const int column_warp = threadIdx.x / warpSize / MAP_WARPS;
  x += Input::at(group * CHANNELS, 0, 0);
  y += Result::at(group * MAPS + first_map, 0, 0);

  wait_for_earlier_kernels();
  const float biases[2] = {bias_at(bias, group, first_map + Product::of_lane(0).map),
                           bias_at(bias, group, first_map + Product::of_lane(1).map)};
  Filters filters;
  stage_inputs(staged, x, Tile(blockIdx.x, batch), [&] {
    // The end of a row meets only zero weights, but zero times a stray NaN would still be NaN.
    for (int i = threadIdx.x; i < STAGED_BYTES / 16; i += THREADS) {
      reinterpret_cast<uint4*>(shared)[i] = make_uint4(0, 0, 0, 0);
    }
    filters.gather(weight, group, first_map, shared + STAGED_BYTES);
    __syncthreads();  // Or the zeros could land on the inputs, or filters be read too early.
    filters.move_to_registers();
  });
  for (unsigned number = blockIdx.x; number < tiles; number += gridDim.x) {
    const Tile tile(number, batch), next(number + gridDim.x, batch);
    prefetch_inputs(x, next);
    wait_for_bulk_writes();
    __syncthreads();  // Or warps could read inputs too early, or overwrite outputs not yet copied.
#pragma unroll 1
    for (int first = column_warp * 8; first < kColumns; first += kColumnWarps * 8) {
      slide_down(staged, outputs, filters, biases, tile, first);
    }
    show_outputs_to_copy_engine();
    __syncthreads();  // Or outputs could be copied too early, or inputs replaced too soon.
    if (BULK) start_bulk_writes(y, outputs, tile, MAPS - first_map);
    stage_inputs(staged, x, next, [&] {
      if (!BULK) write_outputs(y, outputs, tile, MAPS - first_map);
    });
  }
  wait_for_bulk_writes();
}

// As many blocks as the GPU holds at once.
static int resident_blocks() {
  int device, multiprocessors, each;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
  allow_shared_memory<conv_kernel>(SHARED_BYTES);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, conv_kernel, THREADS, SHARED_BYTES);
  return multiprocessors * each;
}

// Blocks that live long drift apart, and memory is a tenth slower when it is written in many places
// at once. SHORT_LIVED blocks take two tiles each, so the GPU goes through y almost in order.
void launch(const Element* x, const Element* weight, const Element* bias, Element* y, int64_t batch,
            unsigned tiles, cudaStream_t stream) {
  static const unsigned workers = max(1, resident_blocks() / (GROUPS * kMapBlocks));
  const unsigned blocks = SHORT_LIVED ? max(workers, (tiles + 1) / 2) : workers;
  const dim3 grid(min(blocks, tiles), GROUPS * kMapBlocks);
  launch_kernel<conv_kernel>(grid, SHARED_BYTES, stream, x, weight, bias, y, batch, tiles);
}
