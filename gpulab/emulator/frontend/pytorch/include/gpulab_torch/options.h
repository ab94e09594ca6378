// What describes a tensor: its element type, its device and its layout. Also Scalar.
#pragma once

#include <type_traits>

#include "array_ref.h"

namespace c10 {

template <bool is_half>
struct Float16;  // In half.h.

// Each type's name in C++ and in Python, and its size in bytes.
#define GPULAB_EACH_SCALAR_TYPE(APPLY)     \
  APPLY(Byte, uint8, 1)                    \
  APPLY(Char, int8, 1)                     \
  APPLY(Short, int16, 2)                   \
  APPLY(Int, int32, 4)                     \
  APPLY(Long, int64, 8)                    \
  APPLY(Half, float16, 2)                  \
  APPLY(Float, float32, 4)                 \
  APPLY(Double, float64, 8)                \
  APPLY(ComplexHalf, complex32, 4)         \
  APPLY(ComplexFloat, complex64, 8)        \
  APPLY(ComplexDouble, complex128, 16)     \
  APPLY(Bool, bool, 1)                     \
  APPLY(BFloat16, bfloat16, 2)             \
  APPLY(Float8_e5m2, float8_e5m2, 1)       \
  APPLY(Float8_e4m3fn, float8_e4m3fn, 1)   \
  APPLY(Float8_e8m0fnu, float8_e8m0fnu, 1) \
  APPLY(UInt16, uint16, 2)                 \
  APPLY(UInt32, uint32, 4)                 \
  APPLY(UInt64, uint64, 8)

#define GPULAB_ENUMERATOR(name, python_name, bytes) name,
enum class ScalarType : int8_t { GPULAB_EACH_SCALAR_TYPE(GPULAB_ENUMERATOR) Undefined };
#undef GPULAB_ENUMERATOR

#define GPULAB_CONSTANT(name, python_name, bytes) constexpr ScalarType k##name = ScalarType::name;
GPULAB_EACH_SCALAR_TYPE(GPULAB_CONSTANT)
#undef GPULAB_CONSTANT

const char* toString(ScalarType type);
size_t elementSize(ScalarType type);
bool isFloatingType(ScalarType type);
bool isComplexType(ScalarType type);
bool isIntegralType(ScalarType type, bool include_bool);
std::ostream& operator<<(std::ostream& out, ScalarType type);

// What Tensor::dtype returns.
class TypeMeta {
 public:
  TypeMeta(ScalarType type = kFloat) : type_(type) {}
  ScalarType toScalarType() const { return type_; }
  size_t itemsize() const { return elementSize(type_); }
  std::string_view name() const { return toString(type_); }

  friend bool operator==(TypeMeta a, TypeMeta b) { return a.type_ == b.type_; }
  friend bool operator!=(TypeMeta a, TypeMeta b) { return a.type_ != b.type_; }
  friend std::ostream& operator<<(std::ostream& out, TypeMeta type) { return out << type.type_; }

 private:
  ScalarType type_;
};

inline ScalarType typeMetaToScalarType(TypeMeta type) { return type.toScalarType(); }
inline TypeMeta scalarTypeToTypeMeta(ScalarType type) { return type; }

enum class DeviceType : int8_t { CPU, CUDA, Meta };
constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA, kMeta = DeviceType::Meta;
using DeviceIndex = int8_t;
std::ostream& operator<<(std::ostream& out, DeviceType type);

class Device {
 public:
  using Type = DeviceType;
  Device(DeviceType type, DeviceIndex index = -1) : type_(type), index_(index) {}
  Device(const std::string& name);
  Device(const char* name) : Device(std::string(name)) {}

  DeviceType type() const { return type_; }
  DeviceIndex index() const { return index_; }
  bool has_index() const { return index_ >= 0; }
  bool is_cuda() const { return type_ == kCUDA; }
  bool is_cpu() const { return type_ == kCPU; }
  bool is_meta() const { return type_ == kMeta; }
  std::string str() const;

  bool operator==(Device other) const { return type_ == other.type_ && index_ == other.index_; }
  bool operator!=(Device other) const { return !(*this == other); }
  friend std::ostream& operator<<(std::ostream& out, Device device) { return out << device.str(); }

 private:
  DeviceType type_;
  DeviceIndex index_;
};

enum class Layout : int8_t { Strided };
constexpr Layout kStrided = Layout::Strided;

enum class MemoryFormat : int8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };
#define LEGACY_CONTIGUOUS_MEMORY_FORMAT ::c10::MemoryFormat::Contiguous

class TensorOptions {
 public:
  TensorOptions() = default;
  TensorOptions(ScalarType type) : dtype_(type) {}
  TensorOptions(TypeMeta type) : dtype_(type.toScalarType()) {}
  TensorOptions(Device device) : device_(device) {}
  TensorOptions(DeviceType type) : device_(type) {}
  TensorOptions(const char* device) : device_(device) {}
  TensorOptions(const std::string& device) : device_(device) {}
  TensorOptions(Layout) {}
  TensorOptions(MemoryFormat format) : memory_format_(format) {}

  // Each of these gives a changed copy.
  TensorOptions dtype(TypeMeta type) const;
  TensorOptions device(Device device) const;
  TensorOptions device(DeviceType type, DeviceIndex index) const { return device({type, index}); }
  TensorOptions device_index(DeviceIndex index) const { return device(kCUDA, index); }
  TensorOptions memory_format(MemoryFormat format) const;
  TensorOptions requires_grad(bool is_required) const;
  TensorOptions layout(Layout) const { return *this; }
  TensorOptions pinned_memory(bool) const { return *this; }

  TypeMeta dtype() const { return dtype_.value_or(kFloat); }
  Device device() const { return device_.value_or(kCPU); }
  Layout layout() const { return kStrided; }
  bool requires_grad() const { return requires_grad_; }

 private:
  friend class Value;
  std::optional<ScalarType> dtype_;
  std::optional<Device> device_;
  std::optional<MemoryFormat> memory_format_;
  bool requires_grad_ = false;
};

std::ostream& operator<<(std::ostream& out, const TensorOptions& options);

inline TensorOptions dtype(TypeMeta type) { return type; }
inline TensorOptions device(Device device) { return device; }
inline TensorOptions layout(Layout layout) { return layout; }
inline TensorOptions memory_format(MemoryFormat format) { return format; }
inline TensorOptions requires_grad(bool is_required = true) {
  return TensorOptions().requires_grad(is_required);
}

// A number of any type.
class Scalar {
 public:
  Scalar() : Scalar(0) {}
  template <typename Number, typename = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Scalar(Number number) {
    if constexpr (std::is_floating_point_v<Number>) {
      type_ = kDouble;
      real_ = number;
    } else {
      type_ = std::is_same_v<Number, bool> ? kBool : kLong;
      integer_ = number;
    }
  }
  template <bool is_half>
  Scalar(const Float16<is_half>& number) : Scalar(float(number)) {}

  ScalarType type() const { return type_; }
  bool isFloatingPoint() const { return type_ == kDouble; }
  bool isBoolean() const { return type_ == kBool; }
  bool isIntegral(bool include_bool) const { return isIntegralType(type_, include_bool); }

  template <typename Number>
  Number to() const {
    if constexpr (std::is_arithmetic_v<Number>) {
      return isFloatingPoint() ? Number(real_) : Number(integer_);
    } else {
      return Number(to<float>());
    }
  }
  float toFloat() const { return to<float>(); }
  double toDouble() const { return to<double>(); }
  int toInt() const { return to<int>(); }
  int64_t toLong() const { return to<int64_t>(); }
  uint8_t toByte() const { return to<uint8_t>(); }
  bool toBool() const { return to<bool>(); }

  Scalar operator-() const { return isFloatingPoint() ? Scalar(-real_) : Scalar(-integer_); }
  friend std::ostream& operator<<(std::ostream& out, const Scalar& number) {
    return number.isFloatingPoint() ? out << number.real_ : out << number.integer_;
  }

 private:
  ScalarType type_;
  int64_t integer_ = 0;
  double real_ = 0;
};

}  // namespace c10

namespace caffe2 {
using c10::TypeMeta;
}

namespace torch {
using Dtype = ScalarType;
constexpr Dtype kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt, kInt64 = kLong;
constexpr Dtype kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble;
constexpr Dtype kU8 = kByte, kI8 = kChar, kI16 = kShort, kI32 = kInt, kI64 = kLong;
constexpr Dtype kF16 = kHalf, kF32 = kFloat, kF64 = kDouble;
}  // namespace torch
