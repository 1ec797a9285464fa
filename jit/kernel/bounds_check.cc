#include "jit/kernel/bounds_check.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "ir/affine/footprints.h"
#include "jit/kernel/launch.h"

namespace sarek::jit {
namespace {

absl::Status describe_overrun(const Launch& launch, const ir::affine::Footprint& footprint) {
  const ir::Access& access = *footprint.access;
  const ir::Kernel& kernel = launch.kernel->ir;
  const View& view = launch.views[access.parameter];
  const auto [low, high] = footprint.box.image(*footprint.site.offset, 1).range;
  const ir::Wide byte =
      (low < footprint.view.begin ? low : high).specialise() - footprint.view.begin.specialise();
  return absl::InvalidArgumentError(absl::StrCat(
      kernel.place(access.stmt->location), ": out of bounds: it would ",
      access.writes ? "write" : "read", " element ",
      static_cast<int64_t>(ir::affine::floor_divide(byte, footprint.size())), " of '",
      kernel.variables[access.parameter].name, "', which ",
      view.storage ? absl::StrCat("holds ", (view.bytes.end - view.bytes.begin) / footprint.size(),
                                  " ", ir::name_of(access.type), " elements")
                   : "is null"));
}

absl::StatusOr<ir::affine::Guard> prove_clear(const Launch& launch) {
  using Kind = ir::affine::Input::Kind;
  std::vector<const ir::Access*> accesses;
  for (const ir::Access& access : launch.kernel->accesses) {
    if (access.is_direct) accesses.push_back(&access);
  }
  ir::affine::Tracker tracker;
  const ir::affine::Launch tracked(launch.geometry, launch.scalars, &tracker);
  const ir::affine::Footprints footprints(launch.kernel->ir, tracked, accesses, [&](ir::VarId id) {
    const View& view = launch.views[id];
    return ir::affine::Stretch{tracker.read({Kind::kViewBegin, 0, id}, view.bytes.begin, &view),
                               tracker.read({Kind::kViewEnd, 0, id}, view.bytes.end, &view)};
  });
  for (const ir::affine::Footprint& footprint : footprints.all) {
    if (footprint.certainly_leaves_its_view()) return describe_overrun(launch, footprint);
  }
  return tracker.guard();
}

}  // namespace

absl::Status BoundsCheck::check(const Launch& launch) const {
  uint64_t hash = 1;
  const auto mix = [&](uint64_t word) { hash = std::rotl((hash ^ word) * 0x9e3779b97f4a7c15, 29); };
  for (const int axis : {0, 1, 2})
    mix(uint64_t{launch.geometry.groups[axis]} << 32 | launch.geometry.threads[axis]);
  for (size_t id = 0; id < launch.views.size(); ++id) {
    if (!launch.kernel->ir.variables[id].type.is_float())
      mix(launch.scalars[id] + (launch.views[id].bytes.end - launch.views[id].bytes.begin));
  }
  std::atomic<uint64_t>& known = passed_[hash % passed_.size()];
  if (known.load(std::memory_order_relaxed) == hash) return absl::OkStatus();
  absl::Status status = check_afresh(launch);
  if (status.ok()) known.store(hash, std::memory_order_relaxed);
  return status;
}

absl::Status BoundsCheck::check_afresh(const Launch& launch) const {
  const auto& [groups, threads, shared_bytes, dimensions] = launch.geometry;
  const std::array<bool, 3> has_several_groups = {groups[0] > 1, groups[1] > 1, groups[2] > 1};
  const Launch* const only = &launch;
  {
    const std::scoped_lock lock(mutex_);
    credit_ = std::min(credit_ + 1, kMaxCredit);
    for (auto known = guards_.begin(); known != guards_.end(); ++known) {
      if (known->threads != threads || known->has_several_groups != has_several_groups ||
          !ir::affine::check(known->guard, InputsOf{{&only, 1}}))
        continue;
      std::rotate(guards_.begin(), known, known + 1);
      return absl::OkStatus();
    }
    if (credit_ < kCostOfProof) return absl::OkStatus();
    credit_ -= kCostOfProof;
  }
  absl::StatusOr<ir::affine::Guard> guard = prove_clear(launch);
  if (!guard.ok()) return guard.status();
  const std::scoped_lock lock(mutex_);
  if (guards_.size() == kMaxGuards) guards_.pop_back();
  guards_.insert(guards_.begin(), {threads, has_several_groups, *std::move(guard)});
  return absl::OkStatus();
}

}  // namespace sarek::jit
