// What rewritten code asks of the runtime beyond launches: which side it is on, and for whole
// programs, counters that are kept apart by kernel.
#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "gpulab/launch.h"
#include "trace.h"

namespace gpulab::emulator {
namespace {

struct CountedKernel {
  const char* signature;
  long launches = 0;
  std::vector<trace::Site> sites;
};
std::vector<CountedKernel> counted_kernels;
size_t kernel_being_counted;

// Moves what the sites have cost so far to the kernel that ran last.
void settle_counters() {
  if (counted_kernels.empty()) return;
  std::vector<trace::Site>& kept = counted_kernels[kernel_being_counted].sites;
  for (size_t number = 0; number < trace::sites.size(); ++number) {
    trace::Site& site = trace::sites[number];
    if (number == kept.size()) {
      kept.push_back(site);
    } else {
      kept[number].requests += site.requests;
      kept[number].cost += site.cost;
      kept[number].least_cost += site.least_cost;
      kept[number].useful_bytes += site.useful_bytes;
    }
    site.requests = site.cost = site.least_cost = site.useful_bytes = 0;
  }
}

bool is_first_thread() {
  return (threadIdx.x | threadIdx.y | threadIdx.z | blockIdx.x | blockIdx.y | blockIdx.z) == 0;
}

}  // namespace

bool is_on_device() { return side == Side::device; }

void warn_of_empty_kernel(const char* name, int needed_architecture) {
  if (!trace::is_on() || !is_first_thread()) return;
  const trace::Witness here = trace::witness_here(trace::site_here(trace::Work::branch));
  if (Fault* finding = trace::note("empty-kernel", here)) {
    finding->is_warning = true;
    finding->say("%s does nothing on this GPU: an #if on __CUDA_ARCH__ keeps its body for sm_%d",
                 name, needed_architecture / 10);
  }
}

void enter_kernel(const char* signature) {
  if (!is_first_thread()) return;
  settle_counters();
  const auto found = std::find_if(
      counted_kernels.begin(), counted_kernels.end(),
      [=](const CountedKernel& kernel) { return std::string_view(kernel.signature) == signature; });
  kernel_being_counted = found - counted_kernels.begin();
  if (found == counted_kernels.end()) counted_kernels.push_back({signature});
  ++counted_kernels[kernel_being_counted].launches;
}

// runtime/programs/counter_tables.py mirrors this.
struct CountedKernelRow {
  const char* signature;
  long launches;
  const trace::Site* sites;
  size_t site_count;
};

GPULAB_EXPORT int gpulab_counted_kernel(unsigned number, CountedKernelRow* row) {
  if (number >= counted_kernels.size()) return false;
  settle_counters();
  const CountedKernel& kernel = counted_kernels[number];
  *row = {kernel.signature, kernel.launches, kernel.sites.data(), kernel.sites.size()};
  return true;
}

}  // namespace gpulab::emulator
