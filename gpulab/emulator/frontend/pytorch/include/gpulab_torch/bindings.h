// Makes a function or a lambda callable from Python, for pybind.h and library.h.
#pragma once

#include "conversions.h"

namespace c10 {

template <typename Callable, typename Result, typename... Parameters>
class Bound : public BoundFunction {
 public:
  explicit Bound(Callable callable) : callable_(callable) {}

  Value call(const std::vector<Value>& arguments) override {
    TORCH_CHECK_TYPE(arguments.size() == sizeof...(Parameters), "the function takes ",
                     sizeof...(Parameters), " arguments, not ", arguments.size());
    return call_with(arguments.data(), std::index_sequence_for<Parameters...>());
  }

 private:
  template <size_t... position>
  Value call_with([[maybe_unused]] const Value* arguments, std::index_sequence<position...>) {
    return invoke(Conversion<std::decay_t<Parameters>>::from(arguments[position])...);
  }

  // Here the arguments have names, so they also suit a parameter such as `Tensor&`.
  template <typename... Arguments>
  Value invoke(Arguments&&... arguments) {
    if constexpr (std::is_void_v<Result>) {
      callable_(arguments...);
      return Value();
    } else if constexpr (std::is_convertible_v<Result, Value>) {
      return callable_(arguments...);
    } else {
      fail("TypeError", "the emulator cannot return a value of this C++ type to Python");
    }
  }

  Callable callable_;
};

// Gives what Python needs to call it: its index, its parameters' types and its result's.
template <typename Result, typename... Parameters, typename Callable>
Value bind_as(Callable callable) {
  const int index = keep_function(new Bound<Callable, Result, Parameters...>(callable));
  return Value::list({index, Value::list({Conversion<std::decay_t<Parameters>>::name()...}),
                      Conversion<std::decay_t<Result>>::name()});
}

template <typename Result, typename... Parameters>
Value bind_function(Result (*function)(Parameters...)) {
  return bind_as<Result, Parameters...>(function);
}

template <typename Lambda, typename Result, typename... Parameters>
Value bind_lambda(Lambda lambda, Result (Lambda::*)(Parameters...) const) {
  return bind_as<Result, Parameters...>(lambda);
}

template <typename Lambda, typename = decltype(&Lambda::operator())>
Value bind_function(Lambda lambda) {
  return bind_lambda(lambda, &Lambda::operator());
}

}  // namespace c10

#define GPULAB_PASTE(a, b) a##b
#define GPULAB_NUMBERED(name, number) GPULAB_PASTE(name, number)
