// TORCH_LIBRARY and its kin. Python registers what they describe with PyTorch's dispatcher.
#pragma once

#include "bindings.h"

namespace c10 {

struct DispatchKey {
  const char* name;
  DispatchKey(const char* name) : name(name) {}
  DispatchKey(DeviceType type) : name(type == kCUDA ? "CUDA" : type == kCPU ? "CPU" : "Meta") {}

  static constexpr const char *CPU = "CPU", *CUDA = "CUDA", *Meta = "Meta", *Autograd = "Autograd";
  static constexpr const char* CompositeExplicitAutograd = "CompositeExplicitAutograd";
  static constexpr const char* CompositeImplicitAutograd = "CompositeImplicitAutograd";
};

}  // namespace c10

namespace at {
enum class Tag { pt2_compliant_tag, needs_fixed_stride_order, flexible_layout, pointwise };
}

namespace torch {

template <typename Callable>
std::pair<DispatchKey, Callable> dispatch(DispatchKey key, Callable callable) {
  return {key, callable};
}

class Library {
 public:
  Library(const char* space, const char* key) : space_(space), key_(key) {}

  Library& def(const std::string& schema, const std::vector<Tag>& = {}) {
    request("define_operator", {space_, schema});
    return *this;
  }
  // Given a name alone, the schema follows from the function's types.
  template <typename Callable>
  Library& def(const std::string& name_or_schema, Callable callable, const std::vector<Tag>& = {}) {
    const bool is_schema = name_or_schema.find('(') != std::string::npos;
    if (is_schema) def(name_or_schema);
    return implement(name_or_schema.substr(0, name_or_schema.find('(')), key_, callable,
                     !is_schema);
  }

  template <typename Callable>
  Library& impl(const char* name, Callable callable) {
    return implement(name, key_, callable, false);
  }
  template <typename Callable>
  Library& impl(const char* name, DispatchKey key, Callable callable) {
    return implement(name, key.name, callable, false);
  }
  Library& set_python_module(const char*, const char* = "") { return *this; }

 private:
  template <typename Callable>
  Library& implement(const std::string& name, const char* key, Callable callable, bool defines) {
    request("implement_operator", {space_, name, key, bind_function(callable), defines});
    return *this;
  }
  template <typename Callable>
  Library& implement(const std::string& name, const char*, std::pair<DispatchKey, Callable> keyed,
                     bool defines) {
    return implement(name, keyed.first.name, keyed.second, defines);
  }

  const char *space_, *key_;
};

}  // namespace torch

#define GPULAB_TORCH_LIBRARY(space, key, variable, number)                               \
  static void GPULAB_NUMBERED(gpulab_library_, number)(::torch::Library&);               \
  static const bool GPULAB_NUMBERED(gpulab_has_library_, number) = ::c10::on_import([] { \
    ::torch::Library gpulab_library(#space, key);                                        \
    GPULAB_NUMBERED(gpulab_library_, number)(gpulab_library);                            \
  });                                                                                    \
  static void GPULAB_NUMBERED(gpulab_library_, number)(::torch::Library & variable)

#define TORCH_LIBRARY(space, variable) \
  GPULAB_TORCH_LIBRARY(space, "CompositeImplicitAutograd", variable, __COUNTER__)
#define TORCH_LIBRARY_FRAGMENT TORCH_LIBRARY
#define TORCH_LIBRARY_IMPL(space, key, variable) \
  GPULAB_TORCH_LIBRARY(space, #key, variable, __COUNTER__)
#define TORCH_FN(function) (function)
#define TORCH_SELECTIVE_NAME(name) name
#define TORCH_SELECTIVE_SCHEMA(schema) schema
