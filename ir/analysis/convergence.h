// Whether the lanes of a warp reach its operations together.
#pragma once

#include <optional>

#include "ir/kernel.h"

namespace sarek::ir {

struct Convergence {
  Convergence(const Kernel& kernel, const Extents& threads);

  // A warp operation that some lanes of a warp may reach, and others not.
  std::optional<Location> partial;
  // One for all lanes that has a twin in the other arm of a branch on which lanes may part. Only
  // NVIDIA's hardware lets those two meet.
  std::optional<Location> split;
};

}  // namespace sarek::ir
