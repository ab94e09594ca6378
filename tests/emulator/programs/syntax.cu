// The spellings of launches and shared declarations that the rewriter has to get right.
// Not code: add<<<1, 1>>>(y, 1000); __shared__ int x; asm("");
// clang-format off

#include <stddef.h>

__global__ void add(int* y, int amount = 1) { atomicAdd(y, amount); }
__global__ void overloaded(int* y) { atomicAdd(y, 1); }
__global__ void overloaded(int* y, float) { atomicAdd(y, 1000); }
__global__ void optional(int* y, const int* extra) { atomicAdd(y, extra ? 1000 : 1); }
__global__ void braced(int* y, int2 pair) { atomicAdd(y, pair.y - pair.x); }

template <typename A, typename B> struct Pair { A first; B second; };
template <typename T> __global__ void deduced(T* y) { atomicAdd(y, 1); }
template <typename T, bool Small> __global__ void nested(int* y) { atomicAdd(y, Small ? 1 : 1000); }
namespace outer::inner { __global__ void __launch_bounds__(64) scoped(int* y) { atomicAdd(y, 1); } }

#define LAUNCH(kernel, ...) kernel<<<1, 1>>>(__VA_ARGS__)
#define PASTED(prefix) prefix##d \
  <<<1, 1>>>(y)

// Returns how many launches it made. Each adds one to y.
int launches(int* y) {
  const char* text = "add<<<1, 1>>>(y, 1000);" R"x(" add<<<1, 1>>>(y, 1000); )x";
  int evaluated = 0;
  add<<<1, 1>>>(y);
  add <<< dim3(1), dim3{1, 1, 1}, 0, 0 >>> (y, ++evaluated);
  add<< <1, 1 >> >(y);
  add<<<(8 >> 3), 1 < 2 ? 1 : 2>>>(y /* add<<<1, 1>>>(y) */);
  add<<<1,
        1'000 / 1'000>>>(
      y);
  overloaded<<<1, 1>>>(y);
  optional<<<1, 1>>>(y, NULL);
  optional<<<1, 1>>>(y, 0);
  braced<<<1, 1>>>(y, {4, 5});
  deduced<<<1, 1>>>(y);
  nested<Pair<int, Pair<int, int>>, (2 > 1)><<<1, 1>>>(y);
  outer::inner::scoped<<<1, 1>>>(y);
  if (text) ::add<<<1, 1>>>(y); else add<<<1, 1>>>(y, 1000);
  void (*pointer)(int*, int) = add;
  (*pointer)<<<1, 1>>>(y, 1);
  LAUNCH(add, y, 1);
  PASTED(ad);
  return 15 + evaluated;
}

#define SHARED(type, name) __shared__ type name[2]

__shared__ int at_file_scope;

__device__ int in_a_function() {
  static __shared__ int kept;
  kept = 1;
  return kept;
}

template <int Size>
__global__ void declarations(int* y) {
  constexpr int kDouble = 2 * Size;
  __shared__ int plain, *pointer, grid[Size][kDouble > 2 ? kDouble : 2];
  __shared__ volatile int after;
  volatile __shared__ int before;
  alignas(16) __shared__ int aligned[4];
  __shared__ int suffixed[4] __attribute__((aligned(16)));
  __shared__ Pair<int, float> pairs[2], pair;
  __shared__ union { int whole; float real; } either;
  int __shared__ type_first;
  extern __shared__ int dynamic[];
  SHARED(int, one);
  SHARED(float, other);
  plain = grid[1][3] = after = before = aligned[3] = suffixed[3] = pairs[1].first = 1;
  pair.first = either.whole = type_first = dynamic[0] = one[1] = other[1] = at_file_scope = 1;
  pointer = &plain;
  const auto copy_everything = [=] { plain += 1; };
  copy_everything();
  *y = *pointer + grid[1][3] + after + before + aligned[3] + suffixed[3] + pairs[1].first +
       pair.first + either.whole + type_first + dynamic[0] + one[1] + int(other[1]) +
       at_file_scope + in_a_function();
}
void shared_declarations(int* y) { declarations<2><<<1, 1, 4>>>(y); }
