// A whole program whose launches are too large, or too many, to be searched one access at a time.
#include <cstdio>
#include <string>

constexpr int kThreads = 256;

// Only the last block of the grid makes the mistake that is asked for.
__global__ void sweep(int* counts, int rounds, int stride, int overrun) {
  const bool is_last = blockIdx.x == gridDim.x - 1;
  const int i = blockIdx.x * kThreads + threadIdx.x / (is_last ? stride : 1);
  for (int round = 0; round < rounds; ++round) counts[i] += 1;           // race
  if (blockIdx.x == gridDim.x - 2) counts[i + overrun * kThreads] += 1;  // out-of-bounds
}

__device__ int bias;
__global__ void add_up(const int* values, int* total, bool prints) {
  int sum = bias;
  for (int round = 0; round < 1000; ++round) sum += values[threadIdx.x];
  atomicAdd(total, sum);
  if (prints && threadIdx.x == 0) printf("ran\n");
}

void search(int stride, int overrun) {
  constexpr int blocks = 600;
  int* counts;
  cudaMalloc(&counts, blocks * kThreads * sizeof(int));
  cudaMemset(counts, 0, blocks * kThreads * sizeof(int));
  sweep<<<blocks, kThreads>>>(counts, 32, stride, overrun);
}

// Between the launches nothing changes, then an input does, and then a variable.
void repeat(bool prints) {
  int *values, *total;
  cudaMallocManaged(&values, kThreads * sizeof(int));
  cudaMallocManaged(&total, sizeof(int));
  for (int i = 0; i < kThreads; ++i) values[i] = 1;
  for (int launch = 0; launch < 15; ++launch) {
    if (launch == 5) values[7] = 2;
    if (launch == 10) cudaMemcpyToSymbol(bias, &launch, sizeof(int));
    *total = 0;
    add_up<<<1, kThreads>>>(values, total, prints);
    cudaDeviceSynchronize();
    printf("%d\n", *total);
  }
}

int main(int, char** arguments) {
  const std::string task = arguments[1];
  if (task == "race") search(2, 0);
  if (task == "out-of-bounds") search(1, 2);
  if (task == "repeat" || task == "print") repeat(task == "print");
}
