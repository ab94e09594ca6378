// Each function lacks one wait, on the line that says "early", unless `waits` is set.
// The line that says "late" holds the work that it overtakes.

#include <vector>

__global__ void fill(int* y, int value) { y[threadIdx.x] = value; }
__global__ void fill_every_other(char* y) { y[2 * threadIdx.x] = 1; }
__global__ void count(int* total) { atomicAdd(total, 1); }
__global__ void copy(int* y, const int* x) {
  y[threadIdx.x] = x[threadIdx.x];  // copies
}

__managed__ int answer;
__global__ void set_answer() { answer = 4; }

constexpr int bytes = 32 * sizeof(int);

struct Setting {
  int *x, *y, *pinned, *managed;
  int pageable[32] = {};
  cudaStream_t first, second, apart;
  cudaEvent_t start, event;

  Setting() {
    cudaMalloc(&x, bytes);
    cudaMalloc(&y, bytes);
    cudaMallocHost(&pinned, bytes);
    cudaMallocManaged(&managed, bytes);
    cudaMemset(x, 0, bytes);
    cudaMemset(y, 0, bytes);
    memset(pinned, 0, bytes);
    cudaStreamCreate(&first);
    cudaStreamCreate(&second);
    cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking);
    cudaEventCreate(&start);
    cudaEventCreate(&event);
    cudaDeviceSynchronize();
  }

  ~Setting() {
    cudaFree(x);
    cudaFree(y);
    cudaFreeHost(pinned);
    cudaFree(managed);
    for (cudaStream_t stream : {first, second, apart}) cudaStreamDestroy(stream);
    cudaEventDestroy(start);
    cudaEventDestroy(event);
  }
};

int read_a_copy(bool waits) {
  Setting s;
  fill<<<1, 32>>>(s.y, 4);
  cudaMemcpyAsync(s.pinned, s.y, bytes, cudaMemcpyDeviceToHost);  // late
  if (waits) cudaStreamSynchronize(0);
  return s.pinned[0];  // early
}

int read_managed_memory(bool waits) {
  Setting s;
  fill<<<1, 32>>>(s.managed, 4);  // late
  if (waits) cudaDeviceSynchronize();
  return s.managed[31];  // early
}

int fill_a_vector(bool waits) {
  Setting s;
  fill<<<1, 32>>>(s.managed, 4);  // late
  if (waits) cudaDeviceSynchronize();
  return std::vector<int>(s.managed, s.managed + 32)[7];  // early
}

int read_a_managed_variable(bool waits) {
  set_answer<<<1, 1>>>();  // late
  if (waits) cudaDeviceSynchronize();
  return answer;  // early
}

int wait_for_the_wrong_stream(bool waits) {
  Setting s;
  fill<<<1, 32, 0, s.first>>>(s.pinned, 4);  // late
  cudaStreamSynchronize(waits ? s.first : s.second);
  return s.pinned[3];  // early
}

int wait_for_too_early_an_event(bool waits) {
  Setting s;
  cudaEventRecord(s.start, s.first);
  fill<<<1, 32, 0, s.first>>>(s.managed, 4);  // late
  cudaEventRecord(s.event, s.first);
  cudaEventSynchronize(waits ? s.event : s.start);
  return s.managed[3];  // early
}

int overwrite_a_source(bool waits) {
  Setting s;
  cudaMemcpyAsync(s.x, s.pinned, bytes, cudaMemcpyHostToDevice, s.first);  // late
  const int old = s.pinned[0];
  while (waits && cudaStreamQuery(s.first) != cudaSuccess) continue;
  return s.pinned[0] = old + 4;  // early
}

int read_registered_memory(bool waits) {
  Setting s;
  std::vector<int> values(32);
  cudaHostRegister(values.data(), bytes, 0);
  fill<<<1, 32>>>(s.y, 4);
  cudaMemcpyAsync(values.data(), s.y, bytes, cudaMemcpyDeviceToHost);  // late
  if (waits) cudaDeviceSynchronize();
  const int first = values.data()[0];  // early
  cudaHostUnregister(values.data());
  return first;
}

int copy_in_another_stream(bool waits) {
  Setting s;
  fill<<<1, 32, 0, s.first>>>(s.y, 4);  // late
  cudaEventRecord(s.event, s.first);
  if (waits) cudaStreamWaitEvent(s.second, s.event);
  cudaMemcpyAsync(s.pinned, s.y, bytes, cudaMemcpyDeviceToHost, s.second);  // early
  cudaDeviceSynchronize();
  return s.pinned[0];
}

int leave_a_non_blocking_stream(bool waits) {
  Setting s;
  fill<<<1, 32, 0, waits ? s.first : s.apart>>>(s.y, 4);       // late
  cudaMemcpy(s.pageable, s.y, bytes, cudaMemcpyDeviceToHost);  // early
  return s.pageable[0];
}

int free_in_another_stream(bool waits) {
  Setting s;
  int* scratch;
  cudaMallocAsync(&scratch, bytes, s.first);
  fill<<<1, 32, 0, s.first>>>(scratch, 4);             // late
  cudaFreeAsync(scratch, waits ? s.first : s.second);  // early
  return 4;
}

int time_a_kernel(bool waits) {
  Setting s;
  float milliseconds;
  cudaEventRecord(s.start);
  fill<<<1, 32>>>(s.y, 4);
  cudaEventRecord(s.event);
  if (waits) cudaEventSynchronize(s.event);
  cudaEventElapsedTime(&milliseconds, s.start, s.event);  // early
  return 4;
}

// In these the early access is the kernel's.

int launch_in_another_stream(bool waits) {
  Setting s;
  fill<<<1, 32, 0, s.first>>>(s.x, 4);  // late
  if (waits) fill<<<1, 1>>>(s.y, 0);    // The default stream stands between the two.
  copy<<<1, 32, 0, s.second>>>(s.managed, s.x);
  cudaDeviceSynchronize();
  return s.managed[5];
}

int make_the_stream_afterwards(bool waits) {
  int *x, *y;
  cudaStream_t stream;
  cudaMalloc(&x, bytes);
  cudaMallocManaged(&y, bytes);
  fill<<<1, 32>>>(x, 4);  // late
  cudaStreamCreateWithFlags(&stream, waits ? cudaStreamDefault : cudaStreamNonBlocking);
  copy<<<1, 32, 0, stream>>>(y, x);
  cudaStreamDestroy(stream);
  cudaFree(x);
  const int first = y[0];
  cudaFree(y);
  return first;
}

int leave_out_an_edge(bool waits) {
  Setting s;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaGraphNode_t set, read;
  const cudaMemsetParams fours = {s.x, 0, 4, sizeof(int), 32, 1};
  void* arguments[] = {&s.managed, &s.x};
  const cudaKernelNodeParams launch = {(void*)copy, 1, 32, 0, arguments};
  cudaGraphCreate(&graph, 0);
  cudaGraphAddMemsetNode(&set, graph, nullptr, 0, &fours);
  cudaGraphAddKernelNode(&read, graph, &set, waits ? 1 : 0, &launch);
  cudaGraphInstantiateWithFlags(&executable, graph, 0);
  cudaGraphLaunch(executable, s.first);  // late
  cudaStreamSynchronize(s.first);
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
  return s.managed[0];
}

int upload_for_a_non_blocking_stream(bool waits) {
  Setting s;
  s.pageable[0] = 4;
  cudaMemcpy(s.x, s.pageable, bytes, cudaMemcpyHostToDevice);  // late
  if (waits) cudaDeviceSynchronize();
  copy<<<1, 32, 0, s.apart>>>(s.managed, s.x);
  cudaStreamSynchronize(s.apart);
  return s.managed[0];
}

// These need no more waits than they have.

int pageable_copies() {
  Setting s;
  s.pageable[0] = 4;
  cudaMemcpyAsync(s.x, s.pageable, bytes, cudaMemcpyHostToDevice, s.apart);
  s.pageable[0] = 5;
  cudaMemcpyAsync(s.pageable, s.x, bytes, cudaMemcpyDeviceToHost, s.apart);
  return s.pageable[0];
}

int streams_that_share_without_conflict() {
  Setting s;
  fill_every_other<<<1, 32, 0, s.first>>>((char*)s.y);
  fill_every_other<<<1, 32, 0, s.apart>>>((char*)s.y + 1);
  s.managed[0] = 0;
  for (cudaStream_t stream : {s.first, s.second, s.apart}) count<<<1, 1, 0, stream>>>(s.managed);
  copy<<<1, 8, 0, s.first>>>(s.pinned, s.x);
  copy<<<1, 8, 0, s.second>>>(s.pinned + 8, s.x);
  s.pinned[16] = 1;
  cudaDeviceSynchronize();
  return s.managed[0] + s.pinned[16];
}

int double_buffering() {
  Setting s;
  const cudaStream_t streams[] = {s.first, s.apart};
  int sum = 0;
  for (int round = 0; round < 6; ++round) {
    const cudaStream_t stream = streams[round % 2];
    const int half = round % 2 * 16;
    cudaStreamSynchronize(stream);
    sum += s.pinned[half];
    s.pinned[half] = 1;
    cudaMemcpyAsync(s.x + half, s.pinned + half, bytes / 2, cudaMemcpyHostToDevice, stream);
    copy<<<1, 16, 0, stream>>>(s.y + half, s.x + half);
    cudaMemcpyAsync(s.pinned + half, s.y + half, bytes / 2, cudaMemcpyDeviceToHost, stream);
  }
  return sum;
}

int a_copy_waits_for_the_kernel() {
  Setting s;
  fill<<<1, 32, 0, s.first>>>(s.managed, 4);
  cudaMemcpy(s.pageable, s.x, bytes, cudaMemcpyDeviceToHost);
  return s.managed[0];
}

int hundreds_of_streams() {
  std::vector<cudaStream_t> streams(300);
  int* values;
  cudaMallocManaged(&values, streams.size() * sizeof(int));
  for (size_t i = 0; i < streams.size(); ++i) {
    cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking);
    fill<<<1, 1, 0, streams[i]>>>(values + i, 3);
  }
  int least = 4;
  for (size_t i = 0; i < streams.size(); ++i) {
    count<<<1, 1, 0, streams[i]>>>(values + i);
    cudaStreamSynchronize(streams[i]);
    least = min(least, values[i]);
    cudaStreamDestroy(streams[i]);
  }
  cudaFree(values);
  return least;
}
