// What graphs are made of.
#pragma once

#include "streams.h"

namespace gpulab::emulator::graphs {

struct Node {
  streams::Command command;  // Empty for a node that only orders others.
  std::vector<size_t> dependencies;
};
using Nodes = std::vector<Node>;

cudaGraph_t create(const Nodes& nodes);

// graph_memory.cpp
streams::Command allocation(void** pointer, size_t bytes);  // Empty after an error.
// Frees any allocation, but keeps a graph's buffer for its next launch. False if there is none.
bool release_memory(void* pointer);
void forget_memory(void* pointer);  // Its buffer is being released.

}  // namespace gpulab::emulator::graphs
