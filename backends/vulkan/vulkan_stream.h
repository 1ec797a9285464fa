#pragma once

#include "backends/backend.h"
#include "backends/vulkan/vulkan_memory.h"

namespace sarek::backends::vulkan {

// `host` gives the memory for staging and for large argument blocks.
absl::StatusOr<std::unique_ptr<Stream>> make_stream(const Context& context, Heap& host);

}  // namespace sarek::backends::vulkan
