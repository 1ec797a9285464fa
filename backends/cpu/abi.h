// What a compiled kernel exports, and how it is called.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ir/geometry.h"

namespace sarek::backends::cpu {

inline constexpr const char* kEntrySymbol = "sarek_entry";
inline constexpr const char* kNeedsSymbol = "sarek_needs";

// Runs the groups from `first` up to `last`, numbered with x varying fastest. `scratch` is aligned
// to kScratchAlignment, and holds Needs::scratch_bytes and then the dynamic shared memory. What a
// tile stores is about to be read, so it must stay in the caches. `streams` has a bit for each
// parameter whose data had better not.
using KernelFunction = void (*)(const std::byte* parameters, const ir::Geometry* geometry,
                                uint64_t first, uint64_t last, std::byte* scratch, uint32_t is_tile,
                                uint32_t streams);

inline constexpr uint64_t kScratchAlignment = 64;

struct Needs {
  uint64_t scratch_bytes;
  uint64_t work_per_thread;  // A rough count of operations.
};

}  // namespace sarek::backends::cpu
