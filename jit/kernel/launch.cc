#include "jit/kernel/launch.h"

#include <algorithm>

namespace sarek::jit {
namespace {

bool views_are_apart(const Launch& launch) {
  const Kernel& kernel = *launch.kernel;
  for (size_t written = 0; written < launch.views.size(); ++written) {
    for (size_t other = 0; kernel.uses[written].writes && other < launch.views.size(); ++other) {
      if (other != written && launch.views[written].overlaps(launch.views[other])) return false;
    }
  }
  return true;
}

bool gains_from_restrict(const Kernel& kernel) {
  if (!kernel.engine->info().infers_restrict) return kernel.has_restrict;
  // The gain is in sums that stay in registers, and in stores that join each other.
  return kernel.features.loop || std::ranges::count_if(kernel.accesses, &ir::Access::writes) > 1;
}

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

backends::Variant variant_of(const Launch& launch) {
  const Kernel& kernel = *launch.kernel;
  // Only the facts that the code can profit from, so that it gets no needless variants.
  backends::Variant variant = kernel.engine->device->target().variant_for(
      launch.geometry, {gains_from_restrict(kernel) && views_are_apart(launch),
                        kernel.features.loop && has_small_numbers(launch),
                        kernel.features.wide_access && has_aligned_views(launch)});
  variant.in_lockstep = launch.member_needs_lockstep || kernel.lockstep.is_needed(launch);
  return variant;
}

}  // namespace sarek::jit
