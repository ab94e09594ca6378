// Indices, shared memory and barriers, as textbooks use them.

__global__ void coordinates_kernel(int* y) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  int* mine = y + 6 * (block * blockDim.x * blockDim.y * blockDim.z + thread);
  const uint3 both[] = {blockIdx, threadIdx};
  for (const uint3& index : both) {
    *mine++ = index.z;
    *mine++ = index.y;
    *mine++ = index.x;
  }
}
void coordinates(int* y) { coordinates_kernel<<<dim3(2, 3, 4), dim3(5, 6, 7)>>>(y); }

template <typename T, int Tile>
__global__ void matmul_kernel(const T* a, const T* b, T* c, int rows, int columns, int depth) {
  __shared__ T left[Tile][Tile], right[Tile][Tile + 1];
  const int row = blockIdx.y * Tile + threadIdx.y, column = blockIdx.x * Tile + threadIdx.x;
  T sum = 0;
  for (int start = 0; start < depth; start += Tile) {
    const int i = start + threadIdx.x, j = start + threadIdx.y;
    left[threadIdx.y][threadIdx.x] = row < rows && i < depth ? a[row * depth + i] : 0;
    right[threadIdx.y][threadIdx.x] = column < columns && j < depth ? b[j * columns + column] : 0;
    __syncthreads();
    for (int k = 0; k < Tile; ++k) sum += left[threadIdx.y][k] * right[k][threadIdx.x];
    __syncthreads();
  }
  if (row < rows && column < columns) c[row * columns + column] = sum;
}
void matmul(const double* a, const double* b, double* c, int rows, int columns, int depth) {
  const dim3 grid((columns + 31) / 32, (rows + 31) / 32);
  matmul_kernel<double, 32><<<grid, dim3(32, 32)>>>(a, b, c, rows, columns, depth);
}

extern __shared__ int everywhere[];
__global__ void scan_kernel(int* values) {
  everywhere[threadIdx.x] = values[blockIdx.x * blockDim.x + threadIdx.x];
  for (int reach = 1; reach < blockDim.x; reach *= 2) {
    __syncthreads();
    const int before = threadIdx.x >= reach ? everywhere[threadIdx.x - reach] : 0;
    __syncthreads();
    everywhere[threadIdx.x] += before;
  }
  values[blockIdx.x * blockDim.x + threadIdx.x] = everywhere[threadIdx.x];
}
void scan_rows(int* values, int rows, int length) {
  scan_kernel<<<rows, length, length * sizeof(int)>>>(values);
}

// The classic reduction, whose last warp relies on lockstep and not on barriers.
__global__ void warp_synchronous_kernel(const int* x, int* y) {
  __shared__ int partial[64];
  partial[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  if (threadIdx.x >= 32) return;
  volatile int* sums = partial;
  for (int reach = 32; reach > 0; reach /= 2) sums[threadIdx.x] += sums[threadIdx.x + reach];
  if (threadIdx.x == 0) *y = sums[0];
}
void warp_synchronous_sum(const int* x, int* y) { warp_synchronous_kernel<<<1, 64>>>(x, y); }

__global__ void counting_barriers_kernel(int* y) {
  if (threadIdx.x >= 96) return;  // A warp that has returned does not hold a barrier up.
  const int results[] = {__syncthreads_count(threadIdx.x % 3 == 0),
                         __syncthreads_or(threadIdx.x == 70) != 0, __syncthreads_or(0) != 0,
                         __syncthreads_and(threadIdx.x != 5) != 0};
  if (threadIdx.x < 4) y[threadIdx.x] = results[threadIdx.x];
}
void counting_barriers(int* y) { counting_barriers_kernel<<<1, 128>>>(y); }

__global__ void spin_kernel(int* y) {
  __shared__ int flag;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  if (threadIdx.x == 0) {
    while (atomicAdd(&flag, 0) == 0) {
    }
    *y = flag;
  }
  if (threadIdx.x == 63) atomicExch(&flag, 42);
}
void spin(int* y) { spin_kernel<<<1, 64>>>(y); }

__global__ void large_shared_kernel(int* y, int count) {
  extern __shared__ __align__(16) unsigned char bytes[];
  int* words = reinterpret_cast<int*>(bytes);
  extern __shared__ int2 own;  // Without [], nvcc makes it an ordinary shared variable.
  words[count - 1] = count;
  own.x = count - 1;
  words[0] = 0;
  *y = words[own.x];
}
void large_shared(int* y, int count, bool ask) {
  const int bytes = count * sizeof(int);
  if (ask) {
    cudaFuncSetAttribute(large_shared_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  }
  large_shared_kernel<<<1, 1, bytes>>>(y, count);
}
