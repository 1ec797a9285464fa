// What a kernel does that fusion rules and back ends must know about.
#pragma once

#include <optional>

#include "ir/kernel.h"

namespace sarek::ir {

// Each is the place of the first occurrence.
struct Features {
  explicit Features(const Kernel& kernel);

  std::optional<Location> barrier;
  std::optional<Location> grid_barrier;
  std::optional<Location> shared_memory;
  std::optional<Location> warp;  // Matrices count, too.
  std::optional<Location> unknown_pointer;
  std::optional<Location> atomic;
  std::optional<Location> wide_access;  // See wide_alignment().
  std::optional<Location> loop;         // Or a call of fmod, which some back ends make one.
  // A device fence, a volatile access to a buffer, or a loop on an atomic's result.
  std::optional<Location> talk_between_groups;
  // A loop that can end only when another thread acts, such as a spin lock. See polling.h.
  std::optional<Location> waiting_loop;
};

}  // namespace sarek::ir
