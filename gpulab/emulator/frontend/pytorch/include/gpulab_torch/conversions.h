// Turns a Value into each type that a bound function may take, and names it as a schema does.
#pragma once

#include <limits>

#include "tensor.h"

namespace c10 {

template <typename Type, typename = void>
struct Conversion {
  static std::string name() { return "?"; }
  static Type& from(const Value&) {
    fail("TypeError", "the emulator cannot pass a value of this C++ type from Python");
  }
};

#define GPULAB_CONVERSION(Type, Stored, schema_name, method)          \
  template <>                                                         \
  struct Conversion<Type> {                                           \
    static const char* name() { return schema_name; }                 \
    static Stored from(const Value& value) { return value.method(); } \
  };
GPULAB_CONVERSION(at::Tensor, at::Tensor, "Tensor", to_tensor)
GPULAB_CONVERSION(bool, bool, "bool", to_bool)
GPULAB_CONVERSION(Scalar, Scalar, "Scalar", to_scalar)
GPULAB_CONVERSION(std::string, std::string, "str", to_text)
GPULAB_CONVERSION(std::string_view, std::string, "str", to_text)
GPULAB_CONVERSION(ScalarType, ScalarType, "ScalarType", to_scalar_type)
GPULAB_CONVERSION(Device, Device, "Device", to_device)
#undef GPULAB_CONVERSION

template <>
struct Conversion<const char*> {
  static const char* name() { return "str"; }
  static const char* from(const Value& value) {
    value.to_text();  // Refuses any other kind.
    return value.text.c_str();
  }
};

template <>
struct Conversion<void> {
  static const char* name() { return "()"; }
};

template <typename Number>
struct Conversion<Number, std::enable_if_t<std::is_arithmetic_v<Number>>> {
  static const char* name() { return std::is_integral_v<Number> ? "int" : "float"; }
  static Number from(const Value& value) {
    using Limits = std::numeric_limits<Number>;
    if constexpr (std::is_integral_v<Number>) {
      return value.to_integer(Limits::lowest(), Limits::max());
    } else {
      return value.to_scalar().toDouble();
    }
  }
};

template <typename Item>
struct Conversion<std::optional<Item>> {
  static std::string name() { return Conversion<Item>::name() + std::string("?"); }
  static auto from(const Value& value) {
    std::optional<std::decay_t<decltype(Conversion<Item>::from(value))>> item;
    if (value.kind != Value::Kind::none) item = Conversion<Item>::from(value);
    return item;
  }
};

template <typename Item>
struct Conversion<std::vector<Item>> {
  static std::string name() { return Conversion<Item>::name() + std::string("[]"); }
  static std::vector<Item> from(const Value& value) {
    std::vector<Item> items;
    for (const Value& item : value.to_list()) items.push_back(Conversion<Item>::from(item));
    return items;
  }
};

template <typename Item>
struct Conversion<ArrayRef<Item>> : Conversion<std::vector<Item>> {};

template <typename Item, size_t size>
struct Conversion<std::array<Item, size>> : Conversion<std::vector<Item>> {
  static std::array<Item, size> from(const Value& value) {
    TORCH_CHECK_TYPE(value.to_list().size() == size, "expected a list of ", size);
    std::array<Item, size> items;
    for (size_t index = 0; index < size; ++index) items[index] = value.items[index].to<Item>();
    return items;
  }
};

template <typename... Items>
struct Conversion<std::tuple<Items...>> {
  static std::string name() {
    std::string names;
    ((names += std::string(names.empty() ? "" : ", ") + Conversion<Items>::name()), ...);
    return "(" + names + ")";
  }
  static std::tuple<Items...> from(const Value& value) {
    TORCH_CHECK_TYPE(value.to_list().size() == sizeof...(Items), "expected ", name());
    const Value* item = value.items.data();
    return {Conversion<Items>::from(*item++)...};
  }
};

template <typename First, typename Second>
struct Conversion<std::pair<First, Second>> : Conversion<std::tuple<First, Second>> {
  static std::pair<First, Second> from(const Value& value) {
    auto [first, second] = value.to<std::tuple<First, Second>>();
    return {first, second};
  }
};

template <typename Type>
Type Value::to() const {
  return Conversion<Type>::from(*this);
}

}  // namespace c10
