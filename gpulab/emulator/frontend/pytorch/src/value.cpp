// Makes Values, and takes them apart.
#include <iterator>

#include "gpulab_torch/tensor.h"

namespace c10 {
namespace {

#define GPULAB_PYTHON_NAME(name, python_name, bytes) #python_name,
const char* const python_type_names[] = {GPULAB_EACH_SCALAR_TYPE(GPULAB_PYTHON_NAME)};

void require(bool is_right, const char* expected, const Value& value) {
  static const char* const kinds[] = {"None",  "a bool",   "an int", "a float",
                                      "a str", "a tensor", "a list"};
  if (is_right) return;
  const bool is_tagged = value.kind == Value::Kind::tagged;
  fail("TypeError", str("expected ", expected, ", not ",
                        is_tagged ? "a " + value.text : kinds[int(value.kind)]));
}

}  // namespace

Value::Value() = default;
Value::Value(const Value& other) = default;
Value& Value::operator=(const Value& other) = default;
Value::~Value() = default;

Value::Value(std::nullopt_t) {}

Value::Value(const Scalar& number) : kind(Kind::integer), number(number) {
  if (number.isFloatingPoint()) kind = Kind::real;
  if (number.isBoolean()) kind = Kind::boolean;
}

Value::Value(std::string_view text) : kind(Kind::text), text(text) {}

Value::Value(const at::Tensor& tensor)
    : kind(tensor.defined() ? Kind::tensor : Kind::none), tensor(tensor.impl_) {}

Value::Value(ScalarType type) {
  if (type != ScalarType::Undefined) *this = tagged("dtype", {python_type_names[int(type)]});
}

Value::Value(Device device) : Value(tagged("device", {device.str()})) {}

Value::Value(MemoryFormat format) {
  static const char* const names[] = {"contiguous_format", "preserve_format", "channels_last",
                                      "channels_last_3d"};
  *this = tagged("memory_format", {names[int(format)]});
}

Value::Value(const TensorOptions& options)
    : Value(tagged("options", {options.dtype_, options.device_, options.memory_format_,
                               options.requires_grad_})) {}

Value Value::list(std::initializer_list<Value> items) {
  Value value;
  value.kind = Kind::list;
  value.items = items;
  return value;
}

Value Value::tagged(const char* tag, std::initializer_list<Value> items) {
  Value value = list(items);
  value.kind = Kind::tagged;
  value.text = tag;
  return value;
}

void Value::append(const Value& item) { items.push_back(item); }

bool Value::to_bool() const { return to_scalar().toBool(); }

int64_t Value::to_integer(int64_t lowest, uint64_t highest) const {
  require(kind == Kind::integer || kind == Kind::boolean, "an int", *this);
  const int64_t integer = number.toLong();
  TORCH_CHECK_TYPE(integer >= lowest && (integer < 0 || uint64_t(integer) <= highest), integer,
                   " does not fit in its parameter's type");
  return integer;
}

Scalar Value::to_scalar() const {
  require(kind == Kind::real || kind == Kind::integer || kind == Kind::boolean, "a number", *this);
  return number;
}

std::string Value::to_text() const {
  require(kind == Kind::text, "a str", *this);
  return text;
}

at::Tensor Value::to_tensor() const {
  require(kind == Kind::tensor || kind == Kind::none, "a tensor", *this);
  return at::Tensor(tensor);
}

ScalarType Value::to_scalar_type() const {
  require(kind == Kind::tagged && text == "dtype", "a dtype", *this);
  for (size_t index = 0; index < std::size(python_type_names); ++index) {
    if (items[0].text == python_type_names[index]) return ScalarType(index);
  }
  return ScalarType::Undefined;
}

Device Value::to_device() const {
  require(kind == Kind::tagged && text == "device", "a device", *this);
  return items[0].text;
}

const std::vector<Value>& Value::to_list() const {
  require(kind == Kind::list, "a list", *this);
  return items;
}

}  // namespace c10
