// Lets Python call any ordinary host function, with no torch header. The compiler works out the
// parameter types, so typedefs and macros need no parsing. Each argument travels in one Slot.
#pragma once

// The emulator needs these for itself. Both back ends get them, so that both accept the same code.
#include <assert.h>
#include <stdint.h>
#include <stdio.h>

#include <stdexcept>
#include <type_traits>
#include <utility>

typedef struct CUstream_st* cudaStream_t;

namespace gpulab::binding {

union Slot {
  int64_t integer;
  double real;
  void* pointer;
};

enum Passing { by_value, by_pointer, by_const_pointer, as_stream };
enum Number { not_a_number, signed_integer, unsigned_integer, boolean, real, brain_real };

// Mirrored by `CType` in parameters.py. For a pointer, it describes the elements.
struct Type {
  int passing, number, bytes;
};

template <typename Element, typename = void>
struct ElementOf {
  static constexpr int number = std::is_same_v<Element, bool>       ? boolean
                                : std::is_floating_point_v<Element> ? real
                                : std::is_unsigned_v<Element>       ? unsigned_integer
                                : std::is_integral_v<Element> || std::is_enum_v<Element>
                                    ? signed_integer
                                    : not_a_number;
  static constexpr int bytes = sizeof(std::conditional_t<number == not_a_number, char, Element>);
};

// float4, half2 and the like hold several elements of their `x`.
template <typename Vector>
struct ElementOf<Vector, std::void_t<decltype(Vector::x)>> : ElementOf<decltype(Vector::x)> {};

template <typename Value, typename = void>
constexpr bool is_number = ElementOf<Value>::number != not_a_number;
template <typename Vector>
constexpr bool is_number<Vector, std::void_t<decltype(Vector::x)>> = false;

template <typename Parameter>
constexpr Type describe() {
  using Pointee = std::remove_pointer_t<Parameter>;
  using Element = ElementOf<std::remove_cv_t<Pointee>>;
  if (std::is_same_v<Parameter, cudaStream_t>) return {as_stream, not_a_number, 0};
  if (std::is_pointer_v<Parameter>) {
    return {std::is_const_v<Pointee> ? by_const_pointer : by_pointer, Element::number,
            Element::bytes};
  }
  return {by_value, is_number<Parameter> ? Element::number : not_a_number, Element::bytes};
}

template <typename Value>
Value unpack(const Slot& slot) {
  if constexpr (std::is_pointer_v<Value>) {
    return reinterpret_cast<Value>(slot.pointer);
  } else if constexpr (ElementOf<Value>::number >= real) {
    return Value(slot.real);
  } else {
    return Value(slot.integer);
  }
}

template <typename Value>
void pack(Value value, Slot* slot) {
  if constexpr (std::is_floating_point_v<Value>) {
    slot->real = value;
  } else if constexpr (ElementOf<Value>::number >= real) {
    slot->real = float(value);
  } else {
    slot->integer = int64_t(value);
  }
}

struct Function {
  void (*invoke)(const Slot* arguments, Slot* result);
  int parameter_count;
  const Type* types;  // The result's, then the parameters'.
};

template <auto function, typename Result, typename... Parameters>
struct Bound {
  static constexpr Type types[] = {describe<Result>(), describe<Parameters>()...};

  // Python refuses to call a function with any other parameter, and names it.
  static constexpr bool callable =
      ((std::is_pointer_v<Parameters> || is_number<Parameters>) && ...);

  template <size_t... position>
  static void call(const Slot* arguments, Slot* result, std::index_sequence<position...>) {
    if constexpr (callable && is_number<Result>) {
      pack(function(unpack<Parameters>(arguments[position])...), result);
    } else if constexpr (callable) {
      function(unpack<Parameters>(arguments[position])...);
    }
  }
  static void invoke(const Slot* arguments, Slot* result) {
    call(arguments, result, std::index_sequence_for<Parameters...>());
  }
};

template <auto function, typename Result, typename... Parameters>
Function bind(Result (*)(Parameters...)) {
  using Binding = Bound<function, Result, Parameters...>;
  return {Binding::invoke, sizeof...(Parameters), Binding::types};
}

}  // namespace gpulab::binding

#define GPULAB_ENTRY extern "C" __attribute__((visibility("default")))
#define GPULAB_BIND(name) gpulab::binding::bind<&::name>(&::name),
