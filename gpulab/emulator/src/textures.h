// What texture and surface objects know of their memory.
#pragma once

#include "buffers.h"

namespace gpulab::emulator::textures {

// Texels in device memory. A layer, or a cubemap's face, is a slice.
struct Image {
  char* begin;
  cudaChannelFormatDesc format;
  long size[3];  // In texels, and at least 1.
  size_t pitch;

  size_t texel_bytes() const { return (format.x + format.y + format.z + format.w) / 8; }
  char* row(long y, long z) const { return begin + (z * size[1] + y) * pitch; }
};

// A surface has no settings.
struct Object {
  Image image;
  cudaTextureDesc settings;
};

const Object* find_object(unsigned long long handle);  // Null if there is none.

}  // namespace gpulab::emulator::textures
