#include "jit/kernel/launch.h"

#include <algorithm>

#include "jit/kernel/transfer_kernels.h"

namespace sarek::jit {
namespace {

bool has_small_numbers(const Launch& launch) {
  constexpr int64_t kLimit = backends::LaunchFacts::kSmallNumber;
  for (size_t id = 0; id < launch.scalars.size(); ++id) {
    if (launch.kernel->ir.variables[id].type == ir::kI32 &&
        ir::magnitude(ir::to_integer(ir::kI32, launch.scalars[id])) > kLimit) {
      return false;
    }
  }
  const ir::Geometry& geometry = launch.geometry;
  return std::max({geometry.global_size(0), geometry.global_size(1), geometry.global_size(2)}) <=
         kLimit;
}

bool has_aligned_views(const Launch& launch) {
  for (size_t id = 0; id < launch.views.size(); ++id) {
    if ((launch.views[id].bytes.begin & (launch.kernel->uses[id].alignment - 1)) != 0) return false;
  }
  return true;
}

}  // namespace

Launch Launch::unowned() const {
  Launch copy{kernel, geometry, scalars, {}, nullptr, member_needs_lockstep};
  copy.views.reserve(views.size());
  for (const View& view : views) copy.views.push_back(view.unowned());
  return copy;
}

bool may_conflict(const Launch& a, const Launch& b) {
  for (size_t own = 0; own < a.views.size(); ++own) {
    const Kernel::ParameterUse use = a.kernel->uses[own];
    for (size_t other = 0; (use.reads || use.writes) && other < b.views.size(); ++other) {
      const Kernel::ParameterUse theirs = b.kernel->uses[other];
      if ((theirs.writes || (use.writes && theirs.reads)) && a.views[own].overlaps(b.views[other]))
        return true;
    }
  }
  return false;
}

std::vector<View> merged_views(Members launches) {
  std::vector<View> all;
  for (const Launch* launch : launches)
    std::ranges::copy_if(launch->views, std::back_inserter(all),
                         [](const View& view) { return view.storage != nullptr; });
  std::ranges::sort(
      all, {}, [](const View& view) { return std::pair(view.storage.get(), view.bytes.begin); });
  std::vector<View> merged;
  for (const View& view : all) {
    if (merged.empty() || merged.back().storage != view.storage ||
        merged.back().bytes.end < view.bytes.begin)
      merged.push_back(view);
    merged.back().bytes.end = std::max(merged.back().bytes.end, view.bytes.end);
  }
  return merged;
}

// Where views overlap, the bytes that are touched through them may not. A processor's launch is too
// short to pay for that question, and two views that start at one byte nearly always meet.
backends::ParameterSet find_apart_views(const Launch& launch) {
  const Kernel& kernel = *launch.kernel;
  if (!kernel.gains_from_restrict) return {};
  absl::InlinedVector<ByteRange, 8> ranges;
  const auto meet = [&](size_t a, size_t b) {
    if (!launch.views[a].overlaps(launch.views[b])) return false;
    if (!kernel.engine->info().is_gpu || launch.views[a].bytes.begin == launch.views[b].bytes.begin)
      return true;
    if (ranges.empty()) {
      ranges.resize(launch.views.size());
      kernel.ranges.find(launch, ranges);
    }
    return ranges[a].touched.overlaps(ranges[b].touched);
  };
  backends::ParameterSet apart = backends::ParameterSet::all();
  for (ir::VarId written = 0; written < launch.views.size(); ++written) {
    for (ir::VarId other = 0; kernel.uses[written].writes && other < launch.views.size(); ++other) {
      if (other == written || !kernel.uses[other].mentioned || !meet(written, other)) continue;
      apart.erase(written);
      apart.erase(other);
    }
  }
  return apart;
}

backends::Variant variant_of(const Launch& launch) {
  const Kernel& kernel = *launch.kernel;
  // Only the facts that the code can profit from, so that it gets no needless variants.
  backends::Variant variant = kernel.engine->device->target().variant_for(
      launch.geometry, {find_apart_views(launch), kernel.features.loop && has_small_numbers(launch),
                        kernel.features.wide_access && has_aligned_views(launch)});
  if (kernel.features.warp && kernel.engine->info().has_subgroups)
    variant.group_size = launch.geometry.threads;
  variant.in_lockstep = launch.member_needs_lockstep || kernel.lockstep.is_needed(launch);
  return variant;
}

absl::StatusOr<Runnable> make_runnable(const Launch& launch) {
  const std::optional<ir::Geometry> wide =
      launch.kernel->wide_form ? wide_geometry(launch) : std::nullopt;
  // The wide form finds its own way to an aligned address.
  const absl::StatusOr<const backends::Code*> code =
      wide ? launch.kernel->wide_form->code_for(
                 *wide, launch.kernel->engine->device->target().variant_for(
                            *wide, {backends::ParameterSet::all(), false, true}))
           : launch.kernel->code_for(launch.geometry, variant_of(launch));
  if (!code.ok()) return code.status();
  return Runnable{*code, wide.value_or(launch.geometry)};
}

}  // namespace sarek::jit
