// A CUDA runtime that runs no kernel. It calls one host function of a library that nvcc has built,
// and passes that function's calls on to listening.py, which answers each with a line of numbers.
//
//   listener LIBRARY FUNCTION_INDEX ARGUMENT_SLOT...
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <sstream>
#include <string>
#include <vector>

#include "gpulab_binding.h"

namespace {

constexpr rlim_t most_cpu_seconds = 6;
constexpr size_t most_bytes_sent = 1 << 20;

FILE* requests;
FILE* answers;

struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
};
std::vector<Configuration> configurations;

// Sends the words as one line, and returns the numbers of the answer.
template <typename... Words>
std::vector<size_t> ask(const Words&... words) {
  std::ostringstream request;
  ((request << words << ' '), ...);
  fprintf(requests, "%s\n", request.str().c_str());
  fflush(requests);
  size_t count;
  if (fscanf(answers, "%zu", &count) != 1) _exit(1);
  std::vector<size_t> numbers(count);
  for (size_t& number : numbers) {
    if (fscanf(answers, "%zu", &number) != 1) _exit(1);
  }
  return numbers;
}

size_t number(const void* pointer) { return reinterpret_cast<size_t>(pointer); }

std::string hexadecimal(const void* data, size_t bytes) {
  std::string text;
  for (size_t i = 0; i < bytes; ++i) {
    const unsigned char byte = static_cast<const unsigned char*>(data)[i];
    text += "0123456789abcdef"[byte / 16];
    text += "0123456789abcdef"[byte % 16];
  }
  return text;
}

bool is_on_device(const void* pointer) { return ask("is_on_device", number(pointer))[0]; }

char* address_of(const void* symbol) {
  return reinterpret_cast<char*>(ask("address_of", number(symbol))[0]);
}

cudaError_t copy(void* target, const void* source, size_t bytes) {
  if (!is_on_device(target) && !is_on_device(source)) {
    memmove(target, source, bytes);
  } else if (!is_on_device(target)) {
    memset(target, 0, bytes);  // No kernel has run, so there is nothing to fetch.
    ask("download", bytes);
  } else if (!is_on_device(source)) {
    ask("upload", number(target), bytes, hexadecimal(source, bytes > most_bytes_sent ? 0 : bytes));
  } else {
    ask("copy", number(target), number(source), bytes);
  }
  return cudaSuccess;
}

template <typename... Words>
cudaError_t tell(const Words&... words) {
  ask(words...);
  return cudaSuccess;
}

// A PyTorch extension is built against the emulator's stand-ins, whose bridge.cpp asks Python for
// each operation. The answer is a list of calls to that file, encoded by extensions.py.
void* library;

size_t make_calls(const std::vector<size_t>& answer) {
  const size_t* next = answer.data() + 1;
  const auto argument = [&next]() -> size_t {
    const size_t words = *next++;
    if (words == 0) return *next++;
    next += words;
    return number(next - words);
  };
  while (next < answer.data() + answer.size()) {
    const std::string name = reinterpret_cast<const char*>(argument());
    size_t values[6] = {};
    for (size_t i = 0, count = *next++; i < count; ++i) values[i] = argument();
    void* function = dlsym(library, name.c_str());
    if (name == "gpulab_torch_push_real") {
      double real;
      memcpy(&real, values, sizeof(real));
      reinterpret_cast<void (*)(double)>(function)(real);
    } else {  // The others take only integers and pointers, which travel in the same registers.
      reinterpret_cast<void (*)(size_t, size_t, size_t, size_t, size_t, size_t)>(function)(
          values[0], values[1], values[2], values[3], values[4], values[5]);
    }
  }
  return answer[0];
}

bool ask_torch(const char* json) {
  return make_calls(ask("torch", hexadecimal(json, strlen(json))));
}

void call_extension(const gpulab::binding::Function* entry) {
  using Connect = bool (*)(bool (*)(const char*));
  reinterpret_cast<Connect>(dlsym(library, "gpulab_torch_connect"))(ask_torch);
  reinterpret_cast<void (*)()>(dlsym(library, "gpulab_torch_push_none"))();
  gpulab::binding::Slot index = {-1}, result;  // That runs its bindings.
  entry->invoke(&index, &result);
  index.integer = make_calls(ask("arguments"));
  entry->invoke(&index, &result);
}

}  // namespace

int main(int count, char** words) {
  // The source's own printf and scanf must not get into the conversation.
  requests = fdopen(dup(STDOUT_FILENO), "w");
  answers = fdopen(dup(STDIN_FILENO), "r");
  if (!freopen("/dev/null", "w", stdout) || !freopen("/dev/null", "r", stdin)) return 1;
  const rlimit seconds = {most_cpu_seconds, most_cpu_seconds + 1}, no_core = {0, 0};
  setrlimit(RLIMIT_CPU, &seconds);
  setrlimit(RLIMIT_CORE, &no_core);

  library = dlopen(words[1], RTLD_LAZY);
  if (!library) {
    fputs(dlerror(), stderr);
    return 1;
  }
  using namespace gpulab::binding;
  const auto find = reinterpret_cast<const Function* (*)(int)>(dlsym(library, "gpulab_function"));
  std::vector<Slot> arguments(count - 3);
  for (int i = 3; i < count; ++i) arguments[i - 3].integer = strtoll(words[i], nullptr, 10);
  try {
    const Function* function = find(atoi(words[2]));
    if (dlsym(library, "gpulab_torch_connect")) {
      call_extension(function);
    } else {
      Slot result;
      function->invoke(arguments.data(), &result);
    }
    ask("returned");
  } catch (const std::exception& error) {
    const bool is_refusal = dynamic_cast<const std::invalid_argument*>(&error);
    ask(is_refusal ? "refused" : "threw", hexadecimal(error.what(), strlen(error.what())));
  }
  _exit(0);
}

extern "C" {

// What the code that nvcc generates calls.

void** __cudaRegisterFatBinary(void*) { return nullptr; }
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
char __cudaInitModule(void**) { return 1; }

void __cudaRegisterFunction(void**, const char* function, char*, const char* name) {
  ask("name", number(function), name);
}

void __cudaRegisterVar(void**, char* variable, char*, const char* name) {
  ask("name", number(variable), name);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t) {
  configurations.push_back({grid, block, shared_bytes});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, void*) {
  *grid = configurations.back().grid;
  *block = configurations.back().block;
  *shared_bytes = configurations.back().shared_bytes;
  configurations.pop_back();
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* function) {
  *kernel = function;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t) {
  std::string values;
  for (size_t bytes : ask("parameters", number(kernel))) {
    values += hexadecimal(*arguments++, bytes) + ' ';
  }
  return tell("launch", number(kernel), grid.x, grid.y, grid.z, block.x, block.y, block.z,
              shared_bytes, values);
}

// The runtime API.

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return __cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  return __cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  *pointer = reinterpret_cast<void*>(ask("allocate", bytes)[0]);
  return cudaSuccess;
}

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t) {
  *pointer = reinterpret_cast<void*>(ask("allocate_in_stream", bytes)[0]);
  return cudaSuccess;
}

cudaError_t cudaMemset(void* target, int value, size_t bytes) {
  return tell("fill", number(target), value & 0xff, bytes);
}

cudaError_t cudaMemsetAsync(void* target, int value, size_t bytes, cudaStream_t) {
  return cudaMemset(target, value, bytes);
}

cudaError_t cudaMemcpy(void* target, const void* source, size_t bytes, cudaMemcpyKind) {
  return copy(target, source, bytes);
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes, cudaMemcpyKind,
                            cudaStream_t) {
  return copy(target, source, bytes);
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* source, size_t bytes, size_t offset,
                               cudaMemcpyKind) {
  return copy(address_of(symbol) + offset, source, bytes);
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* source, size_t bytes,
                                    size_t offset, cudaMemcpyKind, cudaStream_t) {
  return copy(address_of(symbol) + offset, source, bytes);
}

cudaError_t cudaMemcpyFromSymbol(void* target, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind) {
  return copy(target, address_of(symbol) + offset, bytes);
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  *pointer = address_of(symbol);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* device, int) {
  const std::vector<size_t> numbers = ask("properties");
  auto next = numbers.begin();
  *device = {};
  device->major = *next++;
  device->minor = *next++;
  device->multiProcessorCount = *next++;
  device->maxThreadsPerMultiProcessor = *next++;
  device->maxBlocksPerMultiProcessor = *next++;
  device->sharedMemPerMultiprocessor = *next++;
  device->sharedMemPerBlockOptin = *next++;
  device->l2CacheSize = *next++;
  device->regsPerMultiprocessor = device->regsPerBlock = *next++;
  device->sharedMemPerBlock = 48 << 10;
  device->warpSize = 32;
  device->maxThreadsPerBlock = device->maxThreadsDim[0] = device->maxThreadsDim[1] = 1024;
  device->maxThreadsDim[2] = 64;
  device->maxGridSize[0] = INT32_MAX;
  device->maxGridSize[1] = device->maxGridSize[2] = 65535;
  device->cooperativeLaunch = 1;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  cudaDeviceProp device;
  cudaGetDeviceProperties(&device, 0);
  const std::pair<cudaDeviceAttr, size_t> known[] = {
      {cudaDevAttrComputeCapabilityMajor, device.major},
      {cudaDevAttrComputeCapabilityMinor, device.minor},
      {cudaDevAttrMultiProcessorCount, device.multiProcessorCount},
      {cudaDevAttrMaxThreadsPerMultiProcessor, device.maxThreadsPerMultiProcessor},
      {cudaDevAttrMaxBlocksPerMultiprocessor, device.maxBlocksPerMultiProcessor},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, device.sharedMemPerMultiprocessor},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, device.sharedMemPerBlockOptin},
      {cudaDevAttrMaxSharedMemoryPerBlock, device.sharedMemPerBlock},
      {cudaDevAttrMaxRegistersPerMultiprocessor, device.regsPerMultiprocessor},
      {cudaDevAttrMaxThreadsPerBlock, device.maxThreadsPerBlock},
      {cudaDevAttrMaxGridDimX, device.maxGridSize[0]},
      {cudaDevAttrMaxGridDimY, device.maxGridSize[1]},
      {cudaDevAttrMaxGridDimZ, device.maxGridSize[2]},
      {cudaDevAttrL2CacheSize, device.l2CacheSize},
      {cudaDevAttrWarpSize, device.warpSize},
      {cudaDevAttrCooperativeLaunch, device.cooperativeLaunch},
  };
  for (const auto& [name, answer] : known) {
    if (name != attribute) continue;
    *value = answer;
    return cudaSuccess;
  }
  return tell("unknown_attribute", attribute);
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  return tell("allow_shared", number(kernel), value);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  const std::vector<size_t> numbers = ask("resources", number(kernel));
  *attributes = {};
  attributes->numRegs = numbers[0];
  attributes->sharedSizeBytes = numbers[1];
  attributes->maxThreadsPerBlock = numbers[2];
  attributes->maxDynamicSharedSizeBytes = (48 << 10) - numbers[1];
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* kernel,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned) {
  *blocks = ask("occupancy", number(kernel), threads, shared_bytes)[0];
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel,
                                                          int threads, size_t shared_bytes) {
  *blocks = ask("occupancy", number(kernel), threads, shared_bytes)[0];
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() { return tell("wait"); }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return tell("wait"); }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return tell("wait"); }
cudaError_t cudaStreamCreate(cudaStream_t*) { return tell("new_stream"); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t*, unsigned) { return tell("new_stream"); }

// The model does not follow the copy engine, so a tensor map may stay blank.
static int leave_map_blank() { return 0; }

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned,
                                             unsigned long long,
                                             cudaDriverEntryPointQueryResult* status) {
  const bool is_known = strstr(name, "cuTensorMap") == name;
  *function = is_known ? reinterpret_cast<void*>(leave_map_blank) : nullptr;
  if (status) *status = is_known ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  return cudaSuccess;
}

// These make no difference to the time.
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaPeekAtLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t) { return "no error"; }
cudaError_t cudaSetDevice(int) { return cudaSuccess; }
cudaError_t cudaFree(void*) { return cudaSuccess; }
cudaError_t cudaFreeAsync(void*, cudaStream_t) { return cudaSuccess; }
cudaError_t cudaFuncSetCacheConfig(const void*, cudaFuncCache) { return cudaSuccess; }
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return cudaSuccess; }
cudaError_t cudaEventCreate(cudaEvent_t*) { return cudaSuccess; }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t*, unsigned) { return cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return cudaSuccess; }
cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }

}  // extern "C"
