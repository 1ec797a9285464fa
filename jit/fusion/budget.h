// What the background may spend on a fusion: as much time as that would save over the next minute,
// if the program went on as it does now. It goes by estimates, so that the next
// run of a program gets the same answers, and finds nothing left to do.
#pragma once

#include <atomic>
#include <chrono>

#include "ir/support/bounded_cache.h"
#include "jit/compile/worker.h"
#include "jit/kernel/launch.h"

namespace sarek::jit {

// Through a pointer that is given this view.
double estimate_moved_bytes(const Launch& launch, ir::affine::Interval view);
// In seconds, from the cost of a launch and the bytes that are moved. Arithmetic is left out, which
// errs towards fusing.
double estimate_time(const Launch& launch);
// The most that the last member can save by joining the others.
double estimate_gain(Members members);

// `share` is the part of the program's time that may be saved. Thread-safe.
class Budget {
 public:
  // Of a proof for the last member. One pair of kernels may need proofs without end, for values
  // that keep moving or for ever new sequences, so the measured time of its earlier ones counts
  // too. If the verdicts on the others are from the disk, all must be proved again first.
  Worker::Priority for_proof(Members members, double share, bool is_for_moving_values,
                             bool are_others_from_disk);
  void charge_proof(Members members, double seconds);
  // Of the fusion with that key, which has just come up. Nothing is gained unless it comes back, so
  // it gets no share the first time.
  Worker::Priority for_compilation(const CacheKey& key, Members members, double share);
  // Whether to look for the links that lose, in a group that has lost its trial.
  static bool affords_search(Members members, double share);

  // Changes when something has been put off that asking again would get.
  uint64_t first_sightings() const { return first_sightings_; }

 private:
  const std::chrono::steady_clock::time_point opened_ = std::chrono::steady_clock::now();
  std::atomic<uint64_t> first_sightings_ = 0;
  Mutex mutex_;
  BoundedCache<bool> has_come_up_ ABSL_GUARDED_BY(mutex_){4096};
  BoundedCache<double> spent_ ABSL_GUARDED_BY(mutex_){4096};
};

}  // namespace sarek::jit
