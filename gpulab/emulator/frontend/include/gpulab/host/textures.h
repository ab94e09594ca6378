// Arrays, and the texture and surface objects that kernels read them through. There are no mipmaps.
#pragma once

#include <type_traits>

#include "../keywords.h"
#include "memory.h"

typedef unsigned long long cudaTextureObject_t, cudaSurfaceObject_t;

constexpr int cudaArrayDefault = 0, cudaArrayLayered = 1, cudaArraySurfaceLoadStore = 2;
constexpr int cudaArrayCubemap = 4;

enum cudaChannelFormatKind {
  cudaChannelFormatKindSigned,
  cudaChannelFormatKindUnsigned,
  cudaChannelFormatKindFloat,
  cudaChannelFormatKindNone
};

struct cudaChannelFormatDesc {
  int x, y, z, w;  // Bits.
  cudaChannelFormatKind f;
};

enum cudaResourceType {
  cudaResourceTypeArray = 0,
  cudaResourceTypeLinear = 2,
  cudaResourceTypePitch2D = 3
};

struct cudaResourceDesc {
  cudaResourceType resType;
  union {
    struct {
      cudaArray_t array;
    } array;
    struct {
      void* devPtr;
      cudaChannelFormatDesc desc;
      size_t sizeInBytes;
    } linear;
    struct {
      void* devPtr;
      cudaChannelFormatDesc desc;
      size_t width, height, pitchInBytes;
    } pitch2D;
  } res;
};

enum cudaTextureAddressMode {
  cudaAddressModeWrap,
  cudaAddressModeClamp,
  cudaAddressModeMirror,
  cudaAddressModeBorder
};
enum cudaTextureFilterMode { cudaFilterModePoint, cudaFilterModeLinear };
enum cudaTextureReadMode { cudaReadModeElementType, cudaReadModeNormalizedFloat };
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };

struct cudaTextureDesc {
  cudaTextureAddressMode addressMode[3];
  cudaTextureFilterMode filterMode;
  cudaTextureReadMode readMode;
  float borderColor[4];
  int normalizedCoords;
};

#pragma GCC visibility push(default)
namespace gpulab::emulator::textures {

// Where a kernel reads a texture.
enum class Addressing { by_index, by_position, by_direction };
struct Lookup {
  Addressing addressing;
  int dimensions;
  float position[3];
  int index;  // Of the element, or of the layer.
};
void sample(cudaTextureObject_t texture, const Lookup& lookup, void* texel, size_t bytes,
            size_t channel_bytes);

// Returns where a surface keeps an element, or null if the mode says to leave it out.
void* locate(cudaSurfaceObject_t surface, int byte, int y, int z, size_t bytes,
             cudaSurfaceBoundaryMode mode);

}  // namespace gpulab::emulator::textures

inline namespace gpulab_cuda {
cudaError_t cudaMallocArray(cudaArray_t* array, const cudaChannelFormatDesc* format, size_t width,
                            size_t height = 0, unsigned flags = 0);
cudaError_t cudaMalloc3DArray(cudaArray_t* array, const cudaChannelFormatDesc* format,
                              cudaExtent extent, unsigned flags = 0);
cudaError_t cudaFreeArray(cudaArray_t array);
cudaError_t cudaArrayGetInfo(cudaChannelFormatDesc* format, cudaExtent* extent, unsigned* flags,
                             cudaArray_t array);
cudaError_t cudaGetChannelDesc(cudaChannelFormatDesc* format, cudaArray_const_t array);

// Here x and widths count bytes.
cudaError_t cudaMemcpyToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t bytes,
                              cudaMemcpyKind kind);
cudaError_t cudaMemcpyFromArray(void* to, cudaArray_const_t from, size_t x, size_t y, size_t bytes,
                                cudaMemcpyKind kind);
cudaError_t cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch,
                                size_t width, size_t height, cudaMemcpyKind kind);
cudaError_t cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x, size_t y, const void* from,
                                     size_t pitch, size_t width, size_t height, cudaMemcpyKind kind,
                                     cudaStream_t stream = nullptr);
cudaError_t cudaMemcpy2DFromArray(void* to, size_t pitch, cudaArray_const_t from, size_t x,
                                  size_t y, size_t width, size_t height, cudaMemcpyKind kind);
cudaError_t cudaMemcpy2DFromArrayAsync(void* to, size_t pitch, cudaArray_const_t from, size_t x,
                                       size_t y, size_t width, size_t height, cudaMemcpyKind kind,
                                       cudaStream_t stream = nullptr);

cudaError_t cudaCreateTextureObject(cudaTextureObject_t* texture, const cudaResourceDesc* resource,
                                    const cudaTextureDesc* settings,
                                    const struct cudaResourceViewDesc* view);
cudaError_t cudaDestroyTextureObject(cudaTextureObject_t texture);
cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t* surface, const cudaResourceDesc* resource);
cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t surface);
}  // namespace gpulab_cuda
#pragma GCC visibility pop

namespace gpulab::emulator::textures {

// The type of one channel: that of `x` for a vector, and else the texel's own.
template <typename Texel>
auto channel_of(int) -> decltype(Texel::x);
template <typename Texel>
Texel channel_of(...);
template <typename Texel>
using Channel = decltype(channel_of<Texel>(0));

template <typename Texel>
GPULAB_UNWATCHED Texel fetch(cudaTextureObject_t texture, const Lookup& lookup) {
  Texel texel;
  sample(texture, lookup, &texel, sizeof(texel), sizeof(Channel<Texel>));
  return texel;
}

template <typename Texel>
Texel read(cudaSurfaceObject_t surface, int byte, int y, int z, cudaSurfaceBoundaryMode mode) {
  Texel texel = {};
  if (void* place = locate(surface, byte, y, z, sizeof(Texel), mode)) texel = *(Texel*)place;
  return texel;
}

template <typename Texel>
void write(const Texel& texel, cudaSurfaceObject_t surface, int byte, int y, int z,
           cudaSurfaceBoundaryMode mode) {
  if (void* place = locate(surface, byte, y, z, sizeof(Texel), mode)) *(Texel*)place = texel;
}

}  // namespace gpulab::emulator::textures

#define GPULAB_LIST(...) __VA_ARGS__

#define GPULAB_TEXTURE_READ(name, parameters, addressing, ...)                   \
  template <typename Texel>                                                      \
  Texel name(cudaTextureObject_t texture, GPULAB_LIST parameters) {              \
    using namespace gpulab::emulator::textures;                                  \
    return fetch<Texel>(texture, {Addressing::addressing, __VA_ARGS__});         \
  }                                                                              \
  template <typename Texel>                                                      \
  void name(Texel* texel, cudaTextureObject_t texture, GPULAB_LIST parameters) { \
    using namespace gpulab::emulator::textures;                                  \
    *texel = fetch<Texel>(texture, {Addressing::addressing, __VA_ARGS__});       \
  }

#define GPULAB_SURFACE_ACCESSES(name, parameters, ...)                                      \
  template <typename Texel>                                                                 \
  Texel name##read(cudaSurfaceObject_t surface, GPULAB_LIST parameters,                     \
                   cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {                   \
    return gpulab::emulator::textures::read<Texel>(surface, __VA_ARGS__, mode);             \
  }                                                                                         \
  template <typename Texel>                                                                 \
  void name##read(Texel* texel, cudaSurfaceObject_t surface, GPULAB_LIST parameters,        \
                  cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {                    \
    *texel = gpulab::emulator::textures::read<Texel>(surface, __VA_ARGS__, mode);           \
  }                                                                                         \
  template <typename Texel>                                                                 \
  void name##write(const Texel& texel, cudaSurfaceObject_t surface, GPULAB_LIST parameters, \
                   cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {                   \
    gpulab::emulator::textures::write(texel, surface, __VA_ARGS__, mode);                   \
  }

inline namespace gpulab_cuda {

inline cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                                   cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

template <typename Texel>
cudaChannelFormatDesc cudaCreateChannelDesc() {
  using Channel = gpulab::emulator::textures::Channel<Texel>;
  constexpr int bits = 8 * sizeof(Channel), count = sizeof(Texel) / sizeof(Channel);
  cudaChannelFormatKind kind = cudaChannelFormatKindFloat;
  if (std::is_integral_v<Channel>) {
    kind = std::is_signed_v<Channel> ? cudaChannelFormatKindSigned : cudaChannelFormatKindUnsigned;
  }
  return {bits, count > 1 ? bits : 0, count > 2 ? bits : 0, count > 3 ? bits : 0, kind};
}

inline cudaChannelFormatDesc cudaCreateChannelDescHalf() {
  return {16, 0, 0, 0, cudaChannelFormatKindFloat};
}

GPULAB_TEXTURE_READ(tex1Dfetch, (int index), by_index, 1, {}, index)
GPULAB_TEXTURE_READ(tex1D, (float x), by_position, 1, {x})
GPULAB_TEXTURE_READ(tex2D, (float x, float y), by_position, 2, {x, y})
GPULAB_TEXTURE_READ(tex3D, (float x, float y, float z), by_position, 3, {x, y, z})
GPULAB_TEXTURE_READ(tex1DLayered, (float x, int layer), by_position, 1, {x}, layer)
GPULAB_TEXTURE_READ(tex2DLayered, (float x, float y, int layer), by_position, 2, {x, y}, layer)
GPULAB_TEXTURE_READ(texCubemap, (float x, float y, float z), by_direction, 2, {x, y, z})
GPULAB_TEXTURE_READ(texCubemapLayered, (float x, float y, float z, int layer), by_direction, 2,
                    {x, y, z}, layer)

GPULAB_SURFACE_ACCESSES(surf1D, (int byte), byte, 0, 0)
GPULAB_SURFACE_ACCESSES(surf2D, (int byte, int y), byte, y, 0)
GPULAB_SURFACE_ACCESSES(surf3D, (int byte, int y, int z), byte, y, z)
GPULAB_SURFACE_ACCESSES(surf1DLayered, (int byte, int layer), byte, 0, layer)
GPULAB_SURFACE_ACCESSES(surf2DLayered, (int byte, int y, int layer), byte, y, layer)

}  // namespace gpulab_cuda

#undef GPULAB_LIST
#undef GPULAB_TEXTURE_READ
#undef GPULAB_SURFACE_ACCESSES
