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

// Gives a module's variable an address, by which find_range() knows it until free_all().
void* publish_variable(Context& context, const Buffer<std::byte>& variable);

bool has_host_visible_memory(Context& context);

void free_all(Context& context);

}  // namespace sarek::cuda
