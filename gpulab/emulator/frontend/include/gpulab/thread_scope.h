// What all of libcu++'s headers declare.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace cuda {

// libcu++ is the standard library made fit for kernels. Here the host's own already is.
namespace std {
using namespace ::std;
}

enum thread_scope {
  thread_scope_system,
  thread_scope_device,
  thread_scope_block,
  thread_scope_thread
};

}  // namespace cuda
