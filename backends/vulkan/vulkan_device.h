// Vulkan 1.2 and later, with buffer device addresses and 64-bit integers.
#pragma once

#include "backends/registry.h"

namespace sarek::backends::vulkan {

// Discrete GPUs have the first indices, and processors the last.
Opened open_device(int index);

// A kernel's SPIR-V as text. It needs no driver.
absl::StatusOr<std::string> disassemble(const ir::Kernel& kernel, const CompileOptions& options);

}  // namespace sarek::backends::vulkan
