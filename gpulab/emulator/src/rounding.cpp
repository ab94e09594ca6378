// Conversions to and from the two 16-bit formats, in software: not every compiler has _Float16.
#include <math.h>
#include <string.h>

#include <algorithm>

#include "internal.h"

namespace gpulab::emulator {
namespace {

constexpr uint16_t sign_bit = 0x8000, canonical_nan = 0x7fff;

float float_from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof(value));
  return value;
}

}  // namespace

uint16_t round_to_16_bits(Format format, double value) {
  if (isnan(value)) return canonical_nan;
  const int fraction_bits = format == Format::half ? 10 : 7;
  const int bias = format == Format::half ? 15 : 127;
  const uint16_t sign = signbit(value) ? sign_bit : 0;
  const int exponent = std::max(ilogb(value), 1 - bias);  // Subnormals share the lowest exponent.
  if (exponent > bias) return sign | (2 * bias + 1) << fraction_bits;

  // rint rounds ties to even. The leading one, and any carry, add to the exponent field.
  const int significand = rint(scalbn(fabs(value), fraction_bits - exponent));
  return sign | (((exponent + bias - 1) << fraction_bits) + significand);
}

float widen_16_bits(Format format, uint16_t bits) {
  if (format == Format::bfloat16) return float_from_bits(uint32_t{bits} << 16);
  const uint32_t exponent = bits >> 10 & 31, fraction = bits & 1023;
  const float magnitude = exponent == 0 ? fraction * 0x1p-24f
                          : exponent == 31
                              ? (fraction ? NAN : INFINITY)
                              : float_from_bits((exponent + 112) << 23 | fraction << 13);
  return bits & sign_bit ? -magnitude : magnitude;
}

}  // namespace gpulab::emulator
