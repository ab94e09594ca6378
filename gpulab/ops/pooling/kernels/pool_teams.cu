// Pooling of large windows, such as a global average. A team of TEAM threads owns one output.
//
// There are too few outputs to fill a GPU with a thread for each, and too many cells to unroll. So
// the team deals a window's cells out, and reduces its partial results in shared memory. A load of
// LANES values runs along a row in NCHW, and over channels when they come last.

#include "pooling.cuh"

constexpr bool kAlongRows = INNER == 1;
constexpr int kChannels = kAlongRows ? 1 : LANES;  // Outputs that a team makes.
constexpr int kLoadsInRow = kAlongRows ? WINDOW_WIDTH / LANES : WINDOW_WIDTH;
constexpr int kTeams = THREADS / TEAM;

__global__ void __launch_bounds__(THREADS)
    pool_kernel(const Element* __restrict__ x, Element* __restrict__ y, int64_t planes) {
  // Neighbouring threads take neighbouring bytes: they are team mates in NCHW, and otherwise not.
  const int team = kAlongRows ? threadIdx.x / TEAM : threadIdx.x % kTeams;
  const int member = kAlongRows ? threadIdx.x % TEAM : threadIdx.x / kTeams;
  constexpr int next_member = kAlongRows ? 1 : kTeams;
  const uint64_t output = uint64_t{blockIdx.x} * kTeams + team;
  const Place<OUT_HEIGHT, OUT_WIDTH, INNER / kChannels> place(output);
  const int top = Rows::start(place.row), left = Columns::start(place.column);
  x += place.plane * kPlane + place.depth * kChannels;
  wait_for_earlier_kernels();

  Real partial[kChannels];
  for (Real& each : partial) each = neutral();
  constexpr Offset loads = Offset{WINDOW_HEIGHT} * kLoadsInRow;
  if (place.plane < planes) {
#pragma unroll 8
    for (Offset first = 0; first < loads; first += TEAM) {
      const Offset load = min(first + member, loads - 1);
      const int i = load / kLoadsInRow * DILATION_HEIGHT;
      const int j = load % kLoadsInRow * (kAlongRows ? LANES : 1) * DILATION_WIDTH;
      const Offset cell = Offset(Rows::nearest(top, i)) * WIDTH + Columns::nearest(left, j);
      const auto pack = load_pack<LANES>(x + cell * INNER);
      const bool counts =
          first + member < loads && Rows::inside(top, i) && Columns::inside(left, j);
#pragma unroll
      for (int lane = 0; lane < LANES; ++lane) {
        Real& into = partial[lane % kChannels];
        into = combine(into, counts ? Real(pack.part[lane]) : neutral());
      }
    }
  }

  __shared__ Real partials[kChannels][THREADS];
#pragma unroll
  for (int distance = TEAM / 2; distance > 0; distance /= 2) {
    const bool in_one_warp = distance * next_member < warpSize;
    if (!in_one_warp) {
      if (member / distance == 1) {
        for (int c = 0; c < kChannels; ++c) partials[c][threadIdx.x] = partial[c];
      }
      __syncthreads();  // Or the lower half could read before the upper half has written.
    }
    for (int c = 0; c < kChannels; ++c) {
      if (in_one_warp) {
        const Real other = __shfl_xor_sync(0xffffffff, partial[c], distance * next_member);
        partial[c] = combine(partial[c], other);
      } else if (member < distance) {
        partial[c] = combine(partial[c], partials[c][threadIdx.x + distance * next_member]);
      }
    }
  }

  Pack<Element, kChannels> result;
  for (int c = 0; c < kChannels; ++c) {
    result.part[c] = Element(finish(partial[c], place.row, place.column));
  }
  if (member == 0 && place.plane < planes) write_pack(y + output * kChannels, result);
}

void launch(const Element* x, Element* y, int64_t planes, unsigned blocks, cudaStream_t stream) {
  launch_kernel<pool_kernel>(blocks, 0, stream, x, y, planes);
}
