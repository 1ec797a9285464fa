// What a quick proof has found about one kernel's launches, with the guards under which it holds.
#pragma once

#include <array>
#include <optional>

#include "ir/affine/formula.h"
#include "ir/geometry.h"
#include "ir/support/bounded_cache.h"
#include "ir/support/mutex.h"

namespace sarek::jit {

// Values that each need a proof use up a credit, and then only some get one. Thread-safe.
template <typename Result>
class GuardedCache {
 public:
  enum class Lookup : uint8_t { kFound, kNeedsProof, kNoCredit };

  // Calls `use` with the result, under the lock. That allocates nothing.
  Lookup find(const ir::Geometry& geometry, const auto& inputs, const auto& use) {
    const MutexLock lock(mutex_);
    credit_ = std::min(credit_ + 1, kMaxCredit);
    const Proved* known = proved_.find([&, shape = shape_of(geometry)](const Proved& proved) {
      return proved.shape == shape && ir::affine::check(proved.guard, inputs);
    });
    if (known != nullptr) {
      use(known->result);
      return Lookup::kFound;
    }
    if (credit_ < kCostOfProof) return Lookup::kNoCredit;
    credit_ -= kCostOfProof;
    return Lookup::kNeedsProof;
  }

  void insert(const ir::Geometry& geometry, ir::affine::Guard guard, Result result) {
    const MutexLock lock(mutex_);
    proved_.insert({shape_of(geometry), std::move(guard), std::move(result)});
  }

 private:
  static constexpr int kCostOfProof = 64;
  static constexpr int kMaxCredit = 256 * kCostOfProof;

  // The group's size, and along which axes there are several groups.
  using Shape = std::pair<ir::Extents, std::array<bool, 3>>;
  static Shape shape_of(const ir::Geometry& geometry) {
    const ir::Extents& groups = geometry.groups;
    return {geometry.threads, {groups[0] > 1, groups[1] > 1, groups[2] > 1}};
  }

  struct Proved {
    Shape shape;
    ir::affine::Guard guard;
    Result result;
  };

  Mutex mutex_;
  RecentList<Proved, 16> proved_ ABSL_GUARDED_BY(mutex_);
  int credit_ ABSL_GUARDED_BY(mutex_) = kMaxCredit;
};

}  // namespace sarek::jit
