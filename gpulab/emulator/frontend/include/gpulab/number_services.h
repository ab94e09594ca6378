// The arithmetic that the runtime does for kernels, because it is long or needs a rounding mode.
#pragma once

#include <stdint.h>

#pragma GCC visibility push(default)

namespace gpulab::emulator {

// To the nearest (ties to even), towards zero, up and down. CUDA's functions end in these names.
enum class Rounding { rn, rz, ru, rd };

enum class Format { half, bfloat16, single };
uint16_t round_to_16_bits(Format format, double value, Rounding rounding = Rounding::rn);
float widen_16_bits(Format format, uint16_t bits);
// The format is E5M2, or else E4M3, which has no infinity.
uint8_t round_to_8_bits(bool is_e5m2, double value, bool saturates);
float widen_8_bits(bool is_e5m2, uint8_t bits);
float round_to_tf32(float value);  // Ties go away from zero.

// These round to odd, after which rounding to a narrower format gives what one rounding would.
double odd_integer(bool is_negative, uint64_t magnitude);
double odd_sum(double a, double b);

enum class Operation { add, subtract, multiply, divide, fused, square_root };
float compute(Operation operation, Rounding rounding, float a, float b = 0, float c = 0);
double compute(Operation operation, Rounding rounding, double a, double b = 0, double c = 0);
float to_float(double value, Rounding rounding);
double to_double(bool is_negative, uint64_t magnitude, Rounding rounding);

// Saturates. NaN gives 0, or only the highest bit if either type has 64 bits.
uint64_t to_integer(double value, bool was_double, Rounding rounding, int bits, bool is_signed);

// These skip a NaN, and take -0 to be less than +0.
double larger(double a, double b);
double smaller(double a, double b);

// An operation on each byte or half of two words. A comparison gives all ones if it holds.
enum class Packed {
  add,
  subtract,
  add_saturated,
  subtract_saturated,
  distance,
  average,
  average_down,
  larger,
  smaller,
  eq,
  ne,
  lt,
  le,
  gt,
  ge,
  sum_of_distances
};
unsigned compute_packed(Packed operation, int bits, bool is_signed, unsigned a, unsigned b);
// The sum of products of a's parts, of `a_bits` each, with as many of b's lowest bytes.
unsigned dot_product(unsigned a, int a_bits, bool a_is_signed, unsigned b, bool b_is_signed);
unsigned find_set_bit(unsigned mask, unsigned base, int offset);

double sine_of_half_turns(double x);
double cosine_of_half_turns(double x);
double inverse_erf(double y);
double inverse_erfc(double y);
double scaled_erfc(double x);
double modified_bessel(int order, double x);

}  // namespace gpulab::emulator

#pragma GCC visibility pop
