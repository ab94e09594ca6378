// The members of at::Tensor.
#include "gpulab_torch/tensor.h"

namespace at {
namespace {

// Whether the elements lie side by side when the dimensions are taken in this order.
bool is_dense(const Tensor& tensor, const std::vector<int64_t>& innermost_first) {
  int64_t expected = 1;
  for (const int64_t dim : innermost_first) {
    if (tensor.size(dim) != 1 && tensor.stride(dim) != expected) return false;
    expected *= tensor.size(dim);
  }
  return true;
}

Tensor converted(const Tensor& tensor, const TensorOptions& options) {
  return run_operator("to.dtype_layout", {tensor, options}).to_tensor();
}

}  // namespace

Tensor::Tensor() = default;
Tensor::Tensor(const Tensor& other) = default;
Tensor::Tensor(std::shared_ptr<TensorImpl> impl) : impl_(impl) {}
Tensor::~Tensor() = default;
Tensor& Tensor::operator=(const Tensor& other) & = default;

Tensor& Tensor::operator=(const Tensor& values) && {
  run_operator("copy_", {*this, values});
  return *this;
}

Tensor& Tensor::operator=(const Scalar& value) && {
  run_operator("fill_.Scalar", {*this, value});
  return *this;
}

const TensorImpl& Tensor::impl() const {
  TORCH_CHECK(defined(), "the tensor is undefined");
  return *impl_;
}

int64_t Tensor::size(int64_t dim) const { return sizes()[maybe_wrap_dim(dim, this->dim())]; }

int64_t Tensor::stride(int64_t dim) const { return strides()[maybe_wrap_dim(dim, this->dim())]; }

int64_t Tensor::numel() const { return defined() ? multiply_integers(sizes()) : 0; }

bool Tensor::is_contiguous(MemoryFormat format) const {
  if (format == MemoryFormat::ChannelsLast) return dim() == 4 && is_dense(*this, {1, 3, 2, 0});
  if (format == MemoryFormat::ChannelsLast3d) return dim() == 5 && is_dense(*this, {1, 4, 3, 2, 0});
  const std::vector<int64_t> dims = irange(dim());
  return numel() == 0 || is_dense(*this, {dims.rbegin(), dims.rend()});
}

MemoryFormat Tensor::suggest_memory_format() const {
  for (const MemoryFormat format :
       {MemoryFormat::Contiguous, MemoryFormat::ChannelsLast, MemoryFormat::ChannelsLast3d}) {
    if (is_contiguous(format)) return format;
  }
  return MemoryFormat::Contiguous;
}

TensorOptions Tensor::options() const { return TensorOptions(scalar_type()).device(device()); }

const Tensor& Tensor::set_requires_grad(bool is_required) const {
  run_operator("requires_grad_", {*this, is_required});
  return *this;
}

Tensor Tensor::contiguous(MemoryFormat format) const {
  return is_contiguous(format) ? *this : run_operator("contiguous", {*this, format}).to_tensor();
}

Tensor Tensor::cpu() const { return converted(*this, kCPU); }

Tensor Tensor::cuda() const { return converted(*this, kCUDA); }

Tensor Tensor::toType(ScalarType type) const { return converted(*this, type); }

Tensor Tensor::data() const { return run_operator("detach", {*this}).to_tensor(); }

Scalar Tensor::item() const { return run_operator("item", {*this}).to_scalar(); }

void* Tensor::data_ptr() const {
  if (numel() == 0) return nullptr;
  return reinterpret_cast<void*>(request("data_ptr", {*this}).to_integer());
}

void Tensor::require_type(ScalarType type) const {
  TORCH_CHECK(scalar_type() == type, "expected scalar type ", type, " but found ", scalar_type());
}

void Tensor::require_rank(int64_t rank) const {
  TORCH_CHECK(dim() == rank, "TensorAccessor expected ", rank, " dims but tensor has ", dim());
}

Tensor Tensor::operator[](int64_t index) const {
  return run_operator("select.int", {*this, 0, index}).to_tensor();
}

Tensor Tensor::operator[](const Tensor& index) const { return (*this)[index.item<int64_t>()]; }

Tensor Tensor::index(ArrayRef<indexing::TensorIndex> indices) const {
  return request("index", {*this, indices}).to_tensor();
}

Tensor& Tensor::index_put_(ArrayRef<indexing::TensorIndex> indices, const Value& values) {
  request("index_put", {*this, indices, values});
  return *this;
}

indexing::TensorIndex::TensorIndex(const Slice& slice)
    : Value(tagged("slice", {slice.start, slice.stop, slice.step})) {}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << request("text_of", {tensor}).to_text();
}

}  // namespace at
