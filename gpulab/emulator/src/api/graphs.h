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

}  // namespace gpulab::emulator::graphs
