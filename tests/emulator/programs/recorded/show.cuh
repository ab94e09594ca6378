// SHOW(expression) adds a row to the program's results: the expression, and its bits in each
// thread. NEAR is for an approximation, whose row starts with the relative error that it may have.
#pragma once

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <initializer_list>
#include <type_traits>

#define SHOW(...) show(#__VA_ARGS__, 0, (__VA_ARGS__))
#define NEAR(error, ...) show(#__VA_ARGS__, error, double(__VA_ARGS__))

constexpr int most_rows = 400, most_threads = 256;

struct Row {
  char label[128];
  double error;
  unsigned long long bits[most_threads];
};
__device__ Row rows[most_rows];
__device__ int row_counts[most_threads];

__device__ void add_to_row(const char* label, double error, unsigned long long bits) {
  const int thread = (blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  Row& row = rows[row_counts[thread]++];
  row.bits[thread] = bits;
  if (thread > 0) return;
  row.error = error;
  int length = 0;
  for (; label[length] && length < 127; ++length) row.label[length] = label[length];
  row.label[length] = 0;
}

template <typename Value>
__device__ void show(const char* label, double error, Value value) {
  unsigned long long bits = 0;
  memcpy(&bits, &value, sizeof(value));
  // The host's processor gives a NaN other bits than a GPU does.
  if constexpr (std::is_floating_point_v<Value>) bits = value != value ? ~0ull : bits;
  add_to_row(label, error, bits);
}

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  printf("%s\n", cudaGetErrorString(error));
  exit(1);
}

// Writes the rows of the last launch, and forgets them.
void write_rows(FILE* file, int threads) {
  static Row copy[most_rows];
  int counts[most_threads] = {}, count;
  check(cudaGetLastError());
  check(cudaMemcpyFromSymbol(&count, row_counts, sizeof(count)));
  check(cudaMemcpyFromSymbol(copy, rows, count * sizeof(Row)));
  check(cudaMemcpyToSymbol(row_counts, counts, sizeof(counts)));
  for (const Row* row = copy; row < copy + count; ++row) {
    fprintf(file, "%s\t%g\t", row->label, row->error);
    for (int thread = 0; thread < threads; ++thread) {
      double real;
      memcpy(&real, &row->bits[thread], sizeof(real));
      if (thread > 0) fputc(' ', file);
      row->error ? fprintf(file, "%.15g", real) : fprintf(file, "%llx", row->bits[thread]);
    }
    fputc('\n', file);
  }
  fflush(file);
}

void run(FILE* file, void (*kernel)(), dim3 block = 32) {
  kernel<<<1, block>>>();
  write_rows(file, block.x * block.y);
}

// Inputs lie in memory, so that no compiler works a result out beforehand.
__device__ float floats[32] = {
    0.0f,          -0.0f,      0.5f,       -0.5f,       1.5f,         2.5f,     -2.5f,     0.1f,
    -0.3f,         1.0004883f, 1.0039062f, -1.0014648f, 3.1415927f,   300.7f,   -200.2f,   2049.0f,
    65519.0f,      65520.0f,   -70000.5f,  16777216.f,  2147483648.f, 3e10f,    -3e10f,    1.2e19f,
    3.4028235e38f, -1e30f,     6e-8f,      -2e-8f,      1e-40f,       INFINITY, -INFINITY, NAN};
__device__ unsigned words[32] = {
    0,          1,          2,          0xff,       0x100,      0x801,      0x803,      0x7fff,
    0x8000,     0xffef,     0xfff0,     0x10100,    0x1000001,  0x1000003,  0x12345678, 0x7f7f8080,
    0x7fffffff, 0x80000000, 0x80000001, 0x80808080, 0x8000ffff, 0x9e3779b9, 0xdeadbeef, 0xfeffffff,
    0xff00ff00, 0xffff8001, 0xfffff7ff, 0xfffffffe, 0xffffffff, 0x01fe807f, 0x55555555, 0x00ffffff};

// Lanes 0 and 1 meet both zeros, and lanes 30 and 31 have NaN on either side.
__device__ int second_of(int lane) {
  return lane < 2 || lane >= 30 ? lane ^ 1 : (lane * 7 + 4) % 32;
}
__device__ int third_of(int lane) { return (lane * 11 + 2) % 32; }

__device__ unsigned scramble(unsigned seed) {
  seed = (seed ^ seed >> 15) * 0x2c1b3c6d + 0x9e3779b9;
  seed = (seed ^ seed >> 13) * 0x297a2d39;
  return seed ^ seed >> 16;
}

// Between -8 and 8, and of many sizes, so that the order of a sum shows in its last bits.
__device__ float noise(unsigned seed) {
  const unsigned bits = scramble(seed);
  return __uint_as_float((bits & 0x807fffff) | (122 + (bits >> 23 & 7)) << 23);
}
