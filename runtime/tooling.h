// What the command needs beyond the API. This header is not installed, and may change at any time.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sarek/sarek.h"

namespace sarek::tooling {

struct EmitOptions {
  std::string format = "ir";      // One of formats().
  std::string architecture = {};  // For PTX, such as "sm_80". The default is the compiler's.
  bool may_contract = false;
};

SAREK_API std::vector<std::string> formats();

// The named kernels, which have been lowered, as text. It needs no device.
SAREK_API std::string emit(const Module& module, const std::vector<std::string>& names,
                           const EmitOptions& options);

// Calls `callback` with the IR text of each fused kernel that the device makes from now on. It must
// not use the API.
SAREK_API void on_fused_kernel(const Device& device, std::function<void(std::string)> callback);

}  // namespace sarek::tooling
