// Atomics, and the loads and stores that carry a hint for the cache.
#pragma once

#include "device_math.h"
#include "services.h"

namespace gpulab::emulator {

// Replaces *address with change(*address) and returns the old value.
template <typename Value, typename Change>
Value atomically(Value* address, Change change, Atomic kind = Atomic::arithmetic) {
  Value old;
  auto step = [&](Value& value) {
    old = value;
    value = change(old);
  };
  auto update = [](void* value, void* context) {
    (*static_cast<decltype(step)*>(context))(*static_cast<Value*>(value));
  };
  atomic_update(address, sizeof(Value), kind, update, &step);
  return old;
}

}  // namespace gpulab::emulator

#define GPULAB_ATOMIC(name, Value, result)                                                    \
  inline Value name(Value* address, Value value) {                                            \
    return gpulab::emulator::atomically(address, [=](Value old) -> Value { return result; }); \
  }                                                                                           \
  inline Value name##_block(Value* address, Value value) { return name(address, value); }

#define GPULAB_EXCHANGE(Value)                                                      \
  inline Value atomicExch(Value* address, Value value) {                            \
    return gpulab::emulator::atomically(                                            \
        address, [=](Value) { return value; }, gpulab::emulator::Atomic::exchange); \
  }                                                                                 \
  inline Value atomicExch_block(Value* address, Value value) { return atomicExch(address, value); }

#define GPULAB_INTEGER_ATOMICS(Value)                                      \
  GPULAB_ATOMIC(atomicAdd, Value, old + value)                             \
  GPULAB_EXCHANGE(Value)                                                   \
  GPULAB_ATOMIC(atomicMin, Value, min(old, value))                         \
  GPULAB_ATOMIC(atomicMax, Value, max(old, value))                         \
  GPULAB_ATOMIC(atomicAnd, Value, old& value)                              \
  GPULAB_ATOMIC(atomicOr, Value, old | value)                              \
  GPULAB_ATOMIC(atomicXor, Value, old ^ value)                             \
  inline Value atomicCAS(Value* address, Value expected, Value value) {    \
    return gpulab::emulator::atomically(                                   \
        address, [=](Value old) { return old == expected ? value : old; }, \
        gpulab::emulator::Atomic::compare_and_swap);                       \
  }
GPULAB_INTEGER_ATOMICS(int)
GPULAB_INTEGER_ATOMICS(unsigned)
GPULAB_INTEGER_ATOMICS(unsigned long long)
#undef GPULAB_INTEGER_ATOMICS

GPULAB_ATOMIC(atomicSub, int, old - value)
GPULAB_ATOMIC(atomicSub, unsigned, old - value)
GPULAB_ATOMIC(atomicMin, long long, min(old, value))
GPULAB_ATOMIC(atomicMax, long long, max(old, value))
GPULAB_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
GPULAB_ATOMIC(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)
GPULAB_ATOMIC(atomicAdd, float, old + value)
GPULAB_ATOMIC(atomicAdd, double, old + value)
GPULAB_EXCHANGE(float)
#undef GPULAB_EXCHANGE

#define GPULAB_HINTED_LOAD(name)     \
  template <typename Value>          \
  Value name(const Value* address) { \
    Value value;                     \
    value = *address;                \
    return value;                    \
  }
GPULAB_HINTED_LOAD(__ldg)
GPULAB_HINTED_LOAD(__ldca)
GPULAB_HINTED_LOAD(__ldcg)
GPULAB_HINTED_LOAD(__ldcs)
#undef GPULAB_HINTED_LOAD

#define GPULAB_HINTED_STORE(name)                  \
  template <typename Value, typename Source>       \
  void name(Value* address, const Source& value) { \
    *address = value;                              \
  }
GPULAB_HINTED_STORE(__stcg)
GPULAB_HINTED_STORE(__stcs)
GPULAB_HINTED_STORE(__stwt)
#undef GPULAB_HINTED_STORE

inline void __trap() { gpulab::emulator::fault("assertion", "the kernel called __trap()"); }
