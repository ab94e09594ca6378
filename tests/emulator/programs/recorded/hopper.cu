// wgmma and the copy engine on noise, so that every place in a tile and every last bit matters.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../hopper.cu"
#include "show.cuh"

enum class Values { halves, bfloats, floats, bytes };

__global__ void fill_kernel(unsigned* words, Values values, unsigned seed) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const float low = noise(seed + 2 * i), high = noise(seed + 2 * i + 1);
  if (values == Values::halves) {
    words[i] = __half_as_ushort(half(high)) << 16 | __half_as_ushort(half(low));
  } else if (values == Values::bfloats) {
    words[i] = (__float_as_uint(high) & 0xffff0000) | __float_as_uint(low) >> 16;
  } else {
    words[i] = values == Values::floats ? __float_as_uint(low) : scramble(seed + i);
  }
}

template <typename Word>
Word* filled(int bytes, Values values, unsigned seed) {
  Word* words;
  check(cudaMalloc(&words, bytes));
  fill_kernel<<<bytes / 64, 16>>>(reinterpret_cast<unsigned*>(words), values, seed);
  return words;
}

// One row, in which each of 32 digests stands for its share of the words.
void write_digests(FILE* file, const char* label, const void* memory, int words) {
  static unsigned copy[1024];
  check(cudaMemcpy(copy, memory, words * sizeof(unsigned), cudaMemcpyDeviceToHost));
  fprintf(file, "%s\t0\t", label);
  for (int part = 0; part < 32; ++part) {
    unsigned digest = 0;
    for (int i = part * words / 32; i < (part + 1) * words / 32; ++i) {
      digest = (digest ^ digest >> 15 ^ copy[i]) * 0x2c1b3c6d;
    }
    fprintf(file, part < 31 ? "%x " : "%x\n", digest);
  }
}

void write_products(FILE* file) {
  const Values operands[] = {Values::halves, Values::halves, Values::bfloats, Values::floats,
                             Values::bytes,  Values::halves, Values::halves};
  for (int variant = 0; variant < 7; ++variant) {
    const uint8_t* image = filled<uint8_t>(kImageBytes, operands[variant], 1);
    for (const int swizzle : {0, 32, 64, 128}) {
      // A tile need not start where the swizzle's pattern does: it may skip some rows.
      for (const int skipped : {0, 384}) {
        const uint64_t mode = swizzle == 128 ? 1 : swizzle == 64 ? 2 : swizzle == 32 ? 3 : 0;
        const uint64_t stride = swizzle ? swizzle / 2 : 16, leading = swizzle ? 2 * stride : 8;
        const uint64_t layout = mode << 62 | stride << 32 | leading << 16;
        uint8_t* sums = filled<uint8_t>(4096, variant == 5 ? Values::halves : Values::floats, 2);
        product(image, sums, layout | skipped / 16, layout | (9216 + skipped) / 16, variant);
        char label[64];
        snprintf(label, sizeof(label), "product %d, swizzle %d, from %d", variant, swizzle,
                 skipped);
        write_digests(file, label, sums, 1024);
      }
    }
  }
}

void write_boxes(FILE* file) {
  const float* x = filled<float>(20 * 36 * 4, Values::floats, 3);
  float* shown = filled<float>(4096, Values::floats, 4);
  for (const int swizzle : {32, 64, 128}) {
    for (const bool as_tf32 : {false, true}) {
      float* y = filled<float>(20 * 36 * 4, Values::floats, 5);
      if (box(x, y, shown, -2, 8, swizzle / 4, swizzle, as_tf32) != CUDA_SUCCESS) exit(1);
      write_digests(file, as_tf32 ? "box of TF32" : "box", shown, 3 * swizzle);
      write_digests(file, "box, stored", y, 20 * 36);
    }
  }
}

// One tap of 64 windows with 8 floats each, from the window at (top, left) of the first image on.
__global__ void tap_kernel(const __grid_constant__ CUtensorMap map, float* shown, int top, int left,
                           uint16_t down, uint16_t across) {
  __shared__ __align__(1024) float tile[512];
  __shared__ uint64_t barrier;
  const unsigned landed = shared_address(&barrier);
  START(landed, 1);
  FENCE();
  EXPECT(landed, unsigned{sizeof(tile)});
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8};" ::"r"(shared_address(tile)),
      "l"(&map), "r"(8), "r"(left), "r"(top), "r"(0), "r"(landed), "h"(across), "h"(down)
      : "memory");
  WAIT(landed, 0);
  for (int i = 0; i < 512; ++i) shown[i] = tile[i];
}

// Windows of 3x2, padded by one, in three images of 5x7 with 12 channels. The box runs past the
// last channel, and with a stride past the last image too.
void write_taps(FILE* file) {
  const auto encode = from_driver<PFN_cuTensorMapEncodeIm2col_v12000>("cuTensorMapEncodeIm2col");
  float* x = filled<float>(5056, Values::floats, 6);
  float* shown = filled<float>(2048, Values::floats, 7);
  const cuuint64_t sizes[] = {12, 7, 5, 3}, pitches[] = {48, 7 * 48, 5 * 7 * 48};
  const int first[] = {-1, -1}, last[] = {0, -1};
  for (const cuuint32_t stride : {1, 2}) {
    const cuuint32_t steps[] = {1, stride, stride, 1};
    CUtensorMap map;
    const CUresult result =
        encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 4, x, sizes, pitches, first, last, 8, 64,
               steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_32B,
               CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    if (result != CUDA_SUCCESS) exit(1);
    for (int tap = 0; tap < 6; ++tap) {
      tap_kernel<<<1, 1>>>(map, shown, 1, 3, tap / 2, tap % 2);
      char label[64];
      snprintf(label, sizeof(label), "tap %d, stride %u", tap, stride);
      write_digests(file, label, shown, 512);
    }
  }
}

int main() {
  FILE* file = fopen("hopper.txt", "w");
  write_products(file);
  write_boxes(file);
  write_taps(file);
  return fclose(file);
}
