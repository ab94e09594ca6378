// Cooperative groups, warp reductions, asynchronous copies, barriers and libcu++'s atomics.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_pipeline.h>

#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>

#include "show.cuh"

namespace cg = cooperative_groups;

template <typename Group>
__device__ unsigned place_of(const Group& group) {
  return group.size() << 20 | group.thread_rank() << 8 | group.meta_group_size() << 4 |
         group.meta_group_rank();
}

template <typename Group>
__device__ void show_collectives(const Group& group) {
  const int rank = cg::this_thread_block().thread_rank(), number = scramble(rank) % 100;
  const float real = noise(rank);
  SHOW(place_of(group)), SHOW(group.shfl(rank, group.size() - 1));
  SHOW(group.any(number < 3)), SHOW(group.all(number > 3));
  SHOW(cg::reduce(group, real, cg::plus<float>())),
      SHOW(cg::reduce(group, real, cg::less<float>()));
  SHOW(cg::reduce(group, number, cg::bit_xor<int>()));
  SHOW(cg::inclusive_scan(group, number)),
      SHOW(cg::exclusive_scan(group, number, cg::greater<int>()));
}

template <typename Group>
__device__ void show_warp_collectives(const Group& group) {
  show_collectives(group);
  const int rank = cg::this_thread_block().thread_rank();
  int all_match;
  SHOW(group.shfl_up(rank, 1)), SHOW(group.shfl_down(make_float3(0, 1, rank), 2).z);
  SHOW(group.ballot(rank % 3)), SHOW(group.match_any(rank % 5)),
      SHOW(group.match_all(rank / 48, all_match));
  SHOW(all_match), SHOW(cg::inclusive_scan(group, noise(rank)));
  SHOW(cg::invoke_one_broadcast(group, [](int x) { return 2 * x; }, int(group.size())));
}

// One function serves a block and a tile alike.
__device__ int sum_in_memory(cg::thread_group group, int* cells, int value) {
  const int rank = group.thread_rank();
  for (int distance = group.size() / 2; distance > 0; distance /= 2) {
    cells[rank] = value;
    group.sync();
    if (rank < distance) value += cells[rank + distance];
    cg::sync(group);
  }
  return value;
}

__global__ void small_groups() {
  __shared__ int cells[64];
  const cg::thread_block block = cg::this_thread_block();
  const int rank = block.thread_rank();
  const cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
  show_warp_collectives(warp);
  show_warp_collectives(cg::tiled_partition<4>(warp));
  SHOW(cg::tiled_partition<8>(block).shfl_xor(rank, 5)),
      SHOW(place_of(cg::tiled_partition<16>(block)));
  const cg::coalesced_group thirds = cg::labeled_partition(warp, scramble(rank) % 3);
  show_warp_collectives(thirds);
  SHOW(place_of(cg::binary_partition(warp, rank < 10))),
      SHOW(place_of(cg::tiled_partition(thirds, 4)));
  SHOW(sum_in_memory(block, cells, rank));
  SHOW(sum_in_memory(cg::tiled_partition(block, 16), cells + rank / 16 * 16, rank));
  int active = 0;
  __syncwarp();
  if (rank % 5 == 1) active = place_of(cg::coalesced_threads());
  SHOW(active);

  const unsigned word = words[rank % 32], mask = __match_any_sync(~0u, rank % 3);
  SHOW(__reduce_add_sync(mask, word)), SHOW(__reduce_min_sync(mask, word)),
      SHOW(__reduce_min_sync(mask, int(word)));
  SHOW(__reduce_max_sync(mask, int(word))), SHOW(__reduce_and_sync(mask, word | 0x51));
  SHOW(__reduce_or_sync(mask, word >> 28)), SHOW(__reduce_xor_sync(mask, word)),
      SHOW(__uni_sync(~0u, rank < 40));
}

__global__ void large_tiles() {
  __shared__ int cells[256];
  const auto tile = cg::tiled_partition<128>(cg::this_thread_block());
  show_collectives(tile);
  cells[threadIdx.x] = 3 * threadIdx.x;
  tile.sync();
  SHOW(cells[threadIdx.x ^ 127]);
  __barrier_sync_count(3, 256);
  SHOW(cells[threadIdx.x ^ 255]);
  SHOW(place_of(cg::tiled_partition<64>(tile)));
}

constexpr int threads = 64, batches = 5;
__device__ __align__(16) int source[batches * threads];

__global__ void fill_source() {
  for (int i = threadIdx.x; i < batches * threads; i += blockDim.x) source[i] = i * i;
}

__global__ void whole_grid() {
  __shared__ int kept;
  const cg::grid_group grid = cg::this_grid();
  if (threadIdx.x == 0) kept = blockIdx.x;
  source[grid.thread_rank()] = grid.block_rank() * 100 + threadIdx.x;
  grid.sync();
  SHOW(source[grid.size() - 1 - grid.thread_rank()]), SHOW(kept), SHOW(grid.is_valid());
}

__global__ void simple_copies() {
  __shared__ __align__(16) int cells[2][threads];
  const cg::thread_block block = cg::this_thread_block();
  const int rank = threadIdx.x, opposite = threads - 1 - rank;
  __pipeline_memcpy_async(&cells[0][rank], &source[opposite], 4);
  __pipeline_commit();
  if (rank % 4 == 0) __pipeline_memcpy_async(&cells[1][rank], &source[rank], 16, 4);
  __pipeline_commit();
  __pipeline_wait_prior(1);
  SHOW(cells[0][rank]);
  __pipeline_wait_prior(0);
  block.sync();
  SHOW(cells[1][rank]), SHOW(__isShared(cells) + 2 * __isGlobal(source) + 4 * __isGlobal(cells));
  block.sync();

  cg::memcpy_async(block, cells[0], source + 7, sizeof(cells[0]));
  cg::memcpy_async(block, (char*)cells[1], 255, (const char*)source + 1, 999);
  cg::wait(block);
  SHOW(cells[0][opposite]), SHOW(cells[1][opposite]);
  block.sync();

  auto pipeline = cuda::make_pipeline();
  for (int stage = 0; stage < 2; ++stage) {
    pipeline.producer_acquire();
    cuda::memcpy_async(&cells[stage][rank], &source[rank * (stage + 2)], cuda::aligned_size_t<4>(4),
                       pipeline);
    pipeline.producer_commit();
  }
  pipeline.consumer_wait();
  SHOW(cells[0][rank]);
  pipeline.consumer_release();
  cuda::pipeline_consumer_wait_prior<0>(pipeline);
  SHOW(cells[1][rank]);
}

#pragma nv_diag_suppress static_var_with_dynamic_init

__global__ void copies_with_a_barrier() {
  __shared__ __align__(16) int cells[threads];
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  const cg::thread_block block = cg::this_thread_block();
  if (threadIdx.x == 0) init(&barrier, threads);
  block.sync();
  int sum = 0;
  for (int batch = 0; batch < batches; ++batch) {
    cuda::memcpy_async(block, cells, source + batch * threads, sizeof(cells), barrier);
    barrier.arrive_and_wait();
    sum += cells[(threadIdx.x + 9 * batch) % threads];
    barrier.wait(barrier.arrive());
  }
  SHOW(sum);
}

__global__ void shared_pipelines() {
  __shared__ __align__(16) int cells[2][threads];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> states[2];
  const cg::thread_block block = cg::this_thread_block();
  auto together = cuda::make_pipeline(block, &states[0]);
  int sum = 0;
  for (int batch = 0, fetched = 0; batch < batches; ++batch) {
    for (; fetched < min(batches, batch + 2); ++fetched) {
      together.producer_acquire();
      cuda::memcpy_async(block, cells[fetched % 2], source + fetched * threads, sizeof(cells[0]),
                         together);
      together.producer_commit();
    }
    together.consumer_wait();
    sum += cells[batch % 2][(threadIdx.x + 9 * batch) % threads];
    together.consumer_release();
  }
  SHOW(sum);

  const bool produces = threadIdx.x >= 32;
  const int lane = threadIdx.x % 32;
  auto apart = cuda::make_pipeline(
      block, &states[1], produces ? cuda::pipeline_role::producer : cuda::pipeline_role::consumer);
  for (int batch = 0; batch < batches; ++batch) {
    if (produces) {
      apart.producer_acquire();
      cuda::memcpy_async(&cells[batch % 2][2 * lane], source + batch * threads + 2 * lane, 8,
                         apart);
      apart.producer_commit();
    } else {
      apart.consumer_wait();
      sum -= cells[batch % 2][lane + batch];
      apart.consumer_release();
    }
  }
  block.sync();
  SHOW(sum), SHOW(__syncthreads_count(apart.quit()) > 0);
}

__device__ cuda::atomic<int, cuda::thread_scope_device> is_ready;
__device__ float total;

__global__ void scoped_atomics() {
  __shared__ int message, largest;
  if (threadIdx.x == 0) largest = 0;
  __syncthreads();
  if (threadIdx.x == threads - 1) {
    message = 42;
    is_ready.store(1, cuda::memory_order_release);
  } else if (threadIdx.x < 32) {
    while (!is_ready.load(cuda::std::memory_order_acquire)) continue;
  }
  SHOW(threadIdx.x < 32 ? message : 0);
  cuda::atomic_ref<int, cuda::thread_scope_block>(largest).fetch_max(threadIdx.x,
                                                                     cuda::memory_order_relaxed);
  cuda::atomic_ref<float, cuda::thread_scope_device> sum(total);
  float expected = sum.load();
  while (!sum.compare_exchange_weak(expected, expected + 0.5f)) continue;
  __syncthreads();
  SHOW(largest), SHOW(total);
}

int main() {
  FILE* const file = fopen("groups.txt", "w");
  run(file, small_groups, dim3(16, 4));
  run(file, large_tiles, 256);
  for (auto kernel :
       {fill_source, simple_copies, copies_with_a_barrier, shared_pipelines, scoped_atomics}) {
    run(file, kernel, threads);
  }
  check(cudaLaunchCooperativeKernel(whole_grid, 3, 32, nullptr));
  write_rows(file, 3 * 32);
  return fclose(file);
}
