// Times work on a stream for the trials of fusions, without ever waiting for it.
#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>
#include <vector>

#include "jit/fusion/trial.h"
#include "runtime/execute/epoch_stream.h"

namespace sarek::detail {

// Not thread-safe.
class Stopwatch {
 public:
  Stopwatch(EpochStream& stream, jit::Trials& trials) : stream_(stream), trials_(trials) {}

  void time(std::shared_ptr<jit::Trial> trial, bool is_fused, absl::FunctionRef<void()> work) {
    // Somebody may be capturing the stream.
    const bool has_fences = !stream_.is_synchronous() && stream_.raw().check_open().ok();
    EpochStream::Fence start = has_fences ? stream_.end_epoch(true) : nullptr;
    const Clock::time_point before = Clock::now();
    work();
    const double host_seconds = std::chrono::duration<double>(Clock::now() - before).count();
    if (stream_.is_synchronous()) trials_.record(*trial, is_fused, host_seconds);
    if (has_fences)
      laps_.push_back(
          {std::move(trial), is_fused, host_seconds, std::move(start), stream_.end_epoch(true)});
  }

  // Hands in the laps that the stream has seen end.
  void collect() {
    if (laps_.empty()) return;
    std::erase_if(laps_, [&](const Lap& lap) {
      if (stream_.is_in_flight(*lap.end)) return false;
      if (!lap.start->wait().ok() || !lap.end->wait().ok()) return true;
      // A device that lags behind does not see what launches cost the host.
      if (const absl::StatusOr<double> seconds = lap.end->seconds_since(*lap.start); seconds.ok())
        trials_.record(*lap.trial, lap.is_fused, std::max(*seconds, lap.host_seconds));
      return true;
    });
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Lap {
    std::shared_ptr<jit::Trial> trial;
    bool is_fused;
    double host_seconds;
    EpochStream::Fence start;
    EpochStream::Fence end;
  };

  EpochStream& stream_;
  jit::Trials& trials_;
  std::vector<Lap> laps_;
};

}  // namespace sarek::detail
