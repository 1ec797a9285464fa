// What an emitted shader and the stream that launches it agree on.
//
// A pointer is a buffer device address. That needs no descriptors, has no limit on the number of
// buffers or the alignment of views, and lets memory be read as any type.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "ir/geometry.h"
#include "ir/kernel.h"

namespace sarek::backends::vulkan {

// Specialisation constants 0 to 2 are the group's size, and this is its dynamic shared memory's.
inline constexpr uint32_t kSharedBytesConstant = 3;

inline constexpr uint32_t kPushConstantBytes = 128;  // Every device has as many.

// The push constants start with this. A grid may take several dispatches.
struct LaunchHeader {
  ir::Extents first_group;
  uint32_t opaque_zero;
  ir::Extents group_count;
  uint64_t fault_address;  // Of a word that a shader sets if the driver has cut a loop short.
};
static_assert(sizeof(LaunchHeader) == 40);

// The arguments follow the header if they fit, and otherwise their address does. Each is widened to
// at least 32 bits, and aligned to its size.
struct ArgumentLayout {
  explicit ArgumentLayout(const ir::Kernel& kernel) {
    for (ir::VarId id = 0; id < kernel.parameters.size(); ++id) {
      const uint32_t width = width_of(kernel.variables[id].type);
      offsets.push_back((size + width - 1) / width * width);
      size = offsets.back() + width;
    }
  }

  static uint32_t width_of(ir::Type type) { return std::max(4, type.size()); }
  bool is_pushed() const { return sizeof(LaunchHeader) + size <= kPushConstantBytes; }

  std::vector<uint32_t> offsets;
  uint32_t size = 0;
};

// A binary is SPIR-V, and then this.
struct BinaryTrailer {
  uint32_t static_shared_bytes;
  uint32_t reports_cut_loops;
  uint32_t row_of_subgroups;  // See source::row_of_subgroups().
};

// The function that holds the kernel's own arithmetic, as against the helpers'.
inline constexpr const char* kBodyFunction = "run";

}  // namespace sarek::backends::vulkan
