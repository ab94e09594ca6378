// A block counts its share in shared memory, and then adds that to the whole.

__global__ void kernel(const int* x, int* y, int count, int bins) {
  __shared__ int counts[256];
  for (int i = threadIdx.x; i < bins; i += blockDim.x) counts[i] = 0;
  __syncthreads();  // Or a count could be zeroed after it has begun.
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) atomicAdd(&counts[x[index]], 1);
  __syncthreads();  // Or a count could be added before it is complete.
  for (int i = threadIdx.x; i < bins; i += blockDim.x) atomicAdd(&y[i], counts[i]);
}

void histogram(const int* x, int* y, int count, int bins) {
  cudaMemset(y, 0, bins * sizeof(int));
  kernel<<<(count + 511) / 512, 512>>>(x, y, count, bins);
}
