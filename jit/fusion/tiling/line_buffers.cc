#include "jit/fusion/tiling/line_buffers.h"

#include <algorithm>
#include <span>

namespace sarek::jit {
namespace {

using backends::LineBuffer;
using ir::affine::Interval;
using TaskTouches = std::span<const TileTouch>;

int64_t align_down(int64_t byte) { return byte & -LineBuffer::kAlignment; }
uint64_t align_up(int64_t byte) { return align_down(byte + LineBuffer::kAlignment - 1); }

Interval hull_of(TaskTouches task, bool only_writes) {
  Interval hull;
  for (const TileTouch& touch : task) {
    if (touch.writes || !only_writes) hull = hull.hull(touch.bytes);
  }
  return hull;
}

// The slabs of one launch never depend on each other, but their ranges may interleave. Copying
// such a range would undo another thread's stores.
bool have_interleaved_stores(const std::vector<std::vector<TileTouch>>& phase) {
  std::vector<Interval> touched;
  touched.reserve(phase.size());
  for (const TaskTouches task : phase) touched.push_back(hull_of(task, false));
  for (size_t task = 0; task < phase.size(); ++task) {
    const Interval written = hull_of(phase[task], true);
    for (size_t other = 0; other < phase.size(); ++other) {
      if (other != task && written.overlaps(touched[other])) return true;
    }
  }
  return false;
}

// Sorted, and apart from each other.
std::vector<Interval> find_seams(std::vector<Interval> hulls) {
  std::ranges::sort(hulls, {}, &Interval::begin);
  std::vector<Interval> seams;
  int64_t reached = 0;
  for (const Interval hull : hulls) {
    if (const Interval shared{hull.begin, std::min(hull.end, reached)}; !shared.empty()) {
      if (seams.empty() || seams.back().end < shared.begin) seams.push_back(shared);
      seams.back() = seams.back().hull(shared);
    }
    reached = std::max(reached, hull.end);
  }
  return seams;
}

// For each tile, from the first byte that it or a later one needs, to the last that it or an
// earlier one has touched. Both ends rise.
std::vector<std::pair<uint32_t, Interval>> find_live_lines(TaskTouches task) {
  std::vector<std::pair<uint32_t, Interval>> live;
  for (const TileTouch& touch : task) {
    if (live.empty() || live.back().first != touch.tile)
      live.emplace_back(touch.tile,
                        Interval{touch.bytes.begin, live.empty() ? 0 : live.back().second.end});
    Interval& own = live.back().second;
    own = {std::min(own.begin, align_down(touch.bytes.begin)), std::max(own.end, touch.bytes.end)};
  }
  for (size_t i = live.size(); i > 1; --i)
    live[i - 2].second.begin = std::min(live[i - 2].second.begin, live[i - 1].second.begin);
  return live;
}

void pass_through_seams(const TileTouch& touch, std::span<const Interval> seams,
                        LineBuffer::Step& step) {
  uint64_t start = 0;
  for (const Interval seam : seams) {
    if (const Interval part = touch.bytes.intersect(seam); !part.empty()) {
      const uint64_t in_lines = part.begin - step.origin;
      const uint64_t in_seams = start + part.begin - seam.begin;
      const uint64_t bytes = part.end - part.begin;
      // A store may skip bytes of its range, so that is fetched too.
      step.fetches.push_back({in_lines, in_seams, bytes});
      if (touch.writes) step.publishes.push_back({in_seams, in_lines, bytes});
    }
    start += seam.end - seam.begin;
  }
}

std::vector<LineBuffer::Step> plan_steps(TaskTouches task, std::span<const Interval> seams,
                                         int64_t capacity) {
  std::vector<LineBuffer::Step> steps;
  int64_t reached = 0;
  for (const auto& [tile, live] : find_live_lines(task)) {
    const int64_t before = steps.empty() ? live.begin : steps.back().origin;
    const int64_t origin = live.end - before > capacity ? live.begin : before;
    reached = std::max(reached, live.begin);
    const auto size = [](int64_t bytes) { return static_cast<uint64_t>(bytes); };
    const bool moves = origin != before && reached > origin;
    steps.push_back({tile,
                     origin,
                     moves ? LineBuffer::Copy{0, size(origin - before), size(reached - origin)}
                           : LineBuffer::Copy{},
                     {size(reached - origin), 0, size(live.end - reached)},
                     {},
                     {}});
    reached = live.end;
    for (; !task.empty() && task.front().tile == tile; task = task.subspan(1))
      pass_through_seams(task.front(), seams, steps.back());
  }
  return steps;
}

}  // namespace

std::optional<LineBuffer> plan_line_buffer(const TileTouches& touches, int threads) {
  if (std::ranges::any_of(touches, have_interleaved_stores)) return std::nullopt;
  std::vector<Interval> hulls;
  Interval whole;
  int64_t most_live = 0;
  for (const auto& phase : touches) {
    for (const TaskTouches task : phase) {
      hulls.push_back(hull_of(task, false));
      whole = whole.hull(hulls.back());
      for (const auto& [tile, live] : find_live_lines(task))
        most_live = std::max(most_live, live.end - live.begin);
    }
  }
  const std::vector<Interval> seams = find_seams(std::move(hulls));
  int64_t seam_bytes = 0;
  for (const Interval seam : seams) seam_bytes += seam.end - seam.begin;

  LineBuffer buffer;
  buffer.line_bytes = align_up(2 * most_live);  // Then no byte moves twice.
  buffer.seam_bytes = align_up(seam_bytes);
  if (buffer.line_bytes * threads + buffer.seam_bytes >
      static_cast<uint64_t>(whole.end - whole.begin) / 2)
    return std::nullopt;
  for (const auto& phase : touches) {
    buffer.steps.emplace_back();
    for (const TaskTouches task : phase)
      buffer.steps.back().push_back(
          plan_steps(task, seams, static_cast<int64_t>(buffer.line_bytes)));
  }
  return buffer;
}

}  // namespace sarek::jit
