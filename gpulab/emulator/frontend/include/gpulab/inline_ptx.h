// What ptx.py turns an `asm` statement into. The runtime interprets its text.
#pragma once

#include <initializer_list>
#include <type_traits>

#include "cooperation.h"

namespace gpulab::emulator {

// An input's bits, or the variable that an output goes to.
struct PtxOperand {
  const char* constraint;
  uint64_t bits;
  void* variable;
  unsigned bytes;
};

template <typename Value>
PtxOperand ptx_input(const char* constraint, Value value) {
  static_assert(std::is_scalar_v<Value>, "an asm operand is a number or a pointer");
  if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
    return {constraint, uint64_t(value), nullptr, sizeof(Value)};
  } else {
    return {constraint, to_word(value), nullptr, sizeof(Value)};
  }
}

template <typename Value>
PtxOperand ptx_output(const char* constraint, Value& variable) {
  static_assert(std::is_scalar_v<Value> && !std::is_const_v<Value>,
                "an asm output is a variable that holds a number or a pointer");
  return {constraint, 0, (void*)&variable, sizeof(Value)};
}

__attribute__((visibility("default"))) void interpret_ptx(const Device& device, int line,
                                                          const char* text,
                                                          const PtxOperand* operands, size_t count);

inline void run_ptx(const char* text, std::initializer_list<PtxOperand> operands,
                    int line = __builtin_LINE()) {
  interpret_ptx(played_device, line, text, operands.begin(), operands.size());
}

}  // namespace gpulab::emulator
