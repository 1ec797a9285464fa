// Times work on a stream for the trials of fusions, without ever waiting for it.
#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>
#include <vector>

#include "jit/fusion/trial.h"
#include "runtime/execute/executor.h"

namespace sarek::detail {

// Not thread-safe.
class Stopwatch {
 public:
  explicit Stopwatch(Executor& executor) : executor_(executor) {}

  // `work` returns whether it ran fused.
  void time(std::shared_ptr<jit::Trial> trial, absl::FunctionRef<bool()> work) {
    // Somebody may be capturing the stream.
    Executor::Fence start =
        executor_.stream().check_open().ok() ? executor_.end_batch(true) : nullptr;
    const Clock::time_point before = Clock::now();
    const bool is_fused = work();
    const double host_seconds = std::chrono::duration<double>(Clock::now() - before).count();
    if (start)
      laps_.push_back(
          {std::move(trial), is_fused, host_seconds, std::move(start), executor_.end_batch(true)});
  }

  // Hands in the laps that the executor has seen end.
  void collect() {
    if (laps_.empty()) return;
    std::erase_if(laps_, [&](const Lap& lap) {
      if (executor_.is_in_flight(*lap.end)) return false;
      if (!lap.start->wait().ok() || !lap.end->wait().ok()) return true;
      // A device that lags behind does not see what launches cost the host.
      if (const absl::StatusOr<double> seconds = lap.end->seconds_since(*lap.start); seconds.ok())
        lap.trial->record(lap.is_fused, std::max(*seconds, lap.host_seconds));
      return true;
    });
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Lap {
    std::shared_ptr<jit::Trial> trial;
    bool is_fused;
    double host_seconds;
    Executor::Fence start;
    Executor::Fence end;
  };

  Executor& executor_;
  std::vector<Lap> laps_;
};

}  // namespace sarek::detail
