// ArrayRef, a view of someone else's array, and c10's other small containers.
#pragma once

#include <array>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "errors.h"

#pragma GCC system_header  // GCC warns of keeping a list's address, which is what a view is for.

namespace c10 {

using std::make_optional;
using std::nullopt;
using std::nullopt_t;
using std::optional;
using std::string_view;

template <typename Element, unsigned = 0>
using SmallVector = std::vector<Element>;
template <typename Element>
using List = std::vector<Element>;
using DimVector = std::vector<int64_t>;
using SymInt = int64_t;

template <typename Element>
class ArrayRef {
 public:
  using value_type = Element;
  using iterator = const Element*;
  using const_iterator = const Element*;

  ArrayRef() = default;
  ArrayRef(const Element& one) : data_(&one), size_(1) {}
  ArrayRef(const Element* data, size_t size) : data_(data), size_(size) {}
  ArrayRef(const Element* begin, const Element* end) : data_(begin), size_(end - begin) {}
  ArrayRef(const std::vector<Element>& all) : data_(all.data()), size_(all.size()) {}
  ArrayRef(const std::initializer_list<Element>& all) : data_(all.begin()), size_(all.size()) {}
  template <size_t size>
  ArrayRef(const std::array<Element, size>& all) : data_(all.data()), size_(size) {}
  template <size_t size>
  ArrayRef(const Element (&all)[size]) : data_(all), size_(size) {}

  iterator data() const { return data_; }
  iterator begin() const { return data_; }
  iterator end() const { return data_ + size_; }
  auto rbegin() const { return std::make_reverse_iterator(end()); }
  auto rend() const { return std::make_reverse_iterator(begin()); }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const Element& at(size_t index) const {
    TORCH_CHECK_INDEX(index < size_, "index ", index, " is outside a list of ", size_);
    return data_[index];
  }
  const Element& operator[](size_t index) const { return at(index); }
  const Element& front() const { return at(0); }
  const Element& back() const { return at(size_ - 1); }
  ArrayRef slice(size_t start, size_t count) const {
    TORCH_CHECK(start + count <= size_, "the slice is outside a list of ", size_);
    return ArrayRef(data_ + start, count);
  }
  ArrayRef slice(size_t start) const { return slice(start, size_ - start); }
  std::vector<Element> vec() const { return std::vector<Element>(begin(), end()); }
  bool equals(ArrayRef other) const { return vec() == other.vec(); }

  friend bool operator==(ArrayRef a, ArrayRef b) { return a.equals(b); }
  friend bool operator!=(ArrayRef a, ArrayRef b) { return !a.equals(b); }
  friend std::ostream& operator<<(std::ostream& out, ArrayRef list) {
    out << "[";
    for (size_t index = 0; index < list.size(); ++index) out << (index ? ", " : "") << list[index];
    return out << "]";
  }

 private:
  const Element* data_ = nullptr;
  size_t size_ = 0;
};

using IntArrayRef = ArrayRef<int64_t>;
using IntList = IntArrayRef;
using SymIntArrayRef = IntArrayRef;

struct OptionalIntArrayRef : std::optional<IntArrayRef> {
  OptionalIntArrayRef() = default;
  OptionalIntArrayRef(std::nullopt_t) {}
  OptionalIntArrayRef(IntArrayRef list) : optional(list) {}
  OptionalIntArrayRef(const int64_t& one) : optional(IntArrayRef(one)) {}
  OptionalIntArrayRef(const std::vector<int64_t>& list) : optional(IntArrayRef(list)) {}
  OptionalIntArrayRef(const std::initializer_list<int64_t>& list) : optional(IntArrayRef(list)) {}
};

template <typename First, typename Integer>
std::vector<Integer> irange(First begin, Integer end) {
  std::vector<Integer> numbers;
  for (Integer number = begin; number < end; ++number) numbers.push_back(number);
  return numbers;
}

template <typename Integer>
std::vector<Integer> irange(Integer end) {
  return irange(0, end);
}

template <typename Container>
int64_t multiply_integers(const Container& factors) {
  int64_t product = 1;
  for (const auto factor : factors) product *= factor;
  return product;
}

int64_t maybe_wrap_dim(int64_t dim, int64_t rank);

}  // namespace c10
