// Finds the accesses that certainly leave their view, with the quick prover alone.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <vector>

#include "absl/status/status.h"
#include "ir/affine/formula.h"
#include "ir/geometry.h"

namespace sarek::jit {

struct Launch;

// For the launches of one kernel. Thread-safe.
class BoundsCheck {
 public:
  // The error names the line and the element. A launch like an earlier one allocates nothing.
  absl::Status check(const Launch& launch) const;

 private:
  // Launches in which there is nothing to find.
  struct BoundsGuard {
    ir::Extents threads;
    std::array<bool, 3> has_several_groups;
    ir::affine::Guard guard;
  };

  // Values that each need a proof use up the credit, and then only some are checked.
  static constexpr int kCostOfProof = 64;
  static constexpr int kMaxCredit = 256 * kCostOfProof;
  static constexpr size_t kMaxGuards = 16;

  absl::Status check_afresh(const Launch& launch) const;

  // The hashes of launches that have passed. One that collides only goes unchecked.
  mutable std::array<std::atomic<uint64_t>, 64> passed_ = {};
  mutable std::mutex mutex_;                 // Guards what follows.
  mutable std::vector<BoundsGuard> guards_;  // The last that served comes first.
  mutable int credit_ = kMaxCredit;
};

}  // namespace sarek::jit
