// mma.sync, ldmatrix and stmatrix, whose operands lie in the lanes' registers as the PTX manual
// lays them out: each four lanes share a row, and each of them has one register of it.
#include <string.h>

#include <algorithm>

#include "tensor_cores.h"
#include "trace.h"

namespace gpulab::emulator {
namespace {

void exchange_registers(void* const offers[], unsigned lanes) {
  require_whole_warp(lanes);
  const RegisterProduct& shape = *static_cast<RegisterProduct*>(offers[0]);
  const int rows = shape.rows, depth = shape.depth, sums_in_lane = rows / 4;
  Product product;
  product.shape = {shape.architecture, shape.a_type, shape.d_type, rows, 8, depth, shape.saturates};
  for_each_lane(lanes, [&](int lane) {
    const RegisterProduct& own = *static_cast<RegisterProduct*>(offers[lane]);
    unpack_operand(lane, shape.a_type, own.a, rows, depth, product.a, false);
    unpack_operand(lane, shape.b_type, own.b, 8, depth, product.b, true);
    for (int i = 0; i < sums_in_lane; ++i) {
      product.sums[place_of_sum(lane, i)] = read_element(shape.c_type, own.c, i);
    }
  });
  multiply(product);
  for_each_lane(lanes, [&](int lane) {
    void* const d = static_cast<RegisterProduct*>(offers[lane])->d;
    for (int i = 0; i < sums_in_lane; ++i) {
      write_element(shape.d_type, d, i, product.sums[place_of_sum(lane, i)]);
    }
  });
}

struct MatrixRow {
  int matrix_count;
  bool transposed;
  uint16_t row[8];       // As it lies in memory.
  uint16_t words[4][2];  // This lane's two elements of each matrix.
};

template <Access access>
void exchange_rows(void* const offers[], unsigned lanes) {
  require_whole_warp(lanes);
  for_each_lane(lanes, [&](int lane) {
    MatrixRow& own = *static_cast<MatrixRow*>(offers[lane]);
    for (int matrix = 0; matrix < own.matrix_count; ++matrix) {
      for (int i = 0; i < 2; ++i) {
        int row = lane / 4, column = lane % 4 * 2 + i;
        if (own.transposed) std::swap(row, column);
        uint16_t& in_row = static_cast<MatrixRow*>(offers[8 * matrix + row])->row[column];
        uint16_t& in_word = own.words[matrix][i];
        access == Access::read ? in_word = in_row : in_row = in_word;
      }
    }
  });
  if (trace::is_on()) trace::order_lanes(whole_warp, whole_warp);
}

// Each row is a 16-byte access by the lane that names it. So a matrix is a quarter of a warp, which
// is what the banks serve at once.
bool moves_row(const void* row, int matrix_count, Access access) {
  if (trace::acting_thread % warpSize >= 8u * matrix_count) return false;
  if (!is_shared_memory(row)) {
    fault("invalid-pointer", "the rows of ldmatrix and stmatrix must be in shared memory");
  }
  check_alignment(row, 16, "a row of ldmatrix or stmatrix");
  check_access(row, 16, access);
  return true;
}

}  // namespace

void unpack_operand(int lane, Element type, const void* elements, int rows, int depth,
                    double* matrix, bool transposes) {
  const int in_register = std::max(4 / bytes_of(type), 1), bands = rows / 8;
  for (int i = 0; i < rows * depth / warpSize; ++i) {
    const int number = i / in_register;
    const int row = number % bands * 8 + lane / 4;
    const int k = (number / bands * 4 + lane % 4) * in_register + i % in_register;
    matrix[transposes ? k * rows + row : row * depth + k] = read_element(type, elements, i);
  }
}

int place_of_sum(int lane, int index) { return index / 2 * 64 + lane * 2 + index % 2; }

void multiply_in_registers(RegisterProduct product) {
  meet_warp(whole_warp, exchange_registers, &product);
}

void multiply_registers(Format format, float* sum, uint4 a, uint2 b) {
  Element type = Element::tf32;
  if (format == Format::half) type = Element::f16;
  if (format == Format::bfloat16) type = Element::bf16;
  multiply_in_registers({0, 16, 32 / bytes_of(type), Element::f32, type, type, Element::f32, false,
                         sum, &a, &b, sum});
}

void load_matrices(uint32_t* words, int count, bool transposed, const void* row) {
  MatrixRow offer{count, transposed};
  warp_barrier(whole_warp);
  if (moves_row(row, count, Access::read)) memcpy(offer.row, row, sizeof(offer.row));
  meet_warp(whole_warp, exchange_rows<Access::read>, &offer);
  memcpy(words, offer.words, count * sizeof(*words));
}

void store_matrices(const uint32_t* words, int count, bool transposed, void* row) {
  MatrixRow offer{count, transposed};
  memcpy(offer.words, words, count * sizeof(*words));
  meet_warp(whole_warp, exchange_rows<Access::write>, &offer);
  if (moves_row(row, count, Access::write)) memcpy(row, offer.row, sizeof(offer.row));
  warp_barrier(whole_warp);
}

uint32_t transpose_matrix(uint32_t word) {
  MatrixRow offer{1, true};
  memcpy(offer.words, &word, sizeof(word));
  meet_warp(whole_warp, exchange_rows<Access::write>, &offer);
  offer.transposed = false;
  meet_warp(whole_warp, exchange_rows<Access::read>, &offer);
  memcpy(&word, offer.words, sizeof(word));
  return word;
}

}  // namespace gpulab::emulator
