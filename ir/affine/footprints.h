// What a launch's accesses may touch: for each an iteration space, and a byte offset over it.
#pragma once

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/affine/box.h"
#include "ir/affine/sites.h"
#include "ir/affine/slice_runner.h"

namespace sarek::ir::affine {

class Footprints;

struct Footprint {
  const Footprints* owner;
  const Access* access;
  Stretch view;  // In its allocation. Without an offset, the access may touch all of it.
  Site site;     // Its offset counts from the start of the allocation.
  Box box;

  int size() const { return access->type.size(); }
  // Contains all that it may touch.
  Stretch bytes() const;
  // Whether each point of the box is an access that happens.
  bool is_exact() const;
  bool certainly_leaves_its_view() const;
};

// The kernel and the launch must outlive it.
class Footprints {
 public:
  Footprints(const Kernel& source, const Launch& launched, std::span<const Access* const> accesses,
             absl::FunctionRef<Stretch(VarId)> view_of);
  Footprints(const Footprints&) = delete;
  Footprints& operator=(const Footprints&) = delete;

  const Kernel& kernel;
  const Launch& launch;
  DigitSpace space;
  std::vector<Footprint> all;  // In the order given, without those that no thread can reach.
  // For all enumerations together, so that a kernel with many accesses cannot multiply the limits.
  mutable int64_t budget = 4 * kMaxEnumeratedThreads;
};

}  // namespace sarek::ir::affine
