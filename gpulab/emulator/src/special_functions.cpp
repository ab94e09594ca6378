// The functions of CUDA's maths library that C's lacks.
#include <math.h>

#include "internal.h"

namespace gpulab::emulator {

// Whole half turns are taken off first, so that the zeros are exact.
double sine_of_half_turns(double x) {
  const double rest = remainder(x, 1);
  if (rest == 0) return copysign(0, x);
  return fmod(x - rest, 2) == 0 ? sin(M_PI * rest) : -sin(M_PI * rest);
}

double cosine_of_half_turns(double x) {
  const double rest = fabs(remainder(x, 2));
  return rest < 0.25 ? cos(M_PI * rest) : sin(M_PI * (0.5 - rest));
}

// Newton's method. Eight steps are more than either start needs.
double inverse_erf(double y) {
  if (fabs(y) > 0.5) return copysign(inverse_erfc(1 - fabs(y)), y);
  double x = y / M_2_SQRTPI;
  for (int step = 0; step < 8; ++step) x -= (erf(x) - y) * exp(x * x) / M_2_SQRTPI;
  return x;
}

// Newton's method on the logarithm, which is nearly a parabola even far out in the tail.
double inverse_erfc(double y) {
  if (!(y >= 0 && y <= 2)) return NAN;
  if (y == 0) return INFINITY;
  if (y >= 0.5) return inverse_erf(1 - y);
  double x = sqrt(-log(y));
  for (int step = 0; step < 8; ++step) {
    const double scaled = scaled_erfc(x);
    x += (log(scaled) - x * x - log(y)) * scaled / M_2_SQRTPI;
  }
  return x;
}

// exp(x * x) * erfc(x). For a large x those overflow and vanish, and a continued fraction is used.
double scaled_erfc(double x) {
  if (x < 4) return exp(x * x) * erfc(x);
  double fraction = x;
  for (int term = 60; term > 0; --term) fraction = x + term / (2 * fraction);
  return M_2_SQRTPI / (2 * fraction);
}

// The power series, whose terms all have one sign. The order is 0 or 1.
double modified_bessel(int order, double x) {
  double term = order ? x / 2 : 1, sum = term;
  for (int k = 1; isfinite(sum) && fabs(term) > 1e-17 * fabs(sum); ++k) {
    term *= x * x / (4.0 * k * (k + order));
    sum += term;
  }
  return isnan(x) ? x : sum;
}

}  // namespace gpulab::emulator
