// Vector types are aggregates: fields may be named, and inner braces may be left out.
#include <type_traits>

static_assert(std::is_aggregate_v<float4>);

struct Ray {
  int2 origin;
  int length;
};
__constant__ int2 table[] = {1, 2, 3, 4};

__device__ int2 swapped(int2 pair) { return {.x = pair.y, .y = pair.x}; }

__global__ void fill(int2* y) {
  const int3 partly = {.x = 5, .y = 6};
  const Ray ray = {7, 8, 9};
  y[0] = swapped(table[1]);
  y[1] = make_int2(partly.y, partly.z);
  y[2] = {ray.origin.y, ray.length};
}

void run(int* y) { fill<<<1, 1>>>(reinterpret_cast<int2*>(y)); }
