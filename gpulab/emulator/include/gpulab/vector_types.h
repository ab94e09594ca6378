// float4 and its relatives, with the sizes and alignments that they have on a GPU.
#pragma once

// GCC does not instrument `memory = function()` for a struct. This overload takes that case and
// makes it an ordinary copy. It is a template, so the type stays trivially copyable.
#define GPULAB_VISIBLE_ASSIGNMENT(Type)   \
  Type& operator=(const Type&) = default; \
  template <typename = void>              \
  Type& operator=(Type&& value) {         \
    return *this = value;                 \
  }

#define GPULAB_VECTORS(name, Element)                                                  \
  struct name##1 {                                                                     \
    Element x;                                                                         \
    GPULAB_VISIBLE_ASSIGNMENT(name##1)                                                 \
  };                                                                                   \
  struct alignas(2 * sizeof(Element)) name##2 {                                        \
    Element x, y;                                                                      \
    GPULAB_VISIBLE_ASSIGNMENT(name##2)                                                 \
  };                                                                                   \
  struct name##3 {                                                                     \
    Element x, y, z;                                                                   \
    GPULAB_VISIBLE_ASSIGNMENT(name##3)                                                 \
  };                                                                                   \
  struct alignas(sizeof(Element) < 4 ? 4 * sizeof(Element) : 16) name##4 {             \
    Element x, y, z, w;                                                                \
    GPULAB_VISIBLE_ASSIGNMENT(name##4)                                                 \
  };                                                                                   \
  inline name##1 make_##name##1(Element x) { return {x}; }                             \
  inline name##2 make_##name##2(Element x, Element y) { return {x, y}; }               \
  inline name##3 make_##name##3(Element x, Element y, Element z) { return {x, y, z}; } \
  inline name##4 make_##name##4(Element x, Element y, Element z, Element w) { return {x, y, z, w}; }

GPULAB_VECTORS(char, signed char)
GPULAB_VECTORS(uchar, unsigned char)
GPULAB_VECTORS(short, short)
GPULAB_VECTORS(ushort, unsigned short)
GPULAB_VECTORS(int, int)
GPULAB_VECTORS(uint, unsigned)
GPULAB_VECTORS(long, long)
GPULAB_VECTORS(ulong, unsigned long)
GPULAB_VECTORS(longlong, long long)
GPULAB_VECTORS(ulonglong, unsigned long long)
GPULAB_VECTORS(float, float)
GPULAB_VECTORS(double, double)
#undef GPULAB_VECTORS

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 size) : x(size.x), y(size.y), z(size.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
