// The emulator's stand-in for WMMA.
// Which lane holds which element is unspecified in CUDA, and differs here from any GPU.
#pragma once

#include "cuda_bf16.h"
#include "cuda_fp16.h"

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };
namespace precision {
struct tf32;
}

inline float __float_to_tf32(float value) { return gpulab::emulator::round_to_tf32(value); }

// For each type of element: how it is stored, the depth of its products, the type that they are
// summed in (void if it is only for sums), and the first architecture that has it.
template <typename Type>
struct element_traits {
  static_assert(sizeof(Type*) == 0,
                "the emulator's WMMA has half, bfloat16, TF32, double and 8-bit operands");
};
#define GPULAB_ELEMENT(Type, name, StoredType, product_depth, SumType, first_architecture) \
  template <>                                                                              \
  struct element_traits<Type> {                                                            \
    using Stored = StoredType;                                                             \
    using Sum = SumType;                                                                   \
    static constexpr auto element = gpulab::emulator::Element::name;                       \
    static constexpr int depth = product_depth, architecture = first_architecture;         \
    static constexpr const char* feature = "WMMA on " #Type;                               \
  };
GPULAB_ELEMENT(half, f16, half, 16, float, 700)
GPULAB_ELEMENT(nv_bfloat16, bf16, nv_bfloat16, 16, float, 800)
GPULAB_ELEMENT(precision::tf32, tf32, float, 8, float, 800)
GPULAB_ELEMENT(double, f64, double, 4, double, 800)
GPULAB_ELEMENT(signed char, s8, signed char, 16, int, 720)
GPULAB_ELEMENT(unsigned char, u8, unsigned char, 16, int, 720)
GPULAB_ELEMENT(float, f32, float, 0, void, 700)
GPULAB_ELEMENT(int, s32, int, 0, void, 720)
#undef GPULAB_ELEMENT

template <typename Use, int Rows, int Columns, int Depth, typename Type, typename Layout = void>
struct fragment {
  using traits = element_traits<Type>;
  static constexpr bool is_accumulator = std::is_same_v<Use, accumulator>;
  static constexpr int rows = std::is_same_v<Use, matrix_b> ? Depth : Rows;
  static constexpr int columns = std::is_same_v<Use, matrix_a> ? Depth : Columns;
  static_assert((Depth == 16 && Rows * Columns == 256 && Rows >= 8 && Columns >= 8) ||
                    (Depth == 8 && Rows == 16 && Columns == 16) ||
                    (Depth == 4 && Rows == 8 && Columns == 8),
                "the emulator has the WMMA shapes 16x16x16, 8x32x16, 32x8x16, 16x16x8 and 8x8x4");
  static_assert(is_accumulator || traits::depth == Depth,
                "WMMA operands have a depth of 16 for half, bfloat16 and 8-bit integers, 8 for "
                "precision::tf32 and 4 for double");
  static_assert(!is_accumulator || std::is_same_v<Type, half> || std::is_same_v<Type, float> ||
                    std::is_same_v<Type, double> || std::is_same_v<Type, int>,
                "a WMMA accumulator holds half, float, double or int");
  static_assert(is_accumulator == std::is_void_v<Layout>,
                "matrix_a and matrix_b fragments name a layout, and accumulators do not");

  using element_type = typename traits::Stored;
  using storage_element_type = element_type;
  static constexpr int num_elements =
      !is_accumulator && std::is_same_v<Type, half> ? 16 : rows * columns / warpSize;
  static constexpr int num_storage_elements = num_elements;
  element_type x[num_elements];

  gpulab::emulator::Fragment describe() const {
    if constexpr (GPULAB_GPU_ARCH < traits::architecture) {
      gpulab::emulator::require_architecture(GPULAB_GPU_ARCH, traits::architecture,
                                             traits::feature);
    }
    return {const_cast<element_type*>(x), num_elements, traits::element, rows, columns};
  }
};

template <typename Fragment>
void fill_fragment(Fragment& tile, const typename Fragment::element_type& value) {
  for (auto& element : tile.x) element = value;
}

template <typename Use, int Rows, int Columns, int Depth, typename Type, typename Layout>
void load_matrix_sync(fragment<Use, Rows, Columns, Depth, Type, Layout>& tile,
                      const typename element_traits<Type>::Stored* address,
                      unsigned leading_dimension) {
  static_assert(!std::is_void_v<Layout>, "load an accumulator with mem_row_major or mem_col_major");
  gpulab::emulator::load_fragment(tile.describe(),
                                  {address, leading_dimension, std::is_same_v<Layout, row_major>});
}

template <int Rows, int Columns, int Depth, typename Type>
void load_matrix_sync(fragment<accumulator, Rows, Columns, Depth, Type>& tile, const Type* address,
                      unsigned leading_dimension, layout_t layout) {
  gpulab::emulator::load_fragment(tile.describe(),
                                  {address, leading_dimension, layout == mem_row_major});
}

template <int Rows, int Columns, int Depth, typename Type>
void store_matrix_sync(Type* address, const fragment<accumulator, Rows, Columns, Depth, Type>& tile,
                       unsigned leading_dimension, layout_t layout) {
  gpulab::emulator::store_fragment(tile.describe(),
                                   {address, leading_dimension, layout == mem_row_major});
}

template <int Rows, int Columns, int Depth, typename Result, typename Addend, typename Operand,
          typename LayoutA, typename LayoutB>
void mma_sync(fragment<accumulator, Rows, Columns, Depth, Result>& d,
              const fragment<matrix_a, Rows, Columns, Depth, Operand, LayoutA>& a,
              const fragment<matrix_b, Rows, Columns, Depth, Operand, LayoutB>& b,
              const fragment<accumulator, Rows, Columns, Depth, Addend>& c,
              bool saturates = false) {
  constexpr bool is_half = std::is_same_v<Operand, half>;
  static_assert(std::is_same_v<Result, typename element_traits<Operand>::Sum> ||
                    (is_half && std::is_same_v<Result, half>),
                "WMMA sums these operands in another type than this accumulator's");
  gpulab::emulator::multiply_fragments(GPULAB_GPU_ARCH, d.describe(), a.describe(), b.describe(),
                                       c.describe(), saturates);
}

}  // namespace nvcuda::wmma
