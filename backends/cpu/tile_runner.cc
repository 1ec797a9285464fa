#include "backends/cpu/tile_runner.h"

#include <cstring>

#include "absl/container/inlined_vector.h"

namespace sarek::backends::cpu {
namespace {

// One temporary's way through a task.
class LineCursor {
 public:
  LineCursor(const UsedLineBuffer& used, std::span<const LineBuffer::Step> steps, std::byte* lines,
             std::byte* seams)
      : used_(used), steps_(steps), lines_(lines), seams_(seams) {}

  void enter(size_t tile, uint32_t launch, std::span<std::byte> parameters) {
    // Even a tile that does not touch the temporary may test its pointer.
    const int64_t origin = is_at(tile) ? steps_.front().origin : 0;
    for (const LineBuffer::Pointer& pointer : used_.buffer->pointers) {
      if (pointer.launch != launch) continue;
      const uint64_t address = reinterpret_cast<uintptr_t>(lines_) + pointer.begin - origin;
      std::memcpy(&parameters[pointer.offset], &address, sizeof address);
    }
    if (!is_at(tile)) return;
    const LineBuffer::Step& step = steps_.front();
    std::memmove(lines_ + step.move.to, lines_ + step.move.from, step.move.bytes);
    if (used_.needs_zeros) std::memset(lines_ + step.clear.to, 0, step.clear.bytes);
    for (const auto& [to, from, bytes] : step.fetches)
      std::memcpy(lines_ + to, seams_ + from, bytes);
  }

  void leave(size_t tile) {
    if (!is_at(tile)) return;
    for (const auto& [to, from, bytes] : steps_.front().publishes)
      std::memcpy(seams_ + to, lines_ + from, bytes);
    steps_ = steps_.subspan(1);
  }

 private:
  bool is_at(size_t tile) const { return !steps_.empty() && steps_.front().tile == tile; }

  UsedLineBuffer used_;
  std::span<const LineBuffer::Step> steps_;
  std::byte* lines_;
  std::byte* seams_;
};

}  // namespace

TileRunner::TileRunner(std::span<const Dispatch> launches, const TileSchedule& schedule,
                       std::span<const UsedLineBuffer> temporaries)
    : launches_(launches), schedule_(schedule), temporaries_(temporaries) {
  for (const UsedLineBuffer& used : temporaries) {
    line_bytes_ += used.buffer->line_bytes;
    seam_bytes_ += used.buffer->seam_bytes;
  }
}

void TileRunner::run_task(size_t phase, size_t task, std::byte* lines, std::byte* seams,
                          RunTile run) const {
  absl::InlinedVector<LineCursor, 16> cursors;
  for (const UsedLineBuffer& used : temporaries_) {
    cursors.emplace_back(used, used.buffer->steps[phase][task], lines, seams);
    lines += used.buffer->line_bytes;
    seams += used.buffer->seam_bytes;
  }
  absl::InlinedVector<std::byte, 4096> parameters;
  const TileSchedule::Task& tiles = schedule_.phases[phase][task];
  for (size_t i = 0; i < tiles.size(); ++i) {
    Dispatch launch = launches_[tiles[i].launch];
    parameters.assign(launch.parameters.begin(), launch.parameters.end());
    launch.parameters = parameters;
    for (LineCursor& cursor : cursors) cursor.enter(i, tiles[i].launch, parameters);
    run(launch, tiles[i]);
    for (LineCursor& cursor : cursors) cursor.leave(i);
  }
}

}  // namespace sarek::backends::cpu
