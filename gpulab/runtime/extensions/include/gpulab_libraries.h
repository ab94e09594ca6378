// For the GPU. PyTorch runs a TORCH_LIBRARY block when the library is loaded, and ends the process
// if its operators exist already, as they do when a cell is run again. Here the blocks only line
// up, and Python has them run and undone.
#pragma once

#include <torch/library.h>

#include <optional>
#include <string>
#include <vector>

namespace gpulab::libraries {

struct Block {
  torch::Library::Kind kind;
  const char* space;
  std::optional<c10::DispatchKey> key;
  void (*body)(torch::Library&);
};

inline std::vector<Block>& blocks() {
  static std::vector<Block> all;
  return all;
}

inline bool add(Block block) {
  blocks().push_back(block);
  return true;
}

using Registration = std::vector<torch::Library>;

}  // namespace gpulab::libraries

#define GPULAB_LIBRARY_ENTRY extern "C" __attribute__((visibility("default"), used)) inline

// Runs the blocks, with `prefix` before each namespace. Returns null if one fails, and says why.
GPULAB_LIBRARY_ENTRY void* gpulab_register(const char* prefix, char* message, size_t bytes) {
  using namespace gpulab::libraries;
  try {
    Registration registration;
    for (const Block& block : blocks()) {
      const std::string space = std::string(prefix) + block.space;
      block.body(registration.emplace_back(block.kind, space, block.key, "gpulab", 0));
    }
    return new Registration(std::move(registration));
  } catch (const c10::Error& error) {
    snprintf(message, bytes, "%s", error.what_without_backtrace());
  } catch (const std::exception& error) {
    snprintf(message, bytes, "%s", error.what());
  }
  return nullptr;
}

GPULAB_LIBRARY_ENTRY void gpulab_unregister(void* registration) {
  delete static_cast<gpulab::libraries::Registration*>(registration);
}

#define GPULAB_BLOCK(kind, space, key, variable, number)                                   \
  static void C10_CONCATENATE(gpulab_block_, number)(torch::Library&);                     \
  static const bool C10_CONCATENATE(gpulab_has_block_, number) = ::gpulab::libraries::add( \
      {torch::Library::kind, #space, key, &C10_CONCATENATE(gpulab_block_, number)});       \
  static void C10_CONCATENATE(gpulab_block_, number)(torch::Library & variable)

#undef TORCH_LIBRARY
#undef TORCH_LIBRARY_FRAGMENT
#undef TORCH_LIBRARY_IMPL
#define TORCH_LIBRARY(space, variable) \
  GPULAB_BLOCK(FRAGMENT, space, std::nullopt, variable, __COUNTER__)
#define TORCH_LIBRARY_FRAGMENT TORCH_LIBRARY
#define TORCH_LIBRARY_IMPL(space, key, variable) \
  GPULAB_BLOCK(IMPL, space, c10::DispatchKey::key, variable, __COUNTER__)
