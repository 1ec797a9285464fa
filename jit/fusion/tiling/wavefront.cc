#include "jit/fusion/tiling/wavefront.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "ir/affine/slabs.h"
#include "ir/fold.h"
#include "jit/fusion/tiling/line_buffers.h"

namespace sarek::jit {
namespace {

using ir::affine::Interval;

// Of a core's own cache. Thinner slabs only cost more calls.
constexpr uint64_t kSlabsInCache = 16;
constexpr uint64_t kMinSlabsForEachThread = 8;
constexpr uint64_t kMaxSlabs = 2048;
// The shared cache is taken to hold so many times a core's own, for each core.
constexpr double kSharedCacheFactor = 8;

int outermost_axis(const ir::Extents& groups) { return groups[2] > 1 ? 2 : groups[1] > 1 ? 1 : 0; }

uint64_t size_of(Interval bytes) { return bytes.empty() ? 0 : bytes.end - bytes.begin; }

// A line buffer's address moves on, and might pass that of another buffer.
bool looks_at_addresses(const ir::Kernel& kernel) {
  return ir::any_of<ir::ExprNode>(kernel.body, [](const ir::ExprNode& node) {
    const auto is_address = [](const ir::Expr& operand) {
      return operand->type.is_pointer() && !operand->is_constant();
    };
    return !node.type.is_pointer() && !node.operands.empty() &&
           std::ranges::all_of(node.operands, is_address);
  });
}

}  // namespace

void Wavefront::Turn::follow(const Turn& other) {
  time = std::max(time, other.time);
  if (other.phase >= phase)
    task = other.phase > phase || other.task == task ? other.task : kSeveral;
  phase = std::max(phase, other.phase);
}

// Each slab's touches are sorted, and those that overlap are one.
std::vector<std::vector<Wavefront::Touch>> Wavefront::cut_into_slabs(const Launch& launch,
                                                                     int axis) {
  std::vector<const ir::Access*> accesses;
  for (const ir::Access& access : launch.kernel->accesses) accesses.push_back(&access);
  const ir::affine::Launch values(launch.geometry, launch.scalars);
  const ir::affine::Footprints footprints(launch.kernel->ir, values, accesses, [&](ir::VarId id) {
    return ir::affine::Stretch{launch.views[id].bytes.begin, launch.views[id].bytes.end};
  });
  ir::affine::SlabFootprints slabs(footprints, axis);
  const auto touches_of = [&](Interval groups) {
    const std::vector<Interval>& bytes = slabs.bytes_of(groups);
    std::vector<Touch> all;
    for (size_t i = 0; i < bytes.size(); ++i) {
      const ir::Access& access = *footprints.all[i].access;
      if (!bytes[i].empty())
        all.push_back({launch.views[access.parameter].storage.get(), access.writes, bytes[i]});
    }
    std::ranges::sort(all, {}, [](const Touch& touch) {
      return std::tuple(touch.storage, touch.writes, touch.bytes.begin);
    });
    std::vector<Touch> merged;
    for (const Touch& touch : all) {
      if (!merged.empty() && merged.back().storage == touch.storage &&
          merged.back().writes == touch.writes && touch.bytes.begin <= merged.back().bytes.end) {
        merged.back().bytes = merged.back().bytes.hull(touch.bytes);
      } else {
        merged.push_back(touch);
      }
    }
    return merged;
  };

  const uint64_t extent = launch.geometry.groups[axis];
  if (slab_count_ == 0) {
    uint64_t bytes = 0;
    for (const Touch& touch : touches_of({0, static_cast<int64_t>(extent)}))
      bytes += size_of(touch.bytes);
    slab_count_ = std::max(std::min(bytes * kSlabsInCache / target_.own_cache_bytes, kMaxSlabs),
                           kMinSlabsForEachThread * target_.threads);
  }
  const uint64_t count = std::min(slab_count_, extent);
  std::vector<std::vector<Touch>> result;
  result.reserve(count);
  for (uint64_t slab = 0; slab < count; ++slab) {
    result.push_back(touches_of({static_cast<int64_t>(extent * slab / count),
                                 static_cast<int64_t>(extent * (slab + 1) / count)}));
  }
  return result;
}

// For a slab that makes up its launch from `begin` to `end`, as shares.
Wavefront::Turn Wavefront::turn_of(std::span<const Touch> touches, double begin, double end) {
  Turn needed;
  for (const auto& [storage, writes, bytes] : touches) {
    const History& history = histories_.try_emplace(storage, History{{0, {}}}).first->second;
    for (auto uses = std::prev(history.upper_bound(bytes.begin));
         uses != history.end() && uses->first < bytes.end; ++uses)
      needed.follow(writes ? uses->second.any : uses->second.write);
  }
  // The tasks of odd phases lie across the borders between those of even ones.
  const auto task_in = [&](int phase) {
    return static_cast<int>((begin + end) / 2 * target_.threads + (phase % 2) / 2.0) *
           (target_.threads > 1 ? 1 : 0);
  };
  const int phase =
      needed.phase + (needed.phase >= 0 && needed.task == task_in(needed.phase) ? 0 : 1);
  return {std::max(needed.time, end), phase, task_in(phase)};
}

void Wavefront::record(const Touch& touch, const Turn& turn) {
  History& history = histories_[touch.storage];
  const auto split_at = [&](int64_t byte) {
    const auto after = history.upper_bound(byte);
    return history.try_emplace(after, byte, std::prev(after)->second);
  };
  const auto end = split_at(touch.bytes.end);
  const auto first = split_at(touch.bytes.begin);
  for (auto uses = first; uses != end; ++uses) {
    if (uses->second.any.phase < 0) totals_.back().distinct += std::next(uses)->first - uses->first;
    uses->second.any.follow(turn);
    if (touch.writes) uses->second.write.follow(turn);
  }
}

bool Wavefront::add(const Launch& launch) {
  const ir::Extents& groups = launch.geometry.groups;
  const int axis = outermost_axis(groups);
  const uint64_t extent = groups[axis];
  // Its slabs could not keep the threads busy.
  if (extent < kMinSlabsForEachThread * target_.threads / 2) return false;
  const std::vector<std::vector<Touch>> touches = cut_into_slabs(launch, axis);
  const uint64_t count = touches.size();
  const auto share = [&](uint64_t slab) {
    return static_cast<double>(slab) / static_cast<double>(count);
  };
  const auto first_group = [&](uint64_t slab) {
    return extent * slab / count * static_cast<uint64_t>(ir::product(groups) / extent);
  };

  // The slabs of one launch do not depend on each other, so all look back before any is recorded.
  std::map<const Storage*, Interval> hulls;
  uint64_t slab_bytes = 0;
  double lag = 0;
  for (uint64_t slab = 0; slab < count; ++slab) {
    const Turn turn = turn_of(touches[slab], share(slab), share(slab + 1));
    lag = std::max(lag, turn.time - share(slab + 1));
    slabs_.push_back(
        {{static_cast<uint32_t>(totals_.size() - 1), first_group(slab), first_group(slab + 1)},
         turn,
         touches[slab]});
    for (const Touch& touch : touches[slab]) {
      hulls[touch.storage] = hulls[touch.storage].hull(touch.bytes);
      slab_bytes += size_of(touch.bytes);
    }
  }
  Totals totals = totals_.back();
  const auto own_cache = static_cast<double>(target_.own_cache_bytes);
  // The second keeps the wedges apart. The third is for a launch whose slabs all use the same large
  // data, which would drive the others' out.
  if (lag * static_cast<double>(totals.distinct) > kSharedCacheFactor * own_cache ||
      lag > 0.5 / std::max(target_.threads, 2) ||
      static_cast<double>(slab_bytes) / static_cast<double>(count) > kSharedCacheFactor * own_cache)
    return false;
  totals.slabs = slabs_.size();
  for (const auto& [storage, bytes] : hulls) totals.bytes += size_of(bytes);
  totals_.push_back(totals);
  for (uint64_t slab = 0; slab < count; ++slab) {
    for (const Touch& touch : touches[slab])
      record(touch, slabs_[slabs_.size() - count + slab].turn);
  }
  return true;
}

uint64_t Wavefront::saved_bytes(size_t count) const {
  constexpr uint64_t kLeastShare = 8;
  const auto [slabs, bytes, distinct] = totals_[count];
  const uint64_t saved = bytes - std::min(bytes, distinct);
  return saved * kLeastShare > bytes ? saved : 0;
}

Wavefront::Tasks Wavefront::tasks_of(size_t count) const {
  std::vector<const Slab*> slabs;
  slabs.reserve(totals_[count].slabs);
  for (const Slab& slab : std::span(slabs_).first(totals_[count].slabs)) slabs.push_back(&slab);
  std::ranges::sort(slabs, {}, [](const Slab* slab) {
    return std::tuple(slab->turn.phase, slab->turn.task, slab->turn.time, slab->tile.launch,
                      slab->tile.first);
  });
  Tasks tasks;
  Turn last;
  for (const Slab* slab : slabs) {
    if (slab->turn.phase != last.phase) tasks.emplace_back();
    if (slab->turn.phase != last.phase || slab->turn.task != last.task) tasks.back().emplace_back();
    tasks.back().back().push_back(slab);
    last = slab->turn;
  }
  return tasks;
}

backends::TileSchedule Wavefront::schedule(size_t count) const {
  backends::TileSchedule schedule;
  for (const auto& phase : tasks_of(count)) {
    schedule.phases.emplace_back();
    for (const auto& task : phase) {
      backends::TileSchedule::Task& tiles = schedule.phases.back().emplace_back();
      for (const Slab* slab : task) tiles.push_back(slab->tile);
    }
  }
  return schedule;
}

std::vector<backends::LineBuffer> Wavefront::line_buffers(Members launches) const {
  std::map<const Storage*, std::vector<backends::LineBuffer::Pointer>> pointers;
  std::map<const Storage*, TileTouches> written;
  if (std::ranges::any_of(
          launches, [](const Launch* launch) { return looks_at_addresses(launch->kernel->ir); }))
    return {};
  const Tasks tasks = tasks_of(launches.size());
  for (uint32_t index = 0; index < launches.size(); ++index) {
    const Launch& launch = *launches[index];
    for (ir::VarId id = 0; id < launch.views.size(); ++id) {
      const auto& [storage, bytes] = launch.views[id];
      if (!storage || !launch.kernel->uses[id].mentioned) continue;
      pointers[storage.get()].push_back(
          {index, id, static_cast<uint32_t>(launch.kernel->layout.offsets[id]), bytes.begin});
      if (!launch.kernel->uses[id].writes || written.contains(storage.get())) continue;
      for (const auto& phase : tasks) written[storage.get()].emplace_back(phase.size());
    }
  }
  for (size_t phase = 0; phase < tasks.size(); ++phase) {
    for (size_t task = 0; task < tasks[phase].size(); ++task) {
      for (uint32_t tile = 0; tile < tasks[phase][task].size(); ++tile) {
        for (const auto& [storage, writes, bytes] : tasks[phase][task][tile]->touches) {
          if (const auto own = written.find(storage); own != written.end())
            own->second[phase][task].push_back({tile, writes, bytes});
        }
      }
    }
  }
  std::vector<backends::LineBuffer> buffers;
  for (const auto& [storage, touches] : written) {
    if (std::optional<backends::LineBuffer> buffer = plan_line_buffer(touches, target_.threads)) {
      buffer->pointers = pointers[storage];
      buffers.push_back(*std::move(buffer));
    }
  }
  return buffers;
}

}  // namespace sarek::jit
