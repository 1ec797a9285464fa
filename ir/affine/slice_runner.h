// Runs a slice for every thread of a launch. Values that come from memory or from floats are
// unknown, and both sides of a branch on one are taken.
#pragma once

#include <optional>

#include "absl/functional/function_ref.h"
#include "ir/affine/questions.h"

namespace sarek::ir::affine {

inline constexpr int64_t kMaxEnumeratedThreads = int64_t{1} << 20;
inline constexpr int64_t kMaxEnumeratedSteps = int64_t{1} << 21;  // Loop iterations and visits.

// One thread's arrival at a target.
struct Visit {
  int target;
  int64_t thread;     // Numbers all threads of the launch, in the order in which they are run.
  int64_t global_id;  // Along x.
  std::optional<int64_t> offset;
  bool certain;  // Otherwise data decides whether it happens, and how often.
};

// Stops early when `visitor` returns false. Returns false if a limit was reached, or if no
// `budget` was left to start with. The threads and steps that it ran are taken off that.
bool run_slice(const Slice& slice, const Launch& launch, int64_t& budget,
               absl::FunctionRef<bool(const Visit&)> visitor);

}  // namespace sarek::ir::affine
