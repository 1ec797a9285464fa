// Times work on a stream, for trials and profiles, without ever waiting for it.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <utility>
#include <vector>

#include "runtime/execute/epoch_stream.h"

namespace sarek::detail {

// Not thread-safe.
class Stopwatch {
 public:
  explicit Stopwatch(EpochStream& stream) : stream_(stream) {}

  // `report` gets the seconds, here or in a later collect(), unless `work` gives false or the
  // device cannot tell.
  void time(absl::FunctionRef<bool()> work, std::function<void(double)> report) {
    // Somebody may be capturing the stream.
    const bool has_fences = !stream_.is_synchronous() && stream_.raw().check_open().ok();
    EpochStream::Fence start = has_fences ? stream_.end_epoch(true) : nullptr;
    const Clock::time_point before = Clock::now();
    if (!work()) return;
    const double host_seconds = std::chrono::duration<double>(Clock::now() - before).count();
    if (stream_.is_synchronous()) return report(host_seconds);
    if (has_fences)
      laps_.push_back({std::move(report), host_seconds, std::move(start), stream_.end_epoch(true)});
  }

  // Hands in the laps that the stream has seen end.
  void collect() {
    if (laps_.empty()) return;
    std::erase_if(laps_, [&](const Lap& lap) {
      if (stream_.is_in_flight(*lap.end)) return false;
      if (!lap.start->wait().ok() || !lap.end->wait().ok()) return true;
      // A device that lags behind does not see what launches cost the host.
      if (const absl::StatusOr<double> seconds = lap.end->seconds_since(*lap.start); seconds.ok())
        lap.report(std::max(*seconds, lap.host_seconds));
      return true;
    });
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Lap {
    std::function<void(double)> report;
    double host_seconds;
    EpochStream::Fence start;
    EpochStream::Fence end;
  };

  EpochStream& stream_;
  std::vector<Lap> laps_;
};

}  // namespace sarek::detail
