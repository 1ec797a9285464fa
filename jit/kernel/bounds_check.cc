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
      view.storage
          ? absl::StrCat("holds ", (view.bytes.end - view.bytes.begin) / footprint.size(), " ",
                         kernel.parameters[access.parameter].element_name(access.type), " elements")
          : "is null"));
}

absl::StatusOr<ir::affine::Guard> prove_clear(const Launch& launch, int64_t read_slack) {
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
  // A program may let a read of memory pass, so that must not hide anything worse.
  const ir::affine::Footprint* first_read = nullptr;
  for (const ir::affine::Footprint& footprint : footprints.all) {
    if (!footprint.certainly_leaves_its_view()) continue;
    if (footprint.access->writes || !launch.views[footprint.access->parameter].storage)
      return describe_overrun(launch, footprint);
    const auto [low, high] = footprint.box.image(*footprint.site.offset, 1).range;
    if (first_read == nullptr && (read_slack == 0 || low + read_slack < footprint.view.begin ||
                                  high > footprint.view.end + read_slack))
      first_read = &footprint;
  }
  if (first_read != nullptr) return describe_overrun(launch, *first_read);
  return tracker.guard();
}

uint64_t hash_of_values(const Launch& launch) {
  uint64_t hash = 1;
  const auto mix = [&](uint64_t word) { hash = std::rotl((hash ^ word) * 0x9e3779b97f4a7c15, 29); };
#pragma GCC unroll 3
  for (int axis = 0; axis < 3; ++axis)
    mix(uint64_t{launch.geometry.groups[axis]} << 32 | launch.geometry.threads[axis]);
  const ir::Variable* variable = launch.kernel->ir.variables.data();
  const ir::Bits* scalar = launch.scalars.data();
  for (const View& view : launch.views) {
    if (!variable++->type.is_float()) mix(*scalar + (view.bytes.end - view.bytes.begin));
    ++scalar;
  }
  return hash;
}

}  // namespace

void BoundsCheck::let_pass(const Launch& launch) const {
  const uint64_t hash = hash_of_values(launch);
  passed_[hash % passed_.size()].store(hash, std::memory_order_relaxed);
}

absl::Status BoundsCheck::check(const Launch& launch, int64_t read_slack) const {
  const uint64_t hash = hash_of_values(launch);
  std::atomic<uint64_t>& known = passed_[hash % passed_.size()];
  if (known.load(std::memory_order_relaxed) == hash) return absl::OkStatus();
  absl::Status status = check_afresh(launch, read_slack);
  if (status.ok()) known.store(hash, std::memory_order_relaxed);
  return status;
}

absl::Status BoundsCheck::check_afresh(const Launch& launch, int64_t read_slack) const {
  const Launch* const only = &launch;
  if (in_bounds_.find(launch.geometry, InputsOf{{&only, 1}}, [](std::monostate) {}) !=
      decltype(in_bounds_)::Lookup::kNeedsProof)
    return absl::OkStatus();
  absl::StatusOr<ir::affine::Guard> guard = prove_clear(launch, read_slack);
  if (!guard.ok()) return guard.status();
  in_bounds_.insert(launch.geometry, *std::move(guard), {});
  return absl::OkStatus();
}

}  // namespace sarek::jit
