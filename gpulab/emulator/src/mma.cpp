// mma.sync, whose operands lie in the lanes' registers as the PTX manual lays them out.
#include <string.h>

#include "trace.h"

namespace gpulab::emulator {
namespace {

struct Registers {
  Format format;
  float* sum;
  uint4 a;
  uint2 b;
};

// Spreads a register over its place in the depth. TF32 ignores a float's 13 lowest bits.
void unpack_register(Format format, uint32_t word, float* values) {
  if (format == Format::single) {
    word &= ~0x1fffu;
    memcpy(values, &word, sizeof(word));
    values[1] = 0;
  } else {
    values[0] = widen_16_bits(format, word);
    values[1] = widen_16_bits(format, word >> 16);
  }
}

void exchange_registers(void* const offers[], unsigned lanes) {
  require_whole_warp(lanes);
  trace::count_product();
  float rows[16][16], columns[8][16];
  for_each_lane(lanes, [&](int lane) {
    const Registers& own = *static_cast<Registers*>(offers[lane]);
    const int group = lane / 4, depth = lane % 4 * 2;
    unpack_register(own.format, own.a.x, &rows[group][depth]);
    unpack_register(own.format, own.a.y, &rows[group + 8][depth]);
    unpack_register(own.format, own.a.z, &rows[group][depth + 8]);
    unpack_register(own.format, own.a.w, &rows[group + 8][depth + 8]);
    unpack_register(own.format, own.b.x, &columns[group][depth]);
    unpack_register(own.format, own.b.y, &columns[group][depth + 8]);
  });
  for_each_lane(lanes, [&](int lane) {
    for (int i = 0; i < 4; ++i) {
      const float* row = rows[lane / 4 + i / 2 * 8];
      const float* column = columns[lane % 4 * 2 + i % 2];
      float& sum = static_cast<Registers*>(offers[lane])->sum[i];
      for (int k = 0; k < 16; ++k) sum += audit.product_gain * row[k] * column[k];
    }
  });
}

}  // namespace

void multiply_registers(Format format, float* sum, uint4 a, uint2 b) {
  Registers offer{format, sum, a, b};
  meet_warp(whole_warp, exchange_registers, &offer);
}

}  // namespace gpulab::emulator
