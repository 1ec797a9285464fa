// How much of a program's own time may go into loading verdicts and fused kernels from the disk
// cache. Most programs can load all that they need for their first pass. One that is over in a few
// milliseconds would only be slowed down, so it loads in instalments.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "absl/cleanup/cleanup.h"

namespace sarek::jit {

// Thread-safe.
class LoadBudget {
 public:
  // `upcoming` is the estimated time, in seconds, of the work that the load is for.
  bool allows(double upcoming) {
    const bool is_covered = credit() + kShare * upcoming > 0;
    if (!is_covered) has_refused_ = true;
    return is_covered;
  }

  // Charges the time until its result goes, if that is the program's own.
  auto charge(bool is_own) {
    return absl::Cleanup([this, is_own, start = Clock::now()] {
      if (is_own) spent_ += seconds_since(start);
    });
  }

  // Changes when there is enough again to be worth asking, after a refusal.
  uint64_t instalments() const {
    if (has_refused_ && credit() >= kInstalment && has_refused_.exchange(false)) ++instalments_;
    return instalments_;
  }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr double kShare = 0.05;
  static constexpr double kInstalment = 1e-3;  // In seconds. The first is granted at once.

  static double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
  }
  double credit() const { return kInstalment + kShare * seconds_since(opened_) - spent_; }

  const Clock::time_point opened_ = Clock::now();
  std::atomic<double> spent_ = 0;
  mutable std::atomic<bool> has_refused_ = false;
  mutable std::atomic<uint64_t> instalments_ = 0;
};

}  // namespace sarek::jit
