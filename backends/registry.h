#pragma once

#include <memory>
#include <span>

#include "backends/backend.h"

namespace sarek::backends {

struct Registration {
  const char* name;
  // Fails with kNotFound when there is no device with this index.
  absl::StatusOr<std::unique_ptr<Device>> (*open)(int index);
};

// The back ends in this build, best first.
std::span<const Registration> registered_backends();

}  // namespace sarek::backends
