// The runtime API beyond the textbook. Each function returns 0, or the line that does not hold.

#include <cuComplex.h>
#include <cuda.h>
#include <cuda_profiler_api.h>

#include <vector>

#define HOLDS(condition) \
  if (!(condition)) return __LINE__
#define WORKS(call) HOLDS((call) == cudaSuccess)
#define FAILS(call, error) HOLDS((call) == error && cudaGetLastError() == error)

struct Affine {
  char tag;
  double scale;
  short shift;
};

__device__ int table[4];

__global__ void add(int* values, int amount) { values[threadIdx.x] += amount; }
__global__ void nothing() {}

template <typename Number>
__global__ void transform(char bias, Number* values, Affine affine, float4 extra) {
  extern __shared__ char room[];
  room[threadIdx.x] = bias;
  values[threadIdx.x] = threadIdx.x * affine.scale + affine.shift + room[threadIdx.x] + extra.w;
}

__global__ void number_cells(cudaPitchedPtr volume) {
  char* row = (char*)volume.ptr + (threadIdx.z * volume.ysize + threadIdx.y) * volume.pitch;
  ((int*)row)[threadIdx.x] = 100 * threadIdx.z + 10 * threadIdx.y + threadIdx.x;
}

int properties_and_attributes_agree() {
  cudaDeviceProp device;
  int value;
  WORKS(cudaGetDeviceProperties(&device, 0));
  WORKS(cudaDeviceGetAttribute(&value, cudaDevAttrMaxBlockDimZ, 0));
  HOLDS(value == 64 && device.maxThreadsDim[2] == 64);
  WORKS(cudaDeviceGetAttribute(&value, cudaDevAttrComputeCapabilityMajor, 0));
  HOLDS(value == device.major && value >= 7);
  WORKS(cudaDeviceGetAttribute(&value, cudaDevAttrClockRate, 0));
  HOLDS(value > 100000);
  WORKS(cudaDeviceGetAttribute(&value, cudaDevAttrComputeMode, 0));
  HOLDS(value != cudaComputeModeProhibited);
  WORKS(cudaRuntimeGetVersion(&value));
  HOLDS(value / 1000 == CUDART_VERSION / 1000 && CUDA_VERSION == CUDART_VERSION);
  FAILS(cudaSetDevice(99), cudaErrorInvalidDevice);
  HOLDS(strcmp(cudaGetErrorName(cudaError_t(700)), "cudaErrorIllegalAddress") == 0);
  HOLDS(strcmp(cudaGetErrorString(cudaErrorInvalidPitchValue), "invalid pitch argument") == 0);
  size_t free_bytes, total_bytes, limit;
  WORKS(cudaMemGetInfo(&free_bytes, &total_bytes));
  HOLDS(free_bytes > 0 && free_bytes <= total_bytes && total_bytes == device.totalGlobalMem);
  WORKS(cudaDeviceSetLimit(cudaLimitStackSize, 2048));
  WORKS(cudaDeviceGetLimit(&limit, cudaLimitStackSize));
  HOLDS(limit == 2048);
  WORKS(cudaProfilerStart());
  WORKS(cudaProfilerStop());
  return 0;
}

int pitched_copies() {
  int rows[3][5], back[3][7] = {};
  for (int i = 0; i < 15; ++i) rows[i / 5][i % 5] = i;
  int* image;
  size_t pitch;
  WORKS(cudaMallocPitch(&image, &pitch, sizeof(rows[0]), 3));
  HOLDS(pitch == 512);
  WORKS(cudaMemcpy2D(image, pitch, rows, 20, 20, 3, cudaMemcpyHostToDevice));
  WORKS(cudaMemset2D(image + 1, pitch, 0, 8, 2));
  WORKS(cudaMemcpy2D(back, 28, image, pitch, 20, 3, cudaMemcpyDeviceToHost));
  HOLDS(back[1][0] == 5 && back[1][2] == 0 && back[1][3] == 8 && back[2][1] == 11 && !back[2][5]);
  FAILS(cudaMemcpy2D(image, pitch, rows, 5, 20, 3, cudaMemcpyHostToDevice),
        cudaErrorInvalidPitchValue);
  WORKS(cudaFree(image));

  cudaMemcpy3DParms copy = {};
  int corner[2][2][3];
  WORKS(cudaMalloc3D(&copy.srcPtr, make_cudaExtent(5 * sizeof(int), 4, 3)));
  number_cells<<<1, dim3(5, 4, 3)>>>(copy.srcPtr);
  copy.srcPos = make_cudaPos(2 * sizeof(int), 1, 1);
  copy.dstPtr = make_cudaPitchedPtr(corner, sizeof(corner[0][0]), 3, 2);
  copy.extent = make_cudaExtent(3 * sizeof(int), 2, 2);
  copy.kind = cudaMemcpyDeviceToHost;
  WORKS(cudaMemcpy3D(&copy));
  HOLDS(corner[0][0][0] == 112 && corner[0][1][1] == 123 && corner[1][1][2] == 224);
  WORKS(cudaFree(copy.srcPtr.ptr));
  return 0;
}

int kinds_of_memory() {
  int *device, *pinned, *managed, *mapped;
  std::vector<int> plain(1024, 1);
  WORKS(cudaMalloc(&device, 16));
  WORKS(cudaHostAlloc(&pinned, 16, cudaHostAllocMapped));
  WORKS(cudaMallocManaged(&managed, 16));
  const auto type_of = [](const void* pointer) {
    cudaPointerAttributes attributes;
    cudaPointerGetAttributes(&attributes, pointer);
    return attributes.type;
  };
  HOLDS(type_of(device + 1) == cudaMemoryTypeDevice && type_of(pinned) == cudaMemoryTypeHost);
  HOLDS(type_of(managed) == cudaMemoryTypeManaged);
  HOLDS(type_of(plain.data()) == cudaMemoryTypeUnregistered);
  FAILS(cudaHostGetDevicePointer(&mapped, plain.data(), 0), cudaErrorInvalidValue);

  WORKS(cudaHostRegister(plain.data(), 4096, cudaHostRegisterMapped));
  FAILS(cudaHostRegister(plain.data(), 4096, 0), cudaErrorHostMemoryAlreadyRegistered);
  WORKS(cudaHostGetDevicePointer(&mapped, plain.data(), 0));
  add<<<1, 4>>>(mapped, 6);
  WORKS(cudaDeviceSynchronize());
  HOLDS(plain[3] == 7 && plain[4] == 1);
  WORKS(cudaHostUnregister(plain.data()));
  FAILS(cudaHostUnregister(plain.data()), cudaErrorHostMemoryNotRegistered);

  const cudaMemLocation on_device = {cudaMemLocationTypeDevice, 0};
#if CUDART_VERSION >= 13000
  WORKS(cudaMemAdvise(managed, 16, cudaMemAdviseSetPreferredLocation, on_device));
  WORKS(cudaMemPrefetchAsync(managed, 16, on_device, 0));
  FAILS(cudaMemPrefetchAsync(device, 16, on_device, 0), cudaErrorInvalidValue);
#endif
  FAILS(cudaFreeHost(device), cudaErrorInvalidValue);
  FAILS(cudaFree(pinned), cudaErrorInvalidValue);
  WORKS(cudaFreeHost(pinned));
  WORKS(cudaFree(managed));
  WORKS(cudaFree(device));
  return 0;
}

int addresses_of_symbols() {
  int *address, values[4];
  size_t bytes;
  WORKS(cudaGetSymbolAddress((void**)&address, table));
  WORKS(cudaGetSymbolSize(&bytes, table));
  HOLDS(bytes == 16);
  WORKS(cudaMemset(address, 0, bytes));
  add<<<1, 3>>>(address, 5);
  WORKS(cudaMemcpyFromSymbolAsync(values, table, bytes));
  WORKS(cudaDeviceSynchronize());
  HOLDS(values[2] == 5 && values[3] == 0);
  WORKS(cudaMemcpyFromSymbol(values + 3, (const void*)table, sizeof(int)));
  HOLDS(values[3] == 5);
  FAILS(cudaMemcpyToSymbol("table", values, sizeof(int)), cudaErrorInvalidSymbol);
  return 0;
}

int pools_and_callbacks() {
  cudaStream_t stream;
  cudaMemPool_t pool;
  uint64_t before, during, after;
  int *device, *pinned;
  WORKS(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -1));
  WORKS(cudaMallocHost(&pinned, 8));
  WORKS(cudaDeviceGetDefaultMemPool(&pool, 0));
  WORKS(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &before));
  WORKS(cudaMallocAsync(&device, 1024, stream));
  WORKS(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &during));
  WORKS(cudaMemsetAsync(device, 0, 4, stream));
  add<<<1, 1, 0, stream>>>(device, 21);
  WORKS(cudaMemcpyAsync(pinned, device, 4, cudaMemcpyDefault, stream));
  const auto twice = [](void* data) { ((int*)data)[1] = 2 * ((int*)data)[0]; };
  WORKS(cudaLaunchHostFunc(stream, twice, pinned));
  WORKS(cudaFreeAsync(device, stream));
  WORKS(cudaStreamSynchronize(stream));
  WORKS(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &after));
  HOLDS(pinned[1] == 42 && during == before + 1024 && after == before);
  WORKS(cudaFreeHost(pinned));
  WORKS(cudaStreamDestroy(stream));
  return 0;
}

int launches_by_address() {
  double* values;
  WORKS(cudaMallocManaged(&values, 8 * sizeof(double)));
  char bias = 3;
  Affine affine = {'a', 0.5, 100};
  float4 extra = {0, 0, 0, 1000};
  void* arguments[] = {&bias, &values, &affine, &extra};
  WORKS(cudaLaunchKernel((const void*)transform<double>, 1, 8, arguments, 8, nullptr));
  WORKS(cudaDeviceSynchronize());
  HOLDS(values[7] == 1106.5);

  void* const later = reinterpret_cast<void*>(&transform<double>);
  bias = 4;
  WORKS(cudaLaunchCooperativeKernel(later, 1, 8, arguments, 8, nullptr));
  WORKS(cudaDeviceSynchronize());
  HOLDS(values[7] == 1107.5);
  FAILS(cudaLaunchCooperativeKernel((void*)nothing, 100000, 256, nullptr, 0, nullptr),
        cudaErrorCooperativeLaunchTooLarge);
  HOLDS(cudaLaunchKernel(nothing, 1, 2000, nullptr) != cudaSuccess && cudaGetLastError());

  const cudaLaunchConfig_t configuration = {1, 8, 8};
  WORKS(cudaLaunchKernelEx(&configuration, transform<double>, 5, values, affine, extra));
  WORKS(cudaDeviceSynchronize());
  HOLDS(values[7] == 1108.5);
  WORKS(cudaFree(values));
  return 0;
}

int occupancy(int threads, int shared_bytes) {
  int blocks = -1;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, threads, shared_bytes);
  return blocks;
}

int attribute(int number) {
  int value = -1;
  cudaDeviceGetAttribute(&value, cudaDeviceAttr(number), 0);
  return value;
}

int best_block_fills_the_device() {
  cudaDeviceProp device;
  cudaFuncAttributes attributes;
  int grid, block;
  WORKS(cudaGetDeviceProperties(&device, 0));
  WORKS(cudaOccupancyMaxPotentialBlockSize(&grid, &block, add));
  HOLDS(grid * block == device.multiProcessorCount * device.maxThreadsPerMultiProcessor);
  WORKS(cudaFuncGetAttributes(&attributes, add));
  HOLDS(attributes.maxThreadsPerBlock == 1024 && attributes.maxDynamicSharedSizeBytes == 49152);
  FAILS(cudaFuncSetAttribute(add, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20),
        cudaErrorInvalidValue);
  return 0;
}

int captured_graphs() {
  cudaStream_t stream, side;
  cudaEvent_t fork, join;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  int* values;
  size_t count;
  WORKS(cudaMallocManaged(&values, 8));
  values[0] = values[1] = 0;
  WORKS(cudaStreamCreate(&stream));
  WORKS(cudaStreamCreate(&side));
  WORKS(cudaEventCreate(&fork));
  WORKS(cudaEventCreate(&join));
  for (int amount = 1; amount <= 10; amount *= 10) {
    WORKS(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    add<<<1, 2, 0, stream>>>(values, amount);
    WORKS(cudaEventRecord(fork, stream));
    WORKS(cudaStreamWaitEvent(side, fork));
    add<<<1, 1, 0, side>>>(values + 1, 100);
    add<<<1, 1, 0, stream>>>(values, 1000);
    WORKS(cudaEventRecord(join, side));
    WORKS(cudaStreamWaitEvent(stream, join));
    WORKS(cudaStreamEndCapture(stream, &graph));
    WORKS(cudaGraphGetNodes(graph, nullptr, &count));
    HOLDS(count == 3);
    if (amount == 1) {
      HOLDS(values[0] == 0);
      WORKS(cudaGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    } else {
      cudaGraphExecUpdateResultInfo outcome;
      WORKS(cudaGraphExecUpdate(executable, graph, &outcome));
    }
    WORKS(cudaGraphDestroy(graph));
    WORKS(cudaGraphLaunch(executable, stream));
    WORKS(cudaGraphLaunch(executable, side));
  }
  WORKS(cudaStreamSynchronize(side));
  HOLDS(values[0] == 4022 && values[1] == 422);
  WORKS(cudaGraphExecDestroy(executable));

  WORKS(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  FAILS(cudaStreamSynchronize(stream), cudaErrorStreamCaptureUnsupported);
  FAILS(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
  WORKS(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  WORKS(cudaEventRecord(fork, stream));
  WORKS(cudaStreamWaitEvent(side, fork));
  nothing<<<1, 1, 0, side>>>();
  FAILS(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureUnjoined);
  WORKS(cudaStreamDestroy(stream));
  WORKS(cudaStreamDestroy(side));
  WORKS(cudaFree(values));
  return 0;
}

int graphs_built_by_hand() {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaGraphNode_t fill, kernel, copy, host;
  int *device, *pinned, amount = 5;
  WORKS(cudaMalloc(&device, 16));
  WORKS(cudaMallocHost(&pinned, 16));
  void* arguments[] = {&device, &amount};
  const cudaMemsetParams fill_with = {device, 0, 1000, sizeof(int), 4, 1};
  cudaKernelNodeParams launch = {};
  launch.func = (void*)add;
  launch.gridDim = 1;
  launch.blockDim = 4;
  launch.kernelParams = arguments;
  const cudaHostNodeParams negate = {[](void* data) { *(int*)data *= -1; }, pinned};
  WORKS(cudaGraphCreate(&graph, 0));
  WORKS(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &fill_with));
  WORKS(cudaGraphAddKernelNode(&kernel, graph, &fill, 1, &launch));
  WORKS(cudaGraphAddMemcpyNode1D(&copy, graph, &kernel, 1, pinned, device, 16, cudaMemcpyDefault));
  WORKS(cudaGraphAddHostNode(&host, graph, &copy, 1, &negate));
  amount = 7;  // The node has its own copy.
  WORKS(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  WORKS(cudaGraphLaunch(executable, 0));
  WORKS(cudaStreamSynchronize(0));
  HOLDS(pinned[0] == -1005 && pinned[3] == 1005);
  WORKS(cudaGraphExecKernelNodeSetParams(executable, kernel, &launch));
  WORKS(cudaGraphLaunch(executable, 0));
  WORKS(cudaStreamSynchronize(0));
  HOLDS(pinned[0] == -1007);
  WORKS(cudaGraphExecDestroy(executable));
  WORKS(cudaGraphDestroy(graph));
  WORKS(cudaFreeHost(pinned));
  WORKS(cudaFree(device));
  return 0;
}

int graphs_that_allocate() {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  int *scratch, *result, value;
  WORKS(cudaStreamCreate(&stream));
  WORKS(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  WORKS(cudaMallocAsync(&scratch, 4, stream));
  WORKS(cudaMallocAsync(&result, 4, stream));
  WORKS(cudaMemsetAsync(scratch, 0, 4, stream));
  add<<<1, 1, 0, stream>>>(scratch, 9);
  WORKS(cudaMemcpyAsync(result, scratch, 4, cudaMemcpyDeviceToDevice, stream));
  WORKS(cudaFreeAsync(scratch, stream));
  WORKS(cudaStreamEndCapture(stream, &graph));
  WORKS(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  WORKS(cudaGraphDestroy(graph));
  WORKS(cudaGraphLaunch(executable, stream));
  WORKS(cudaFreeAsync(result, stream));
  WORKS(cudaGraphLaunch(executable, stream));
  WORKS(cudaMemcpy(&value, result, 4, cudaMemcpyDeviceToHost));
  HOLDS(value == 9);
  WORKS(cudaGraphExecDestroy(executable));
  WORKS(cudaFree(result));
  WORKS(cudaStreamDestroy(stream));
  return 0;
}

int complex_numbers() {
  const cuFloatComplex a = make_cuComplex(3, 4), b = make_cuComplex(0, 2);
  const cuDoubleComplex product = cuComplexFloatToDouble(cuCmulf(a, b));
  HOLDS(cuCreal(product) == -8 && cuCimag(product) == 6 && cuCabsf(a) == 5);
  HOLDS(cuCrealf(cuCdivf(a, b)) == 2 && cuCimagf(cuConjf(cuCdivf(a, b))) == 1.5f);
  return 0;
}
