// Runs the tasks of a tile schedule, with line buffers in place of its temporaries.
#pragma once

#include <span>

#include "absl/functional/function_ref.h"
#include "backends/backend.h"

namespace sarek::backends::cpu {

// What it is given must outlive it. Thread-safe.
class TileRunner {
 public:
  using RunTile = absl::FunctionRef<void(const Dispatch&, const TileSchedule::Tile&)>;

  TileRunner(std::span<const Dispatch> launches, const TileSchedule& schedule,
             std::span<const UsedLineBuffer> temporaries);

  // Of all the temporaries together.
  uint64_t line_bytes() const { return line_bytes_; }
  uint64_t seam_bytes() const { return seam_bytes_; }

  // `lines` is this thread's own, and may hold anything.
  void run_task(size_t phase, size_t task, std::byte* lines, std::byte* seams, RunTile run) const;

 private:
  const std::span<const Dispatch> launches_;
  const TileSchedule& schedule_;
  const std::span<const UsedLineBuffer> temporaries_;
  uint64_t line_bytes_ = 0;
  uint64_t seam_bytes_ = 0;
};

}  // namespace sarek::backends::cpu
