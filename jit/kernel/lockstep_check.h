// Remembers which of a kernel's launches rely on lockstep. See ir/analysis/warp_exchange.h.
#pragma once

#include <optional>

#include "ir/analysis/warp_exchange.h"
#include "ir/support/bounded_cache.h"
#include "ir/support/mutex.h"

namespace sarek::jit {

struct Launch;

// For the launches of one kernel, which must outlive it. Thread-safe.
class LockstepCheck {
 public:
  // Unless it `applies`, the answer is always no.
  LockstepCheck(const ir::Kernel& kernel, bool applies);

  bool is_needed(const Launch& launch) const { return exchanges_ && find(launch); }

 private:
  // A search can take a millisecond, which a number that keeps moving must not cost each time.
  static constexpr int kSearchesPerShape = 16;

  struct Shape {
    int searches = 0;
    bool has_found_any = false;
  };

  bool find(const Launch& launch) const;

  std::optional<ir::WarpExchanges> exchanges_;  // Only if they are possible.
  mutable Mutex mutex_;
  mutable BoundedCache<Shape> shapes_ ABSL_GUARDED_BY(mutex_){64};
  mutable BoundedCache<bool> answers_ ABSL_GUARDED_BY(mutex_){256};
};

}  // namespace sarek::jit
