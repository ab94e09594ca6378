// <cuda/atomic>: C++'s atomics, with a scope.
#pragma once

#include "../cuda_runtime.h"
#include "thread_scope.h"

namespace cuda {

namespace std {
enum memory_order {
  memory_order_relaxed,
  memory_order_consume,
  memory_order_acquire,
  memory_order_release,
  memory_order_acq_rel,
  memory_order_seq_cst
};
}  // namespace std

using std::memory_order, std::memory_order_relaxed, std::memory_order_consume,
    std::memory_order_acquire, std::memory_order_release, std::memory_order_acq_rel,
    std::memory_order_seq_cst;

inline void atomic_thread_fence(memory_order order, thread_scope scope = thread_scope_system) {
  if (order != memory_order_relaxed) gpulab::emulator::fence(scope <= thread_scope_device);
}

namespace details {

// Storage is the value itself for an atomic, and a reference to it for an atomic_ref.
template <typename Value, typename Storage, thread_scope Scope>
class atomic_operations {
  static_assert(sizeof(Value) <= 8, "the emulator has atomics of up to 8 bytes");
  using Kind = gpulab::emulator::Atomic;
  using Step = ::std::conditional_t<::std::is_pointer_v<Value>, ptrdiff_t, Value>;
  static constexpr memory_order in_order = memory_order_seq_cst;

 public:
  using value_type = Value;
  static constexpr bool is_always_lock_free = true;

  atomic_operations() = default;
  constexpr explicit atomic_operations(Storage stored) : stored(stored) {}
  bool is_lock_free() const { return true; }

  Value load(memory_order = in_order) const {
    if constexpr (::std::is_scalar_v<Value>) {
      return *static_cast<const volatile Value*>(&stored);
    } else {
      return update(memory_order_relaxed, [](Value old) { return old; });
    }
  }
  operator Value() const { return load(); }
  Value exchange(Value value, memory_order order = in_order) const {
    return update(order, [=](Value) { return value; }, Kind::exchange);
  }
  void store(Value value, memory_order order = in_order) const { exchange(value, order); }

  bool compare_exchange_strong(Value& expected, Value value, memory_order order = in_order,
                               memory_order = in_order) const {
    using gpulab::emulator::to_word;
    const uint64_t wanted = to_word(expected);
    expected = update(
        order, [=](Value old) { return to_word(old) == wanted ? value : old; },
        Kind::compare_and_swap);
    return to_word(expected) == wanted;
  }
  bool compare_exchange_weak(Value& expected, Value value, memory_order order = in_order,
                             memory_order = in_order) const {
    return compare_exchange_strong(expected, value, order);
  }

#define GPULAB_FETCH(name, result)                                      \
  Value fetch_##name(Step value, memory_order order = in_order) const { \
    return update(order, [=](Value old) -> Value { return result; });   \
  }
#define GPULAB_OPERATOR(name, op)  \
  GPULAB_FETCH(name, old op value) \
  Value operator op## = (Step value) const { return fetch_##name(value) op value; }
  GPULAB_OPERATOR(add, +)
  GPULAB_OPERATOR(sub, -)
  GPULAB_OPERATOR(and, &)
  GPULAB_OPERATOR(or, |)
  GPULAB_OPERATOR(xor, ^)
  GPULAB_FETCH(min, value < old ? value : old)
  GPULAB_FETCH(max, old < value ? value : old)
#undef GPULAB_OPERATOR
#undef GPULAB_FETCH
  Value operator++() const { return *this += 1; }
  Value operator--() const { return *this -= 1; }
  Value operator++(int) const { return fetch_add(1); }
  Value operator--(int) const { return fetch_sub(1); }

  void wait(Value old, memory_order = in_order) const {
    while (load() == old) continue;
  }
  void notify_one() const {}
  void notify_all() const {}

 private:
  template <typename Change>
  Value update(memory_order order, Change change, Kind kind = Kind::arithmetic) const {
    if (order >= memory_order_release) atomic_thread_fence(order, Scope);
    return gpulab::emulator::atomically(const_cast<Value*>(&stored), change, kind);
  }

  Storage stored;
};

}  // namespace details

template <typename Value, thread_scope Scope = thread_scope_system>
struct atomic : details::atomic_operations<Value, Value, Scope> {
  atomic() = default;
  atomic(const atomic&) = delete;
  constexpr atomic(Value value) : atomic::atomic_operations(value) {}
  Value operator=(Value value) { return this->store(value), value; }
};

template <typename Value, thread_scope Scope = thread_scope_system>
struct atomic_ref : details::atomic_operations<Value, Value&, Scope> {
  explicit atomic_ref(Value& value) : atomic_ref::atomic_operations(value) {}
  Value operator=(Value value) const { return this->store(value), value; }
};

namespace std {
using cuda::atomic, cuda::atomic_ref, cuda::atomic_thread_fence;
}

}  // namespace cuda
