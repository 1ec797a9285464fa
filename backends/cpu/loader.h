#pragma once

#include <memory>

#include "backends/backend.h"
#include "backends/cpu/abi.h"

namespace sarek::backends::cpu {

struct LoadedKernel {
  KernelFunction entry;
  Needs needs;
  std::shared_ptr<void> pages;  // Keeps the code mapped.
};

// Maps an object file from compile() into the process.
absl::StatusOr<LoadedKernel> load_object(const Binary& object);

}  // namespace sarek::backends::cpu
