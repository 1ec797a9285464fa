// Kernels as people want to see them. This needs no device.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "backends/target.h"

namespace sarek::backends {

std::vector<std::string> format_names();

// It is the code for a device that lacks nothing, and for a usual launch: all LaunchFacts hold, as
// far as `apart_views` says, and a group has at most 256 threads.
absl::StatusOr<std::string> show(std::span<const ir::Kernel* const> given,
                                 const std::string& format, const std::string& architecture,
                                 bool may_contract, ParameterSet apart_views = ParameterSet::all());

}  // namespace sarek::backends
