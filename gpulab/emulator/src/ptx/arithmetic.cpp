// The PTX instructions that work on registers alone. Argument 0 is the result.
#include <math.h>

#include <algorithm>

#include "gpulab/cooperation.h"
#include "ptx.h"

namespace gpulab::emulator::ptx {
namespace {

// Wide enough for any integer of either sign.
__int128_t whole(const Step& step, size_t argument, const Type& type) {
  const uint64_t bits = type.extend(step.bits(argument));
  return type.kind == 's' ? __int128_t(int64_t(bits)) : __int128_t(bits);
}
__int128_t whole(const Step& step, size_t argument) { return whole(step, argument, step.type()); }

void set_integer(Step& step, __int128_t value) {
  const Type& type = step.type();
  if (step.has("sat")) {
    const __int128_t highest = (__int128_t{1} << (type.bits - (type.kind == 's'))) - 1;
    value = std::clamp<__int128_t>(value, type.kind == 's' ? ~highest : 0, highest);
  }
  step.set(0, type.extend(value));
}

// Applies a function to floats, or to each half of pairs. Arguments that are absent are 0.
using RealFunction = double (*)(const Step& step, double a, double b, double c);
void map_reals(Step& step, RealFunction function) {
  const Type& type = step.type();
  uint64_t result = 0;
  for (int part = 0; part < type.parts; ++part) {
    double x[3] = {};
    for (size_t i = 1; i < step.argument_count(); ++i)
      x[i - 1] = step.decode(type, step.bits(i), part);
    result |= step.encode(type, function(step, x[0], x[1], x[2])) << 16 * part;
  }
  step.set(0, result);
}

template <Operation operation>
double rounded(const Step& step, double a, double b, double c) {
  const int bits = step.type().bits;
  if (bits == 32) return compute(operation, step.rounding(), float(a), float(b), float(c));
  if (bits == 16 && operation == Operation::fused) return odd_sum(a * b, c);
  return compute(operation, step.rounding(), a, b, c);
}

template <double (*function)(double)>
void apply(Step& step) {
  map_reals(step, [](const Step&, double a, double, double) { return function(a); });
}
double reciprocal_root(double x) { return 1 / sqrt(x); }
double negated(double x) { return -x; }

void reciprocal(Step& step) {
  map_reals(step, [](const Step& step, double a, double, double) {
    return rounded<Operation::divide>(step, 1, a, 0);
  });
}

void square_root(Step& step) { map_reals(step, rounded<Operation::square_root>); }

void copy_sign(Step& step) {
  const uint64_t sign = uint64_t{1} << (step.type().bits - 1);
  step.set(0, (step.bits(1) & sign) | (step.bits(2) & ~sign));
}

void add(Step& step) {
  if (step.type().is_real()) return map_reals(step, rounded<Operation::add>);
  set_integer(step, whole(step, 1) + whole(step, 2));
}

void subtract(Step& step) {
  if (step.type().is_real()) return map_reals(step, rounded<Operation::subtract>);
  set_integer(step, whole(step, 1) - whole(step, 2));
}

uint64_t integer_product(const Step& step) {
  const __uint128_t product = __uint128_t(whole(step, 1)) * __uint128_t(whole(step, 2));
  return step.has("hi") ? product >> step.type().bits : product;
}

void multiply(Step& step) {
  if (step.type().is_real()) return map_reals(step, rounded<Operation::multiply>);
  step.set(0, integer_product(step));
}

void multiply_add(Step& step) {
  if (step.type().is_real()) return map_reals(step, rounded<Operation::fused>);
  if (step.has("sat")) step.refuse();
  step.set(0, integer_product(step) + step.bits(3));
}

__int128_t divisor(const Step& step) {
  if (step.integer(2) == 0) fault("division-by-zero", "divides an integer by zero");
  return whole(step, 2);
}

void divide(Step& step) {
  if (step.type().is_real()) return map_reals(step, rounded<Operation::divide>);
  set_integer(step, whole(step, 1) / divisor(step));
}

void remainder(Step& step) { set_integer(step, whole(step, 1) % divisor(step)); }

void negate(Step& step) {
  if (step.type().is_real()) return apply<negated>(step);
  set_integer(step, -whole(step, 1));
}

void absolute(Step& step) {
  if (step.type().is_real()) return apply<fabs>(step);
  set_integer(step, std::max(whole(step, 1), -whole(step, 1)));
}

template <bool is_max>
void extreme(Step& step) {
  if (step.type().is_real()) {
    return map_reals(step, [](const Step& step, double a, double b, double) -> double {
      if (step.has("NaN") && isunordered(a, b)) return NAN;
      return is_max ? larger(a, b) : smaller(a, b);
    });
  }
  set_integer(step, whole(step, (whole(step, 1) > whole(step, 2)) == is_max ? 1 : 2));
}

void add_distance(Step& step) {
  const __int128_t difference = whole(step, 1) - whole(step, 2);
  set_integer(step, std::max(difference, -difference) + whole(step, 3));
}

void add_byte_distances(Step& step) {
  const bool is_signed = step.type(1).kind == 's';
  if (step.type(1).kind != step.type(2).kind) step.refuse();
  const bool adds = step.has("add");
  const unsigned result = compute_packed(adds ? Packed::sum_of_distances : Packed::distance, 8,
                                         is_signed, step.bits(1), step.bits(2));
  step.set(0, adds ? result + step.bits(3) : result);
}

template <int bits>
void dot(Step& step) {
  step.set(0, step.bits(3) + dot_product(step.bits(1), bits, step.type(0).kind == 's',
                                         step.bits(2) >> (step.has("hi") ? 16 : 0),
                                         step.type(1).kind == 's'));
}

// Either side may be a vector of narrower registers, the lowest first.
void move(Step& step) {
  const size_t targets = step.part_count(0), sources = step.part_count(1);
  const int bits = step.type().bits;
  if (std::max(targets, sources) > size_t(bits)) step.reject_arguments();
  const Type source{"", 'b', int(bits / sources)}, target{"", 'b', int(bits / targets)};
  uint64_t value = 0;
  for (size_t i = 0; i < sources; ++i) value |= source.extend(step.bits(1, i)) << i * source.bits;
  for (size_t i = 0; i < targets; ++i) step.set(0, target.extend(value >> i * target.bits), i);
}

void bits_and(Step& step) { set_integer(step, step.bits(1) & step.bits(2)); }
void bits_or(Step& step) { set_integer(step, step.bits(1) | step.bits(2)); }
void bits_xor(Step& step) { set_integer(step, step.bits(1) ^ step.bits(2)); }
void bits_not(Step& step) { set_integer(step, ~step.bits(1)); }
void count_ones(Step& step) { step.set(0, __popcll(step.integer(1))); }
void count_zeros(Step& step) { step.set(0, __clzll(step.integer(1)) - 64 + step.type().bits); }
void reverse(Step& step) { step.set(0, __brevll(step.bits(1)) >> (64 - step.type().bits)); }

unsigned shift_count(const Step& step) { return std::min<uint32_t>(step.bits(2), 64); }
void shift_left(Step& step) { set_integer(step, __uint128_t(step.bits(1)) << shift_count(step)); }
void shift_right(Step& step) { set_integer(step, whole(step, 1) >> shift_count(step)); }

void funnel_shift(Step& step) {
  const unsigned count = step.has("wrap") ? step.bits(3) % 32 : step.bits(3);
  step.set(
      0, (step.has("l") ? __funnelshift_lc : __funnelshift_rc)(step.bits(1), step.bits(2), count));
}

// The highest bit that is no copy of the sign.
void find_top_bit(Step& step) {
  const __int128_t value = whole(step, 1);
  const int position = 63 - __clzll(value < 0 ? ~value : value);
  step.set(0, position >= 0 && step.has("shiftamt") ? step.type().bits - 1 - position : position);
}

void extract_field(Step& step) {
  const unsigned start = std::min<uint8_t>(step.bits(2), 64),
                 length = std::min<uint8_t>(step.bits(3), 64);
  const Type field{"", step.type().kind, int(length)};
  set_integer(step, length ? field.extend(whole(step, 1) >> start) : 0);
}

void insert_field(Step& step) {
  const unsigned start = std::min<uint8_t>(step.bits(3), 64),
                 length = std::min<uint8_t>(step.bits(4), 64);
  const uint64_t mask = ((__uint128_t{1} << length) - 1) << start;
  set_integer(step, (step.bits(2) & ~mask) | (__uint128_t(step.bits(1)) << start & mask));
}

// Unlike __byte_perm, a selector's fourth bit fills the byte with its sign.
void permute(Step& step) {
  const unsigned selector = step.bits(3);
  unsigned result = __byte_perm(step.bits(1), step.bits(2), selector);
  for (int i = 0; i < 4; ++i) {
    if (!(selector >> 4 * i & 8)) continue;
    const unsigned byte = 0xffu << 8 * i;
    result = result >> 8 * i & 0x80 ? result | byte : result & ~byte;
  }
  step.set(0, result);
}

// The last argument is the truth table of a function of three bits.
void look_up_bits(Step& step) {
  const uint64_t a = step.bits(1), b = step.bits(2), c = step.bits(3);
  uint64_t result = 0;
  for (int row = 0; row < 8; ++row) {
    if (step.bits(4) >> row & 1)
      result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  set_integer(step, result);
}

void compare(Step& step) {
  enum Outcome { less = 1, equal = 2, greater = 4, unordered = 8 };
  constexpr std::pair<std::string_view, int> comparisons[] = {{"eq", equal},
                                                              {"ne", less | greater},
                                                              {"lt", less},
                                                              {"le", less | equal},
                                                              {"gt", greater},
                                                              {"ge", greater | equal},
                                                              {"lo", less},
                                                              {"ls", less | equal},
                                                              {"hi", greater},
                                                              {"hs", greater | equal},
                                                              {"num", less | equal | greater},
                                                              {"nan", unordered}};
  const auto order = [](auto a, auto b) {
    return a < b ? less : a > b ? greater : a == b ? equal : unordered;
  };
  const Type& type = step.type();
  if (type.parts > 1 || step.instruction->modifiers.empty()) step.refuse();
  const Outcome outcome =
      type.is_real() ? order(step.decode(type, step.bits(1)), step.decode(type, step.bits(2)))
                     : order(whole(step, 1), whole(step, 2));
  // A u at the end, as in ltu, makes it hold for NaN too.
  const std::string_view asked = step.instruction->modifiers[0];
  bool holds = asked.back() == 'u' && outcome == unordered;
  for (const auto& [name, outcomes] : comparisons) {
    if (asked.substr(0, name.size()) == name && outcomes & outcome) holds = true;
  }
  const bool other = step.argument_count() > 3 && step.bits(3);
  for (size_t part = 0; part < step.part_count(0); ++part) {
    const bool own = part == 0 ? holds : !holds;
    step.set(0,
             step.has("and")  ? own && other
             : step.has("or") ? own || other
                              : own != other,
             part);
  }
}

void select(Step& step) { step.set(0, step.bits(step.bits(3) ? 1 : 2)); }

double real_to_convert(const Step& step, size_t argument) {
  const Type &to = step.type(0), &from = step.type(1);
  if (from.is_real()) {
    const double value = step.decode(from, step.bits(argument));
    if (step.has("rzi")) return trunc(value);
    if (step.has("rmi")) return floor(value);
    if (step.has("rpi")) return ceil(value);
    return step.has("rni") ? rint(value) : value;
  }
  const __int128_t value = whole(step, argument, from);
  const uint64_t magnitude = std::max(value, -value);
  return to.bits == 64 ? to_double(value < 0, magnitude, step.rounding())
                       : odd_integer(value < 0, magnitude);
}

void convert(Step& step) {
  const Type &to = step.type(0), &from = step.type(1);
  if (from.parts > 1 || (to.name == "tf32") != step.has("rna")) step.refuse();
  if (!to.is_real() && !from.is_real()) return set_integer(step, whole(step, 1, from));
  const double value = real_to_convert(step, 1);
  if (!to.is_real()) {
    step.set(0, to_integer(value, from.bits == 64, Rounding::rz, to.bits, to.kind == 's'));
  } else if (to.name == "tf32") {
    step.set(0, to_word(round_to_tf32(same_bits<float>(uint32_t(step.bits(1))))));
  } else if (to.parts == 2) {
    step.set(0, step.encode(to, value) << 16 | step.encode(to, real_to_convert(step, 2)));
  } else {
    step.set(0, step.encode(to, value));
  }
}

}  // namespace

const std::vector<Definition>& arithmetic_instructions() {
  static const std::vector<Definition> table = {
      {"mov", "busfp", 2, "", move},
      {"cvt", "usf", 3, "rn rz rm rp rna rni rzi rmi rpi ftz sat relu", convert},
      {"add", "usf", 3, "rn rz rm rp ftz sat", add},
      {"sub", "usf", 3, "rn rz rm rp ftz sat", subtract},
      {"mul", "usf", 3, "rn rz rm rp ftz sat lo hi wide", multiply},
      {"mad", "usf", 4, "rn rz rm rp ftz sat lo hi wide", multiply_add},
      {"fma", "f", 4, "rn rz rm rp ftz sat relu", multiply_add},
      {"div", "usf", 3, "rn rz rm rp ftz approx full", divide},
      {"rem", "us", 3, "", remainder},
      {"neg", "sf", 2, "ftz", negate},
      {"abs", "sf", 2, "ftz", absolute},
      {"min", "usf", 3, "ftz NaN", extreme<false>},
      {"max", "usf", 3, "ftz NaN", extreme<true>},
      {"copysign", "f", 3, "", copy_sign},
      {"rcp", "f", 2, "rn rz rm rp ftz approx", reciprocal},
      {"sqrt", "f", 2, "rn rz rm rp ftz approx", square_root},
      {"rsqrt", "f", 2, "ftz approx", apply<reciprocal_root>},
      {"ex2", "f", 2, "ftz approx", apply<exp2>},
      {"lg2", "f", 2, "ftz approx", apply<log2>},
      {"sin", "f", 2, "ftz approx", apply<sin>},
      {"cos", "f", 2, "ftz approx", apply<cos>},
      {"tanh", "f", 2, "approx", apply<tanh>},
      {"sad", "us", 4, "", add_distance},
      {"vabsdiff4", "us", 4, "add", add_byte_distances},
      {"dp4a", "us", 4, "", dot<8>},
      {"dp2a", "us", 4, "lo hi", dot<16>},
      {"and", "bp", 3, "", bits_and},
      {"or", "bp", 3, "", bits_or},
      {"xor", "bp", 3, "", bits_xor},
      {"not", "bp", 2, "", bits_not},
      {"lop3", "b", 5, "", look_up_bits},
      {"shl", "b", 3, "", shift_left},
      {"shr", "bus", 3, "", shift_right},
      {"shf", "b", 4, "l r wrap clamp", funnel_shift},
      {"popc", "b", 2, "", count_ones},
      {"clz", "b", 2, "", count_zeros},
      {"brev", "b", 2, "", reverse},
      {"bfind", "us", 2, "shiftamt", find_top_bit},
      {"bfe", "us", 4, "", extract_field},
      {"bfi", "b", 5, "", insert_field},
      {"prmt", "b", 4, "", permute},
      {"setp", "busf", 4,
       "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan and or xor ftz", compare},
      {"selp", "busf", 4, "", select},
  };
  return table;
}

}  // namespace gpulab::emulator::ptx
