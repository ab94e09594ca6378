// The emulator's stand-in: how CUDA's libraries name a type of number.
#pragma once

typedef enum cudaDataType_t {
  CUDA_R_32F = 0,
  CUDA_R_64F = 1,
  CUDA_R_16F = 2,
  CUDA_R_8I = 3,
  CUDA_R_32I = 10,
  CUDA_R_16BF = 14,
  // Programs name these in their tables. The emulator refuses to compute with them.
  CUDA_C_32F = 4,
  CUDA_C_64F = 5,
  CUDA_R_8F_E4M3 = 28,
  CUDA_R_8F_E5M2 = 29
} cudaDataType;
