// How a tensor core multiplies and adds.
#include "tensor_cores.h"

#include <math.h>
#include <string.h>

#include <algorithm>

#include "trace.h"

namespace gpulab::emulator {
namespace {

template <typename Value>
Value read_as(const void* elements, int index) {
  Value value;
  memcpy(&value, static_cast<const Value*>(elements) + index, sizeof(value));
  return value;
}

template <typename Value>
void write_as(void* elements, int index, Value value) {
  memcpy(static_cast<Value*>(elements) + index, &value, sizeof(value));
}

// Eight columns at a time, which the compiler turns into vector instructions.
void multiply_in_float(Product& product) {
  constexpr int width = 8, largest_depth = 16;
  const int columns = product.shape.columns, depth = product.shape.depth;
  for (int first = 0; first < columns; first += width) {
    float b[largest_depth][width], sums[width];
    for (int i = 0; i < width; ++i) {
      for (int k = 0; k < depth; ++k) b[k][i] = product.b[(first + i) * depth + k];
    }
    for (int row = 0; row < product.shape.rows; ++row) {
      std::copy_n(&product.sums[row * columns + first], width, sums);
      for (int k = 0; k < depth; ++k) {
        const float a = audit.product_gain * float(product.a[row * depth + k]);
        for (int i = 0; i < width; ++i) sums[i] += a * b[k][i];
      }
      std::copy_n(sums, width, &product.sums[row * columns + first]);
    }
  }
}

double double_sum(const double* a, const double* b, int depth, double sum) {
  for (int k = 0; k < depth; ++k) sum = fma(audit.product_gain * a[k], b[k], sum);
  return sum;
}

// Subnormals share the lowest exponent. Zero has none, and counts as far below any.
int exponent_of(double value, Element element) {
  if (value == 0) return -1000;
  return std::max(int(read_as<uint64_t>(&value, 0) >> 52 & 0x7ff) - 1023,
                  element == Element::f16 ? -14 : -126);
}

// Hopper lines the exact products and the addend up under the largest exponent, cuts each off 25
// bits below it, and adds them. A float result is cut off too, and not rounded.
double hopper_sum(const Product::Shape& shape, const double* a, const double* b, double addend) {
  int top = exponent_of(addend, shape.result);
  double plain_sum = addend;
  for (int k = 0; k < shape.depth_at_once; ++k) {
    top = std::max(top, exponent_of(a[k], shape.operands) + exponent_of(b[k], shape.operands));
    plain_sum += a[k] * b[k];
  }
  if (!isfinite(plain_sum)) return plain_sum;
  const double scale = ldexp(1, 25 - std::max(top, -133));
  int64_t units = addend * scale;
  for (int k = 0; k < shape.depth_at_once; ++k)
    units += int64_t(audit.product_gain * a[k] * b[k] * scale);
  const double sum = units / scale;
  if (shape.result == Element::f16 || fabs(sum) >= 0x1p128) return sum;
  return to_float(sum, Rounding::rz);
}

}  // namespace

int bytes_of(Element element) {
  if (element == Element::s8 || element == Element::u8) return 1;
  if (element == Element::f16 || element == Element::bf16) return 2;
  return element == Element::f64 ? 8 : 4;
}

double read_element(Element element, const void* elements, int index) {
  switch (element) {
    case Element::f16:
      return widen_16_bits(Format::half, read_as<uint16_t>(elements, index));
    case Element::bf16:
      return widen_16_bits(Format::bfloat16, read_as<uint16_t>(elements, index));
    case Element::tf32: {
      const uint32_t bits = read_as<uint32_t>(elements, index) & ~0x1fffu;  // It ignores 13 bits.
      return read_as<float>(&bits, 0);
    }
    case Element::f32:
      return read_as<float>(elements, index);
    case Element::f64:
      return read_as<double>(elements, index);
    case Element::s8:
      return read_as<int8_t>(elements, index);
    case Element::u8:
      return read_as<uint8_t>(elements, index);
    default:
      return read_as<int32_t>(elements, index);
  }
}

void write_element(Element element, void* elements, int index, double value) {
  switch (element) {
    case Element::f16:
      return write_as(elements, index, round_to_16_bits(Format::half, value));
    case Element::f32:
      return write_as(elements, index, float(value));
    case Element::f64:
      return write_as(elements, index, value);
    default:
      return write_as(elements, index, uint32_t(int64_t(value)));
  }
}

void multiply(Product& product) {
  trace::count_product();
  const Product::Shape& shape = product.shape;
  const bool sums_in_double = shape.result == Element::f64 || shape.result == Element::s32;
  if (!sums_in_double && shape.architecture != 900) return multiply_in_float(product);
  for (int row = 0; row < shape.rows; ++row) {
    for (int column = 0; column < shape.columns; ++column) {
      const double *a = product.a + row * shape.depth, *b = product.b + column * shape.depth;
      double& sum = product.sums[row * shape.columns + column];
      if (sums_in_double) {
        sum = double_sum(a, b, shape.depth, sum);
      } else {
        for (int k = 0; k < shape.depth; k += shape.depth_at_once) {
          sum = hopper_sum(shape, a + k, b + k, sum);
        }
      }
      if (shape.saturates && shape.result == Element::s32) {
        sum = std::clamp<double>(sum, INT32_MIN, INT32_MAX);
      }
    }
  }
}

}  // namespace gpulab::emulator
