// Finds the bands in a sequence of launches: the stretches that gain from running tile by tile.
// That takes no new code, so it comes after fusion, and works on fused launches as on any other.
#pragma once

#include <memory>
#include <vector>

#include "backends/backend.h"
#include "jit/compile/worker.h"
#include "jit/fusion/trial.h"

namespace sarek::jit {

// Launches that a band takes whole, or not at all.
using LaunchSets = std::vector<std::vector<const Launch*>>;

struct Band {
  // Among the sets.
  size_t first;
  size_t count;
  backends::TileSchedule schedule;
  std::vector<backends::LineBuffer> line_buffers;  // For what may turn out to be a temporary.
  uint64_t saved_bytes;
  std::shared_ptr<Trial> trial;  // Null if there are no trials.
};
using Bands = std::shared_ptr<const std::vector<Band>>;

// It may be asked only if the target has a Tiling. Thread-safe.
class Tiler {
 public:
  // `trials` may be null.
  Tiler(const backends::TargetInfo& target, Trials* trials)
      : target_(target.tiling), trials_(trials) {}

  // These allocate nothing, and sift out what is too small to have bands.
  bool may_join_band(const Launch& launch) const;
  static uint64_t estimate_written_bytes(const Launch& launch);
  bool fits_in_cache(uint64_t bytes) const {
    return bytes <= target_->own_cache_bytes * target_->threads;
  }

  // Works on this thread.
  Bands find(const LaunchSets& sets);
  // Null until `worker` has found them, which it does for sets that have come up before. Asking
  // again may then give them.
  Bands find_in_background(const LaunchSets& sets, Worker& worker);

 private:
  Bands search(const LaunchSets& sets, const CacheKey& key);

  const std::optional<backends::Tiling> target_;
  Trials* const trials_;
  Mutex mutex_;
  // Null for what has only come up. An entry weighs as much as it has tiles.
  BoundedCache<Bands> known_ ABSL_GUARDED_BY(mutex_){1 << 19};
};

}  // namespace sarek::jit
