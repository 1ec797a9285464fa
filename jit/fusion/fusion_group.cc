#include "jit/fusion/fusion_group.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "jit/fusion/fuser.h"

namespace sarek::jit {
namespace {

using Kind = GroupBuilder::Outcome::Kind;

std::string why_alone(const Kernel& kernel) {
  if (!kernel.ir.why_native.empty())
    return absl::StrCat(kernel.ir.name, " is opaque: ", kernel.ir.why_native);
  if (kernel.ir.native) return absl::StrCat(kernel.ir.name, " is passed through untouched");
  if (const std::optional<ir::Location> where = kernel.features.unknown_pointer)
    return absl::StrCat(kernel.ir.name,
                        " follows a pointer from memory, which may alias anything (",
                        kernel.ir.place(*where), ")");
  if (const std::optional<ir::Location> where = kernel.features.grid_barrier)
    return absl::StrCat(kernel.ir.name, " synchronises its grid (", kernel.ir.place(*where), ")");
  return absl::StrCat(
      kernel.ir.name,
      " lets its groups talk, through a fence, a volatile access or a loop on an atomic (",
      kernel.ir.place(*kernel.features.talk_between_groups), ")");
}

}  // namespace

GroupBuilder::Outcome GroupBuilder::look_up(const Launch& next) {
  const Kernel& previous = *group.members.back()->kernel;
  for (const Kernel* kernel : {&previous, next.kernel.get()}) {
    if (!stands_alone(*kernel)) continue;
    const bool follows_pointer = !kernel->ir.native && kernel->features.unknown_pointer;
    return {Kind::kClosed, nullptr, why_alone(*kernel), false,
            follows_pointer ? "Pass that pointer as an argument" : ""};
  }
  if (group.members.size() == FusionGroup::kMaxMembers)
    return {Kind::kClosed, nullptr, "the fused kernel would have too many members"};
  for_next_ = fuser_.permission(previous, *next.kernel);
  if (!for_next_.may_lie_side_by_side) return {Kind::kRefused, nullptr, for_next_.reason};
  if (!sharing_.allowed) for_next_ = sharing_;

  group.members.push_back(&next);
  auto [verdict, knows_shape, has_only_refusals] =
      fuser_.verdicts.find({group.verdicts, group.members, for_next_.allowed});
  group.members.pop_back();
  if (!verdict)
    return {knows_shape ? Kind::kNewValues : Kind::kNewShape, nullptr, {}, has_only_refusals};
  return settle(next, std::move(verdict));
}

std::optional<GroupBuilder::Outcome> GroupBuilder::load(const Launch& next) {
  group.members.push_back(&next);
  VerdictPtr verdict = fuser_.verdicts.load({group.verdicts, group.members, for_next_.allowed});
  group.members.pop_back();
  if (!verdict) return std::nullopt;
  return settle(next, std::move(verdict));
}

GroupBuilder::Outcome GroupBuilder::prove(const Launch& next) {
  if (fuser_.restore_clusters(group)) return {Kind::kRestart};
  group.members.push_back(&next);
  VerdictPtr verdict = fuser_.prove(rules_, {group.verdicts, group.members, for_next_.allowed});
  group.members.pop_back();
  return settle(next, std::move(verdict));
}

GroupBuilder::Outcome GroupBuilder::settle(const Launch& next, VerdictPtr verdict) {
  if (!verdict->joins) {
    std::string reason = verdict->reason.empty() ? for_next_.reason : "";
    return {Kind::kRefused, std::move(verdict), std::move(reason)};
  }
  group.members.push_back(&next);
  group.verdicts.push_back(verdict);
  if (!for_next_.allowed) sharing_ = for_next_;
  return {Kind::kJoined, std::move(verdict)};
}

GroupSnapshot::GroupSnapshot(const FusionGroup& original) : verdicts_(original.verdicts) {
  for (const Launch* member : original.members) copies_.push_back(member->unowned());
}

FusionGroup GroupSnapshot::group() const {
  FusionGroup result{{}, verdicts_};
  for (const Launch& copy : copies_) result.members.push_back(&copy);
  return result;
}

}  // namespace sarek::jit
