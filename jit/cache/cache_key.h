#pragma once

#include <optional>
#include <string>

#include "backends/target.h"

namespace sarek::jit {

// The digest of all that a binary depends on: this build, the device with its driver and compiler,
// the options, and the kernel. A lowered kernel holds what its includes and macros gave it; for
// native code the included files are read. None if something that matters cannot be known.
std::optional<std::string> binary_key(const backends::TargetInfo& target, const ir::Kernel& kernel,
                                      const backends::CompileOptions& options);

std::optional<std::string> probe_key(const backends::TargetInfo& target);

}  // namespace sarek::jit
