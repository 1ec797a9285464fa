// Finds the accesses that certainly leave their view, with the quick prover alone.
#pragma once

#include <array>
#include <atomic>
#include <variant>

#include "absl/status/status.h"
#include "jit/kernel/guarded_cache.h"

namespace sarek::jit {

struct Launch;

// For the launches of one kernel. Thread-safe.
class BoundsCheck {
 public:
  // The error names the line and the element. A launch like an earlier one allocates nothing.
  // Reads may leave a view by `read_slack` bytes, which must be the same in all calls.
  absl::Status check(const Launch& launch, int64_t read_slack) const;
  // Has launches with the very same values pass from now on, as a rule.
  void let_pass(const Launch& launch) const;

 private:
  absl::Status check_afresh(const Launch& launch, int64_t read_slack) const;

  // The hashes of launches that have passed. One that collides only goes unchecked.
  mutable std::array<std::atomic<uint64_t>, 64> passed_ = {};
  mutable GuardedCache<std::monostate> in_bounds_;
};

}  // namespace sarek::jit
