// The runtime's services for cp.async and for cooperative launches, called without the headers that
// give them CUDA's names. A line's last comment names the mistake that shows there.

using namespace gpulab::emulator;

enum Mistake { none, no_wait, no_commit, later_group, no_barrier };

__global__ void two_stages(const float* x, float* y, int mistake) {
  __shared__ __align__(16) float stages[2][32];
  const int t = threadIdx.x;
  for (int stage = 0; stage < 2; ++stage) {
    copy_async(&stages[stage][t], x + stage * 32 + t, 4, t < 30 ? 4 : 0);  // copy
    if (mistake != no_commit) commit_copies();
  }
  if (mistake != no_wait) wait_for_copies(1);
  if (mistake != no_barrier) __syncthreads();
  y[t] = stages[mistake == later_group][31 - t];  // early_read
  __syncthreads();
  wait_for_copies(0);
}
void copy(const float* x, float* y, int mistake) { two_stages<<<1, 32>>>(x, y, mistake); }

template <typename Thread>
void launch_together(int blocks, int threads, Thread thread, bool is_cooperative = true) {
  Launch launch{dim3(blocks), dim3(threads)};
  launch.shared_limit = default_shared_limit;
  launch.run_thread = [](void* closure) { (*static_cast<Thread*>(closure))(); };
  launch.parameters = &thread;
  launch.parameter_bytes = sizeof(thread);
  launch.is_cooperative = is_cooperative;
  run_grid(launch);
}

// In each round, every block takes its neighbour's values, and keeps them in shared memory.
__device__ void rotate_blocks(float* y, int rounds, bool second_barrier) {
  __shared__ float taken[40];
  const int i = blockIdx.x * 40 + threadIdx.x;
  for (int round = 0; round < rounds; ++round) {
    taken[39 - threadIdx.x] = y[(i + 40) % 120];  // rotation
    grid_barrier(__LINE__);
    y[i] = taken[threadIdx.x];  // rotation
    __syncthreads();
    if (second_barrier) grid_barrier(__LINE__);
  }
}
void rotate(float* y, int rounds, bool second_barrier, bool is_cooperative) {
  launch_together(3, 40, [=] { rotate_blocks(y, rounds, second_barrier); }, is_cooperative);
}

__device__ void wait_in_first_block() {
  if (blockIdx.x == 0) grid_barrier(__LINE__);
}
void one_block_leaves() {
  launch_together(2, 32, [] { wait_in_first_block(); });
}

// Each block waits for the next one, which has not started when it begins to wait.
__device__ void pass_back(int* flags, int* values, bool is_atomic) {
  const int block = blockIdx.x;
  int value = 0;
  if (block + 1 < gridDim.x) {
    volatile int* flag = flags + block + 1;
    while ((is_atomic ? atomicAdd(flags + block + 1, 0) : *flag) == 0) {
    }
    value = values[block + 1];
  }
  values[block] = value + 1;
  __threadfence();
  atomicExch(flags + block, 1);
}
void chain(int* flags, int* values, bool is_atomic, bool is_cooperative) {
  launch_together(4, 1, [=] { pass_back(flags, values, is_atomic); }, is_cooperative);
}

__global__ void wait_in_vain(volatile int* flag) {
  while (*flag == 0) continue;  // deadlock
}
void deadlock(int* flag) { wait_in_vain<<<3, 2>>>(flag); }

__device__ void mirror_grid(float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = i;
  grid_barrier(__LINE__);
  const float opposite = y[gridDim.x * blockDim.x - 1 - i];
  grid_barrier(__LINE__);
  y[i] = opposite;
}
void mirror(float* y, int blocks) {
  launch_together(blocks, 1024, [=] { mirror_grid(y); });
}
