// float4 and its relatives, with the sizes and alignments that they have on a GPU.
#pragma once

#include <initializer_list>

// GCC instruments neither `function(memory)` nor `memory = function()` for a struct. These
// overloads take those cases and make them ordinary copies. They are templates, so the type stays
// trivially copyable.
#define GPULAB_VISIBLE_COPIES(Type)                  \
  Type() = default;                                  \
  explicit Type(const Type&) = default;              \
  template <typename = void>                         \
  constexpr Type(const Type& value) : Type(value) {} \
  Type& operator=(const Type&) = default;            \
  template <typename = void>                         \
  Type& operator=(Type&& value) {                    \
    return *this = value;                            \
  }

namespace gpulab::emulator {

struct OnlyZero;

template <typename Element>
constexpr Element item(std::initializer_list<Element> items, unsigned index) {
  return index < items.size() ? items.begin()[index] : 0;
}

}  // namespace gpulab::emulator

#ifdef GPULAB_AGGREGATE_VECTORS
// A source gets these only if it does not compile with the others, as with `{.x = 1}`. The price is
// that GCC hides the read in `function(memory)`.
#define GPULAB_VECTOR_BODY(Type, Element, ...) \
  Type& operator=(const Type&) = default;      \
  template <typename = void>                   \
  Type& operator=(Type&& value) {              \
    return *this = value;                      \
  }
#else
// With constructors a vector is no aggregate, so these stand in for initialising one with braces.
// The second is for `float4 sums[8] = {0}`.
#define GPULAB_VECTOR_BODY(Type, Element, ...)                          \
  GPULAB_VISIBLE_COPIES(Type)                                           \
  constexpr Type(std::initializer_list<Element> items) : __VA_ARGS__ {} \
  constexpr Type(gpulab::emulator::OnlyZero*) : Type({0, 0}) {}
#endif
#define GPULAB_PART(part, index) part(gpulab::emulator::item(items, index))

#define GPULAB_VECTORS(name, Element)                                                             \
  struct name##1 {                                                                                \
    Element x;                                                                                    \
    GPULAB_VECTOR_BODY(name##1, Element, GPULAB_PART(x, 0))                                       \
  };                                                                                              \
  struct alignas(2 * sizeof(Element)) name##2 {                                                   \
    Element x, y;                                                                                 \
    GPULAB_VECTOR_BODY(name##2, Element, GPULAB_PART(x, 0), GPULAB_PART(y, 1))                    \
  };                                                                                              \
  struct name##3 {                                                                                \
    Element x, y, z;                                                                              \
    GPULAB_VECTOR_BODY(name##3, Element, GPULAB_PART(x, 0), GPULAB_PART(y, 1), GPULAB_PART(z, 2)) \
  };                                                                                              \
  struct alignas(sizeof(Element) < 4 ? 4 * sizeof(Element) : 16) name##4 {                        \
    Element x, y, z, w;                                                                           \
    GPULAB_VECTOR_BODY(name##4, Element, GPULAB_PART(x, 0), GPULAB_PART(y, 1), GPULAB_PART(z, 2), \
                       GPULAB_PART(w, 3))                                                         \
  };                                                                                              \
  inline name##1 make_##name##1(Element x) { return {x}; }                                        \
  inline name##2 make_##name##2(Element x, Element y) { return {x, y}; }                          \
  inline name##3 make_##name##3(Element x, Element y, Element z) { return {x, y, z}; }            \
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

#define GPULAB_WIDE_VECTORS(name) \
  using name##4_16a = name##4;    \
  struct alignas(32) name##4_32a { decltype(name##4 ::x) x, y, z, w; };
GPULAB_WIDE_VECTORS(long)
GPULAB_WIDE_VECTORS(ulong)
GPULAB_WIDE_VECTORS(longlong)
GPULAB_WIDE_VECTORS(ulonglong)
GPULAB_WIDE_VECTORS(double)
#undef GPULAB_WIDE_VECTORS
#undef GPULAB_VECTORS
#undef GPULAB_VECTOR_BODY
#undef GPULAB_PART

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 size) : x(size.x), y(size.y), z(size.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
