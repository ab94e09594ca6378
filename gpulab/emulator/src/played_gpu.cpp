// What kernels ask about the GPU that they run on.
#include <time.h>

#include "internal.h"

namespace gpulab::emulator {

void require_architecture(int played, int needed, const char* feature) {
  if (played >= needed) return;
  const char* const gpu = needed <= 750 ? "T4" : needed <= 800 ? "A100" : "H100";
  fault("unsupported",
        "%s needs compute capability %d.%d, and the emulator plays a GPU of %d.%d: choose a newer "
        "one, as with gpu=\"%s\" or --gpu %s",
        feature, needed / 100, needed / 10 % 10, played / 100, played / 10 % 10, gpu, gpu);
}

long checked_clock() { return side == Side::device ? read_clock() : clock(); }

uint64_t read_clock() {
  constexpr int cycles_between_readings = 1024;
  static uint64_t cycles;
  return cycles += cycles_between_readings;
}

}  // namespace gpulab::emulator
