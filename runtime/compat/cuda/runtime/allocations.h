// The memory that a program has allocated or registered, by address. Thread-safe.
#pragma once

#include <cstddef>
#include <optional>

#include "runtime/compat/cuda/runtime/context.h"

namespace sarek::cuda {

inline constexpr size_t kPitchAlignment = 512;

// A range that a pointer argument names. It keeps its memory alive.
struct Range {
  Context* owner = nullptr;                                // Null for pageable memory.
  std::optional<Buffer<std::byte>> buffer = std::nullopt;  // If the owner's kernels can reach it.
  std::byte* host = nullptr;                               // If the host can.
  PinnedBuffer<std::byte> pinned = {};  // All of its memory, if that has no buffer.
};

// Throws if it starts in an allocation, and leaves it.
Range find_range(const void* start, size_t bytes);
// From there to the end of its allocation.
Range find_rest(const void* start);

// Gives a module's variable an address, by which find_range() knows it until free_all().
void* publish_variable(Context& context, const Buffer<std::byte>& variable);

// A __managed__ variable lives in the host's memory. The first device that could need it claims it,
// and gives it a buffer if it can. The last call finishes the work that may use it.
void add_managed_variable(void* start, size_t bytes);
void claim_managed_variables(Context& context);
void remove_managed_variable(void* start);

// All buffers that the program has on the device.
std::vector<AnyBuffer> all_buffers(const Context& context);

bool has_host_visible_memory(Context& context);

void free_all(Context& context);

}  // namespace sarek::cuda
