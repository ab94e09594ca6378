// The parts of errors.h, array_ref.h and options.h that need not be compiled again for each edit.
#include "gpulab_torch/options.h"

#include <algorithm>

namespace c10 {

const char* Error::what() const noexcept { return message_.c_str(); }

void fail(const char* python_type, const std::string& message) {
  throw Error(python_type, message);
}

void fail_check(const char* python_type, const char* test, const std::string& message) {
  fail(python_type,
       message.empty() ? str("Expected ", test, " to be true, but got false.") : message);
}

int64_t maybe_wrap_dim(int64_t dim, int64_t rank) {
  rank = std::max<int64_t>(rank, 1);
  TORCH_CHECK_INDEX(-rank <= dim && dim < rank,
                    "Dimension out of range (expected to be in range of [", -rank, ", ", rank - 1,
                    "], but got ", dim, ")");
  return dim < 0 ? dim + rank : dim;
}

const char* toString(ScalarType type) {
#define GPULAB_NAME(name, python_name, bytes) #name,
  static const char* const names[] = {GPULAB_EACH_SCALAR_TYPE(GPULAB_NAME) "Undefined"};
  return names[int(type)];
}

size_t elementSize(ScalarType type) {
#define GPULAB_BYTES(name, python_name, bytes) bytes,
  static const size_t sizes[] = {GPULAB_EACH_SCALAR_TYPE(GPULAB_BYTES) 0};
  return sizes[int(type)];
}

bool isFloatingType(ScalarType type) {
  return (kHalf <= type && type <= kDouble) || (kBFloat16 <= type && type <= kFloat8_e8m0fnu);
}

bool isComplexType(ScalarType type) { return kComplexHalf <= type && type <= kComplexDouble; }

bool isIntegralType(ScalarType type, bool include_bool) {
  if (type == kBool) return include_bool;
  return !isFloatingType(type) && !isComplexType(type);
}

std::ostream& operator<<(std::ostream& out, ScalarType type) { return out << toString(type); }

std::ostream& operator<<(std::ostream& out, DeviceType type) {
  static const char* const names[] = {"cpu", "cuda", "meta"};
  return out << names[int(type)];
}

Device::Device(const std::string& name) {
  const size_t colon = name.find(':');
  index_ = colon == std::string::npos ? -1 : std::stoi(name.substr(colon + 1));
  for (const DeviceType type : {kCPU, kCUDA, kMeta}) {
    type_ = type;
    if (c10::str(type) == name.substr(0, colon)) return;
  }
  AT_ERROR("the emulator has no device '", name, "'");
}

std::string Device::str() const {
  return has_index() ? c10::str(type_, ':', int(index_)) : c10::str(type_);
}

std::ostream& operator<<(std::ostream& out, const TensorOptions& options) {
  return out << "TensorOptions(dtype=" << options.dtype() << ", device=" << options.device() << ")";
}

TensorOptions TensorOptions::dtype(TypeMeta type) const {
  TensorOptions changed = *this;
  changed.dtype_ = type.toScalarType();
  return changed;
}

TensorOptions TensorOptions::device(Device device) const {
  TensorOptions changed = *this;
  changed.device_ = device;
  return changed;
}

TensorOptions TensorOptions::memory_format(MemoryFormat format) const {
  TensorOptions changed = *this;
  changed.memory_format_ = format;
  return changed;
}

TensorOptions TensorOptions::requires_grad(bool is_required) const {
  TensorOptions changed = *this;
  changed.requires_grad_ = is_required;
  return changed;
}

}  // namespace c10
