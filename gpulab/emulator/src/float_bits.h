// A float as its 32 bits, and back.
#pragma once

#include <stdint.h>
#include <string.h>

namespace gpulab::emulator {

inline uint32_t bits_of(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof(bits));
  return bits;
}

inline float float_from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof(value));
  return value;
}

}  // namespace gpulab::emulator
