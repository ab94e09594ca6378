// Operations on the bits, the bytes or the halves of a word.
#include <stdlib.h>

#include <algorithm>

#include "internal.h"

namespace gpulab::emulator {
namespace {

int part_of(unsigned word, int index, int bits, bool is_signed) {
  const unsigned at_top = word << (32 - bits * (index + 1));
  return is_signed ? int(at_top) >> (32 - bits) : at_top >> (32 - bits);
}

int compute_part(Packed operation, int a, int b, int lowest, int highest) {
  // clang-format off
  switch (operation) {
    case Packed::add: return a + b;
    case Packed::subtract: return a - b;
    case Packed::add_saturated: return std::clamp(a + b, lowest, highest);
    case Packed::subtract_saturated: return std::clamp(a - b, lowest, highest);
    case Packed::average: return (a + b + (a + b >= 0)) >> 1;  // Halves go away from zero.
    case Packed::average_down: return (a + b) >> 1;
    case Packed::larger: return std::max(a, b);
    case Packed::smaller: return std::min(a, b);
    case Packed::eq: return -(a == b);
    case Packed::ne: return -(a != b);
    case Packed::lt: return -(a < b);
    case Packed::le: return -(a <= b);
    case Packed::gt: return -(a > b);
    case Packed::ge: return -(a >= b);
    default: return abs(a - b);
  }
  // clang-format on
}

}  // namespace

unsigned compute_packed(Packed operation, int bits, bool is_signed, unsigned a, unsigned b) {
  const int all_ones = (1 << bits) - 1, highest = all_ones >> is_signed;
  unsigned result = 0;
  for (int i = 0; i < 32 / bits; ++i) {
    const unsigned part = compute_part(operation, part_of(a, i, bits, is_signed),
                                       part_of(b, i, bits, is_signed), highest - all_ones, highest);
    result += operation == Packed::sum_of_distances ? part : (part & all_ones) << bits * i;
  }
  return result;
}

unsigned dot_product(unsigned a, int a_bits, bool a_is_signed, unsigned b, bool b_is_signed) {
  unsigned sum = 0;
  for (int i = 0; i < 32 / a_bits; ++i) {
    sum += part_of(a, i, a_bits, a_is_signed) * part_of(b, i, 8, b_is_signed);
  }
  return sum;
}

// The position of the offset-th set bit from `base` on, downwards if offset is negative.
unsigned find_set_bit(unsigned mask, unsigned base, int offset) {
  constexpr unsigned none = 0xffffffff;
  if (offset == 0) return base < 32 && mask >> base & 1 ? base : none;
  int left = abs(offset);
  for (unsigned bit = base; bit < 32; bit += offset > 0 ? 1 : -1) {
    if (mask >> bit & 1 && --left == 0) return bit;
  }
  return none;
}

}  // namespace gpulab::emulator
