#include "jit/kernel/byte_ranges.h"

#include <algorithm>

#include "ir/affine/footprints.h"
#include "jit/kernel/launch.h"

namespace sarek::jit {

std::pair<ByteRanges::Reaches, ir::affine::Guard> ByteRanges::prove(const Launch& launch) {
  std::vector<const ir::Access*> accesses;
  for (const ir::Access& access : launch.kernel->accesses) accesses.push_back(&access);
  ir::affine::Tracker tracker;
  const ir::affine::Launch tracked(launch.geometry, launch.scalars, &tracker);
  const ir::affine::Footprints footprints(launch.kernel->ir, tracked, accesses, [](ir::VarId) {
    return ir::affine::Stretch{0, ir::affine::kMaxOffset};
  });
  Reaches reaches;
  for (const ir::affine::Footprint& footprint : footprints.all) {
    const ir::Access& access = *footprint.access;
    if (!footprint.site.offset) {
      reaches.push_back({access.parameter, false, false});
      continue;
    }
    const ir::affine::Image image = footprint.box.image(*footprint.site.offset, footprint.size());
    const bool stores_all = access.writes && access.is_plain() && !footprint.site.in_loop &&
                            footprint.is_exact() && !footprint.box.empty() && image.is_gapless;
    reaches.push_back({access.parameter, true, stores_all, image.range.low.formula(),
                       (image.range.high + footprint.size()).formula()});
  }
  return {std::move(reaches), tracker.guard()};
}

void ByteRanges::find(const Launch& launch, std::span<ByteRange> ranges) const {
  const Launch* const only = &launch;
  const InputsOf inputs{{&only, 1}};
  const auto evaluate = [&](const Reaches& reaches) {
    std::ranges::fill(ranges, ByteRange{});
    for (const Reach& reach : reaches) {
      const auto value_of = [&](const ir::affine::Formula& formula) {
        constexpr ir::Wide kLimit = ir::affine::kMaxOffset;
        return static_cast<int64_t>(std::clamp(formula.evaluate(inputs), -kLimit, kLimit));
      };
      const ir::affine::Interval view = launch.views[reach.parameter].bytes;
      const ir::affine::Interval own{value_of(reach.begin), value_of(reach.end)};
      const auto bytes = reach.is_known ? own.shifted(view.begin).intersect(view) : view;
      ByteRange& range = ranges[reach.parameter];
      range.touched = range.touched.hull(bytes);
      range.may_go_backwards |= !reach.is_known || own.begin < 0;
      if (reach.stores_all && bytes.contains(range.overwritten)) range.overwritten = bytes;
    }
  };
  using Lookup = decltype(reaches_)::Lookup;
  const Lookup lookup = launch.kernel->may_reach_anywhere()
                            ? Lookup::kNoCredit
                            : reaches_.find(launch.geometry, inputs, evaluate);
  if (lookup == Lookup::kNeedsProof) {
    auto [reaches, guard] = prove(launch);
    evaluate(reaches);
    reaches_.insert(launch.geometry, std::move(guard), std::move(reaches));
  }
  for (size_t id = 0; lookup == Lookup::kNoCredit && id < ranges.size(); ++id)
    ranges[id] = {launch.views[id].bytes, {}, true};
}

}  // namespace sarek::jit
