// The extensions and optional features of OpenCL C that a device has through Sarek.
#pragma once

#include <string>
#include <vector>

#include "ir/source.h"

namespace sarek::ir {

// By the names of their macros.
std::vector<std::string> opencl_features(const DeviceTraits& device);

}  // namespace sarek::ir
