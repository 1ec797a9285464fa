#pragma once

#include <chrono>
#include <utility>

#include "backends/backend.h"

namespace sarek::backends {

// For an epoch that is over when its fence is made.
class SignalledFence final : public Fence {
 public:
  using Clock = std::chrono::steady_clock;

  explicit SignalledFence(absl::Status fault, Clock::time_point when = {})
      : fault_(std::move(fault)), when_(when) {}

  bool is_done() override { return true; }
  absl::Status wait() override { return fault_; }
  absl::StatusOr<double> seconds_since(Fence& earlier) override {
    return std::chrono::duration<double>(when_ - static_cast<SignalledFence&>(earlier).when_)
        .count();
  }

 private:
  const absl::Status fault_;
  const Clock::time_point when_;
};

}  // namespace sarek::backends
