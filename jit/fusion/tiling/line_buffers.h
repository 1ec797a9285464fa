// Storage folding: a buffer that only one band uses needs just the lines between its producer and
// its last consumer. Whether nothing else uses it is for the caller to know.
#pragma once

#include <optional>
#include <vector>

#include "backends/tile_schedule.h"
#include "ir/affine/interval.h"

namespace sarek::jit {

struct TileTouch {
  uint32_t tile;  // In its task.
  bool writes;
  ir::affine::Interval bytes;  // All that it may touch.
};
// Of one buffer: by phase and task, in the order of the tiles.
using TileTouches = std::vector<std::vector<std::vector<TileTouch>>>;

// It has no pointers yet. Nothing if so many threads would need over half of the buffer's bytes.
std::optional<backends::LineBuffer> plan_line_buffer(const TileTouches& touches, int threads);

}  // namespace sarek::jit
