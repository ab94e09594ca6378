// WMMA. A matrix is dealt out to the lanes row by row, `count` elements each. Where the lanes hold
// more elements than the matrix has, the deal starts again, as a GPU's fragments repeat too.
#include <string.h>

#include "trace.h"

namespace gpulab::emulator {
namespace {

constexpr int largest_matrix = 32 * 16;

struct MatrixOffer {
  Fragment fragments[4];
  MatrixInMemory matrix;
};

const MatrixOffer& matrix_offer(void* const offers[], int lane) {
  return *static_cast<MatrixOffer*>(offers[lane]);
}

size_t element_bytes(const Fragment& fragment) { return fragment.format == Format::single ? 4 : 2; }

void check_matrix(void* const offers[], unsigned lanes, Access access) {
  require_whole_warp(lanes);
  const Fragment& shape = matrix_offer(offers, 0).fragments[0];
  const MatrixInMemory& matrix = matrix_offer(offers, 0).matrix;
  for_each_lane(lanes, [&](int lane) {
    const MatrixInMemory& other = matrix_offer(offers, lane).matrix;
    if (other.address != matrix.address || other.leading_dimension != matrix.leading_dimension) {
      fault("invalid-call", "all lanes must give WMMA the same pointer and leading dimension");
    }
  });
  const size_t size = element_bytes(shape), pitch = matrix.leading_dimension * size;
  check_alignment(matrix.address, 32, "a WMMA tile");
  if (pitch % 16 != 0) {
    fault("misaligned", "WMMA's leading dimension must be a multiple of %zu here, not %u",
          16 / size, matrix.leading_dimension);
  }
  const int lines = matrix.row_major ? shape.rows : shape.columns;
  const int length = matrix.row_major ? shape.columns : shape.rows;
  // The warp acts as one here. A trace books each line of the tile to the lane of that number.
  if (trace::is_on()) trace::order_lanes(whole_warp, whole_warp);
  const unsigned first_lane = trace::acting_thread;
  for (int line = 0; line < lines; ++line) {
    const char* start = static_cast<const char*>(matrix.address) + line * pitch;
    check_copy(start, length * size, access);
    trace::acting_thread = first_lane + line;
    check_access(start, length * size, access, AccessMode::matrix);
    trace::acting_thread = first_lane;
  }
  if (trace::is_on()) trace::order_lanes(whole_warp, whole_warp);
}

template <Access access>
void exchange_with_memory(void* const offers[], unsigned lanes) {
  check_matrix(offers, lanes, access);
  for_each_lane(lanes, [&](int lane) {
    const Fragment& fragment = matrix_offer(offers, lane).fragments[0];
    const MatrixInMemory& matrix = matrix_offer(offers, lane).matrix;
    const size_t size = element_bytes(fragment), pitch = matrix.leading_dimension;
    for (int i = 0; i < fragment.count; ++i) {
      const int position = (lane * fragment.count + i) % (fragment.rows * fragment.columns);
      const int row = position / fragment.columns, column = position % fragment.columns;
      const size_t offset = matrix.row_major ? row * pitch + column : column * pitch + row;
      char* in_memory = (char*)matrix.address + offset * size;
      char* in_lane = static_cast<char*>(fragment.elements) + i * size;
      access == Access::read ? memcpy(in_lane, in_memory, size) : memcpy(in_memory, in_lane, size);
    }
  });
}

void gather(void* const offers[], int operand, float* matrix) {
  const Fragment& shape = matrix_offer(offers, 0).fragments[operand];
  for (int lane = 0; lane < shape.rows * shape.columns / shape.count; ++lane) {
    const void* elements = matrix_offer(offers, lane).fragments[operand].elements;
    for (int i = 0; i < shape.count; ++i) {
      *matrix++ = shape.format == Format::single
                      ? static_cast<const float*>(elements)[i]
                      : widen_16_bits(shape.format, static_cast<const uint16_t*>(elements)[i]);
    }
  }
}

void exchange_product(void* const offers[], unsigned lanes) {
  require_whole_warp(lanes);
  trace::count_product();
  float a[largest_matrix], b[largest_matrix], sum[largest_matrix];
  gather(offers, 1, a);
  gather(offers, 2, b);
  gather(offers, 3, sum);

  const Fragment& shape = matrix_offer(offers, 0).fragments[0];
  const int depth = matrix_offer(offers, 0).fragments[1].columns;
  for (int row = 0; row < shape.rows; ++row) {
    for (int k = 0; k < depth; ++k) {
      for (int column = 0; column < shape.columns; ++column) {
        sum[row * shape.columns + column] +=
            audit.product_gain * a[row * depth + k] * b[k * shape.columns + column];
      }
    }
  }

  for_each_lane(lanes, [&](int lane) {
    void* elements = matrix_offer(offers, lane).fragments[0].elements;
    for (int i = 0; i < shape.count; ++i) {
      const float value = sum[lane * shape.count + i];
      if (shape.format == Format::single) {
        static_cast<float*>(elements)[i] = value;
      } else {
        static_cast<uint16_t*>(elements)[i] = round_to_16_bits(shape.format, value);
      }
    }
  });
}

}  // namespace

void load_fragment(const Fragment& fragment, const MatrixInMemory& matrix) {
  MatrixOffer offer{{fragment}, matrix};
  meet_warp(whole_warp, exchange_with_memory<Access::read>, &offer);
}

void store_fragment(const Fragment& fragment, const MatrixInMemory& matrix) {
  MatrixOffer offer{{fragment}, matrix};
  meet_warp(whole_warp, exchange_with_memory<Access::write>, &offer);
}

void multiply_fragments(const Fragment& d, const Fragment& a, const Fragment& b,
                        const Fragment& c) {
  MatrixOffer offer{{d, a, b, c}};
  meet_warp(whole_warp, exchange_product, &offer);
}

}  // namespace gpulab::emulator
