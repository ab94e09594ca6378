// The emulator's stand-in for WMMA: half operands, with float or half accumulators.
// Which lane holds which element is unspecified in CUDA, and differs here from any GPU.
#pragma once

#include "cuda_fp16.h"

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

template <typename Use, int Rows, int Columns, int Depth, typename Element, typename Layout = void>
struct fragment {
  static constexpr bool is_accumulator = std::is_same_v<Use, accumulator>;
  static_assert(Depth == 16 && Rows * Columns == 256 && Rows >= 8 && Columns >= 8,
                "the emulator has the WMMA shapes 16x16x16, 8x32x16 and 32x8x16");
  static_assert(std::is_same_v<Element, half> || (is_accumulator && std::is_same_v<Element, float>),
                "the emulator has WMMA with half operands and float or half accumulators");
  static_assert(is_accumulator == std::is_void_v<Layout>,
                "matrix_a and matrix_b fragments name a layout, and accumulators do not");

  using element_type = Element;
  static constexpr int num_elements = is_accumulator ? 8 : 16;
  Element x[num_elements];

  gpulab::emulator::Fragment describe() const {
    using gpulab::emulator::Format;
    return {const_cast<Element*>(x), num_elements,
            std::is_same_v<Element, half> ? Format::half : Format::single,
            std::is_same_v<Use, matrix_b> ? Depth : Rows,
            std::is_same_v<Use, matrix_a> ? Depth : Columns};
  }
};

template <typename Fragment>
void fill_fragment(Fragment& tile, const typename Fragment::element_type& value) {
  for (auto& element : tile.x) element = value;
}

template <typename Use, int Rows, int Columns, int Depth, typename Element, typename Layout>
void load_matrix_sync(fragment<Use, Rows, Columns, Depth, Element, Layout>& tile,
                      const Element* address, unsigned leading_dimension) {
  static_assert(!std::is_void_v<Layout>, "load an accumulator with mem_row_major or mem_col_major");
  gpulab::emulator::load_fragment(tile.describe(),
                                  {address, leading_dimension, std::is_same_v<Layout, row_major>});
}

template <int Rows, int Columns, int Depth, typename Element>
void load_matrix_sync(fragment<accumulator, Rows, Columns, Depth, Element>& tile,
                      const Element* address, unsigned leading_dimension, layout_t layout) {
  gpulab::emulator::load_fragment(tile.describe(),
                                  {address, leading_dimension, layout == mem_row_major});
}

template <int Rows, int Columns, int Depth, typename Element>
void store_matrix_sync(Element* address,
                       const fragment<accumulator, Rows, Columns, Depth, Element>& tile,
                       unsigned leading_dimension, layout_t layout) {
  gpulab::emulator::store_fragment(tile.describe(),
                                   {address, leading_dimension, layout == mem_row_major});
}

template <int Rows, int Columns, int Depth, typename Result, typename Addend, typename LayoutA,
          typename LayoutB>
void mma_sync(fragment<accumulator, Rows, Columns, Depth, Result>& d,
              const fragment<matrix_a, Rows, Columns, Depth, half, LayoutA>& a,
              const fragment<matrix_b, Rows, Columns, Depth, half, LayoutB>& b,
              const fragment<accumulator, Rows, Columns, Depth, Addend>& c) {
  gpulab::emulator::multiply_fragments(d.describe(), a.describe(), b.describe(), c.describe());
}

}  // namespace nvcuda::wmma
