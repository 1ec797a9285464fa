// How much of a program's own time the background mode may take to make plans, and to load what
// they need from the disk cache. A program that repeats itself needs a small part of that. One that
// does not, or that is over in a few milliseconds, would otherwise only be slowed down.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "ir/support/mutex.h"

namespace sarek::jit {

// A token bucket, which may run into debt. Thread-safe.
class PlanningBudget {
 public:
  using Clock = std::chrono::steady_clock;

  // `upcoming` is the estimated time, in seconds, of the work that is to be planned.
  bool allows(double upcoming = 0);
  // Takes the time since `start`, and returns the present.
  Clock::time_point charge(Clock::time_point start);
  // For a program that has shown that it is warming up.
  void refill();

  // Changes when there is enough again to be worth asking, after a refusal.
  uint64_t instalments();

 private:
  // In seconds. The first instalment is there from the start.
  static constexpr double kInstalment = 0.5e-3;
  static constexpr double kCapacity = 50e-3;
  static constexpr double kShare = 0.03;

  double credit(Clock::time_point now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  std::atomic<bool> has_refused_ = false;
  std::atomic<uint64_t> instalments_ = 0;
  Mutex mutex_;
  double credit_ ABSL_GUARDED_BY(mutex_) = kInstalment;
  Clock::time_point as_of_ ABSL_GUARDED_BY(mutex_) = Clock::now();
};

}  // namespace sarek::jit
