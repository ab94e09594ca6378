// Every buffer lies in a wide margin of forbidden addresses. So an overrun cannot land in a
// neighbour, and the margin that it does land in names the buffer that was meant.
#include "buffers.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "streams.h"
#include "trace.h"

namespace gpulab::emulator {
namespace {

constexpr size_t granule = 64 * 1024;  // A multiple of every page size.
constexpr size_t smallest_page = 4096;

constexpr const char* unnamed_dynamic_shared = "dynamic shared memory";

std::map<uintptr_t, Buffer> buffers;  // By the start of the lower margin.
std::map<uintptr_t, Buffer> registered_buffers;
std::map<uintptr_t, Buffer> variables;
std::vector<Buffer*> variables_in_launch;
std::vector<Range> static_pages;
size_t shared_bytes_in_use, shared_bytes_allowed;
bool dynamic_shared_is_named;

std::vector<Range> shared_arrays_in_use;
struct SavedMemory {
  std::vector<KnownRange> known_ranges;
  std::vector<Range> shared_arrays_in_use;
  size_t shared_bytes_in_use;
  std::string shared_contents;
};
std::vector<SavedMemory> saved_memory;  // By block.

Buffer* buffer_among(std::map<uintptr_t, Buffer>& candidates, const void* address) {
  auto after = candidates.upper_bound(uintptr_t(address));
  if (after == candidates.begin()) return nullptr;
  Buffer& buffer = std::prev(after)->second;
  return buffer.with_margins.holds(address, 1) ? &buffer : nullptr;
}

Buffer* buffer_near(const void* address) { return buffer_among(buffers, address); }

const char* verb(Access access) { return access == Access::read ? "reads" : "writes"; }

void describe_overrun(Fault& fault, const Buffer& buffer, const void* address, Access access) {
  const char* name = buffer.name.c_str();
  const long size = buffer.element_bytes, count = buffer.contents.bytes / size;
  const long offset = uintptr_t(address) - buffer.contents.begin;
  const long first_bad = offset < 0 ? (offset - size + 1) / size : std::max(offset / size, count);
  fault.name_place(name, buffer.space, first_bad);
  if (size == 1) {
    fault.say("%s byte %ld of %s, which has %ld bytes", verb(access), first_bad, name, count);
  } else {
    fault.say("%s %s[%ld], but %s has %ld elements", verb(access), name, first_bad, name, count);
  }
}

void check_bounds(const Buffer& buffer, const void* address, size_t bytes, Access access) {
  if (buffer.contents.holds(address, bytes)) return;
  Fault overrun = fault_here("out-of-bounds");
  describe_overrun(overrun, buffer, address, access);
  throw_fault(overrun);
}

// A trace lets a near miss land in the margin, so that the thread can show its other faults too.
bool land_in_margin(const Buffer& buffer, const void* address, size_t bytes, Access access) {
  const Range near(reinterpret_cast<void*>(buffer.contents.begin - granule),
                   buffer.contents.bytes + 2 * granule);
  if (!near.holds(address, bytes) || !buffer.with_margins.holds(address, bytes)) return false;
  trace::block_is_damaged = trace::has_faulted = true;
  const unsigned site = trace::site_here(trace::Work::global, access);
  if (Fault* finding = trace::note("out-of-bounds", trace::witness_here(site))) {
    describe_overrun(*finding, buffer, address, access);
  }
  if (!buffer.has_open_margin) {
    const uintptr_t begin = buffer.contents.begin / 256 * 256 - granule;  // The start of a page.
    const size_t bytes = near.begin + near.bytes - begin;
    buffer.has_open_margin =
        mprotect(reinterpret_cast<void*>(begin), bytes, PROT_READ | PROT_WRITE) == 0;
  }
  return buffer.has_open_margin;
}

// A block finds garbage in shared memory, never what the block before it left there.
void hand_to_block(const Buffer& shared) {
  memset(reinterpret_cast<void*>(shared.contents.begin), poison, shared.contents.bytes);
  shared_arrays_in_use.push_back(shared.contents);
  if (shared.contents.begin != uintptr_t(dynamic_shared())) {
    shared_bytes_in_use += shared.contents.bytes;
  }
  if (shared_bytes_in_use > shared_bytes_allowed) {
    fault("invalid-launch", "the block uses %zu bytes of shared memory, and the limit is %zu",
          shared_bytes_in_use, shared_bytes_allowed);
  }
}

bool is_admitted(const Buffer& buffer) {
  return std::any_of(known_ranges.begin(), known_ranges.end(),
                     [&](const KnownRange& range) { return range.traced == &buffer; });
}

void admit(Buffer& buffer) {
  if (buffer.space == Space::shared) hand_to_block(buffer);
  if (trace::is_on()) trace::enter(buffer);
  known_ranges.push_back({buffer.contents, trace::is_on() ? &buffer : nullptr});
}

}  // namespace

void* library_of(const void* address) {
  Dl_info library;
  return dladdr(address, &library) ? library.dli_fbase : nullptr;
}

void* allocate(Space space, const char* name, size_t bytes, size_t element_bytes, size_t offset,
               const void* contents) {
  if (!fits_a_buffer(bytes)) return nullptr;
  const size_t usable = (offset + bytes) / granule * granule + granule;
  const size_t margin = 2 * usable + (space == Space::shared ? 16 : 1024) * granule;
  const size_t total = margin + usable + margin;
  void* mapping = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) {
    note_refused_mapping(total, true);
    return nullptr;
  }
  char* begin = static_cast<char*>(mapping) + margin;
  if (mprotect(begin, usable, PROT_READ | PROT_WRITE) != 0) {
    munmap(mapping, total);
    note_refused_mapping(usable, false);
    return nullptr;
  }
#ifdef MADV_HUGEPAGE
  // A large tensor's page faults take as long as its kernel.
  madvise(begin, usable, MADV_HUGEPAGE);
#endif
  begin += offset;
  if (contents) {
    memcpy(begin, contents, bytes);
  } else if (!is_rehearsal) {  // A rehearsal's buffers stay untouched, and so take no memory.
    memset(begin, poison, bytes);
  }
  buffers[uintptr_t(mapping)] = {space, name, element_bytes, {begin, bytes}, {mapping, total}};
  return begin;
}

bool release(void* address) {
  const Buffer* buffer = buffer_near(address);
  if (!buffer || buffer->contents.begin != uintptr_t(address)) return false;
  const Range mapping = buffer->with_margins;
  munmap(reinterpret_cast<void*>(mapping.begin), mapping.bytes);
  buffers.erase(mapping.begin);
  return true;
}

Buffer* buffer_at(const void* address) {
  Buffer* const buffer = buffer_near(address);
  return buffer ? buffer : buffer_among(registered_buffers, address);
}

bool register_host_memory(void* address, size_t bytes) {
  const auto next = registered_buffers.lower_bound(uintptr_t(address));
  if (next != registered_buffers.end() && next->first < uintptr_t(address) + bytes) return false;
  if (buffer_at(address)) return false;
  Buffer& buffer = registered_buffers[uintptr_t(address)];
  buffer = {Space::managed, "registered host memory", 1, {address, bytes}, {address, bytes}};
  buffer.library = running_library;
  buffer.is_pinned = true;
  return true;
}

bool unregister_host_memory(void* address) { return registered_buffers.erase(uintptr_t(address)); }

bool is_device_memory(const void* address) { return buffer_near(address) != nullptr; }

bool is_shared_memory(const void* address) {
  const Buffer* buffer = buffer_near(address);
  return buffer && buffer->space == Space::shared;
}

void* allocate_shared(const char* name, size_t bytes, size_t element_bytes, size_t row_length) {
  void* address = allocate(Space::shared, name, bytes, element_bytes, 0);
  if (!address)
    fault("limit", "cannot allocate the shared array %s: %s", name, why_allocation_failed());
  buffer_near(address)->row_length = row_length;
  buffer_near(address)->library = library_of(name);
  return address;
}

void forget_library(const void* inside) {
  void* const library = library_of(inside);
  release_allocations_of(library);
  forget_exposed_symbols(library);
  for (auto each = registered_buffers.begin(); each != registered_buffers.end();) {
    each = each->second.library == library ? registered_buffers.erase(each) : std::next(each);
  }
  for (auto each = buffers.begin(); each != buffers.end();) {
    const Buffer& buffer = each++->second;
    if (buffer.library == library) release(reinterpret_cast<void*>(buffer.contents.begin));
  }
  for (auto each = variables.begin(); each != variables.end();) {
    const bool is_leaving = library_of(reinterpret_cast<void*>(each->first)) == library;
    each = is_leaving ? variables.erase(each) : std::next(each);
  }
}

void* dynamic_shared() {
  static void* const address = allocate_shared(unnamed_dynamic_shared, largest_shared_limit, 1, 0);
  return address;
}

void name_dynamic_shared(const char* name, size_t element_bytes) {
  if (side != Side::device || std::exchange(dynamic_shared_is_named, true)) return;
  Buffer& buffer = *buffer_near(dynamic_shared());
  buffer.name = name;
  buffer.element_bytes = element_bytes;
}

void name_variable(const char* name, const void* address, size_t bytes, size_t element_bytes) {
  variables[uintptr_t(address)] = {Space::variable, name, element_bytes, {address, bytes}};
}

void begin_launch_memory(const Launch& launch) {
  Buffer& dynamic = *buffer_near(dynamic_shared());
  dynamic.name = unnamed_dynamic_shared;
  dynamic.element_bytes = 1;
  dynamic.contents.bytes = launch.shared_bytes;
  dynamic_shared_is_named = false;
  static_pages.clear();
  variables_in_launch.clear();
  if (!trace::is_on()) return;
  void* const library = library_of(reinterpret_cast<void*>(launch.run_thread));
  for (auto& [address, variable] : variables) {
    if (library_of(reinterpret_cast<void*>(address)) == library) {
      variables_in_launch.push_back(&variable);
    }
  }
}

void begin_block_memory(const Launch& launch) {
  known_ranges.assign(1, {{launch.parameters, launch.parameter_bytes}});
  for (Buffer* variable : variables_in_launch) admit(*variable);
  for (const Range& page : static_pages) known_ranges.push_back({page});
  shared_arrays_in_use.clear();
  shared_bytes_in_use = launch.shared_bytes;
  shared_bytes_allowed = launch.shared_limit + (launch.shared_limit > default_shared_limit
                                                    ? default_shared_limit  // Static arrays too.
                                                    : 0);
}

void save_block_memory(unsigned block) {
  if (saved_memory.size() <= block) saved_memory.resize(block + 1);
  SavedMemory& saved =
      saved_memory[block] = {known_ranges, shared_arrays_in_use, shared_bytes_in_use};
  for (const Range& array : shared_arrays_in_use) {
    saved.shared_contents.append(reinterpret_cast<const char*>(array.begin), array.bytes);
  }
}

void restore_block_memory(unsigned block) {
  const SavedMemory& saved = saved_memory[block];
  known_ranges = saved.known_ranges;
  shared_arrays_in_use = saved.shared_arrays_in_use;
  shared_bytes_in_use = saved.shared_bytes_in_use;
  size_t done = 0;
  for (const Range& array : shared_arrays_in_use) {
    done += saved.shared_contents.copy(reinterpret_cast<char*>(array.begin), array.bytes, done);
  }
}

void check_unknown_access(const void* address, size_t bytes, Access access, AccessMode mode) {
  if (side == Side::idle || bytes == 0) return;
  Buffer* buffer = side == Side::host ? buffer_near(address) : buffer_at(address);
  if (side == Side::host) {
    if (buffer && buffer->space != Space::managed) {
      fault("invalid-pointer", "host code %s %s, which is device memory: use cudaMemcpy",
            verb(access), buffer->name.c_str());
    }
    if (buffer) check_bounds(*buffer, address, bytes, access);
    if (streams::is_watching) streams::check_host_access(address, bytes, access, mode);
  } else if (buffer) {
    const bool is_overrun = !buffer->contents.holds(address, bytes);
    if (is_overrun && trace::is_on() && land_in_margin(*buffer, address, bytes, access)) {
      if (!is_admitted(*buffer)) admit(*buffer);
      return trace::record_overrun(*buffer, address, bytes, access, mode);
    }
    check_bounds(*buffer, address, bytes, access);
    admit(*buffer);
    check_access(address, bytes, access, mode);
  } else if (library_of(address)) {  // __device__ and __constant__ variables, and string literals.
    const uintptr_t page = uintptr_t(address) / smallest_page * smallest_page;
    const Range pages(reinterpret_cast<void*>(page),
                      uintptr_t(address) - page + bytes + smallest_page);
    known_ranges.push_back({static_pages.emplace_back(pages)});
  } else {
    blame_failed_allocation();
    fault("out-of-bounds",
          "%s an address in no device buffer: the index is far out of range, or the pointer is "
          "null, freed or to host memory",
          verb(access));
  }
}

void check_copy(const void* address, size_t bytes, Access access) {
  const Buffer* buffer = buffer_near(address);
  if (buffer && bytes) check_bounds(*buffer, address, bytes, access);
}

void check_alignment(const void* address, size_t alignment, const char* what) {
  const size_t excess = uintptr_t(address) % alignment;
  if (excess == 0) return;
  const Buffer* buffer = buffer_near(address);
  Fault fault = fault_here("misaligned");
  fault.say("%s needs an address that is a multiple of %zu, and this one%s%s is %zu past", what,
            alignment, buffer ? " in " : "", buffer ? buffer->name.c_str() : "", excess);
  if (buffer) {
    const long offset = uintptr_t(address) - buffer->contents.begin;
    fault.name_place(buffer->name.c_str(), buffer->space, offset / long(buffer->element_bytes));
  }
  throw_fault(fault);
}

void atomic_update(void* address, size_t bytes, Atomic kind, void (*update)(void*, void*),
                   void* context) {
  constexpr AccessMode modes[] = {AccessMode::plain, AccessMode::exchange,
                                  AccessMode::compare_and_swap};
  check_alignment(address, bytes, "an atomic operation");
  check_access(address, bytes, Access::atomic, modes[int(kind)]);
  uint64_t value;
  memcpy(&value, address, bytes);
  inside_atomic = true;
  update(&value, context);
  inside_atomic = false;
  const bool is_unchanged = memcmp(address, &value, bytes) == 0;
  memcpy(address, &value, bytes);
  if (is_unchanged) note_polling();
}

void* checked_move(void* to, const void* from, size_t bytes) {
  check_access(from, bytes, Access::read);
  check_access(to, bytes, Access::write);
  return memmove(to, from, bytes);
}

void* checked_fill(void* to, int value, size_t bytes) {
  check_access(to, bytes, Access::write);
  return memset(to, value, bytes);
}

// Python moves tensors in and out through these.
GPULAB_EXPORT void* gpulab_copy_in(const char* name, const void* host, size_t bytes,
                                   size_t element_bytes, size_t offset, bool is_const) {
  void* address = allocate(Space::global, name, bytes, element_bytes, offset, host);
  if (address) buffer_near(address)->is_read_only = is_const;
  return address;
}

// A tensor over read-only memory must not be written, even with its own values.
GPULAB_EXPORT void gpulab_copy_out(void* host, const void* address, size_t bytes) {
  if (bytes && memcmp(host, address, bytes) != 0) memcpy(host, address, bytes);
}

GPULAB_EXPORT void gpulab_release(void* address) { release(address); }

}  // namespace gpulab::emulator
