#include "jit/fusion/grouper.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"
#include "policy/trace.h"

namespace sarek::jit {
namespace {

policy::KernelRef reference_to(const Launch& launch) {
  return {launch.kernel->id, launch.kernel->ir.name};
}

// Such a kernel may depend on more than its views say, so nothing joins it or moves past it.
bool stands_alone(const Launch& launch) {
  return launch.kernel->may_reach_anywhere() || launch.kernel->features.talk_between_groups;
}

std::string why_alone(const Kernel& kernel) {
  if (!kernel.ir.why_native.empty())
    return absl::StrCat(kernel.ir.name, " is opaque: ", kernel.ir.why_native);
  if (kernel.ir.native) return absl::StrCat(kernel.ir.name, " is passed through untouched");
  if (const std::optional<ir::Location> where = kernel.features.unknown_pointer)
    return absl::StrCat(kernel.ir.name,
                        " follows a pointer from memory, which may alias anything (",
                        kernel.ir.place(*where), ")");
  return absl::StrCat(
      kernel.ir.name,
      " lets its groups talk, through a fence, a volatile access or a loop on an atomic (",
      kernel.ir.place(*kernel.features.talk_between_groups), ")");
}

// Moving a launch pays only if it works on the members' data.
bool may_move_up(const Launch& launch, const Group& group) {
  const auto conflicts = [&](const Launch* other) { return may_conflict(*other, launch); };
  return std::ranges::none_of(group.outsiders, conflicts, &Group::Outsider::launch) &&
         std::ranges::any_of(group.members, conflicts);
}

}  // namespace

bool Group::holds(bool have_views_changed) const {
  for (size_t i = 0; i < verdicts.size(); ++i) {
    if (!verdicts[i]->holds(Members(members).first(i + 2), have_views_changed)) return false;
  }
  for (const Outsider& outsider : outsiders) {
    const auto conflicts = [&](const Launch* member) {
      return may_conflict(*outsider.launch, *member);
    };
    const auto* const later = members.begin() + outsider.members_before;
    if (have_views_changed && std::any_of(later, members.end(), conflicts)) return false;
    if (!outsider.refusal) continue;
    std::array<const Launch*, kMaxMembers + 1> candidates;
    *std::copy(members.begin(), later, candidates.begin()) = outsider.launch;
    if (!outsider.refusal->holds(Members(candidates).first(outsider.members_before + 1),
                                 have_views_changed))
      return false;
  }
  return true;
}

Group Grouper::next_group(Members launches, bool explains, Worker* worker) {
  Group group{{launches.front()}};
  std::optional<RuleSelection> joiner;
  policy::Permission sharing;  // A group holds a grant if all its neighbouring pairs do.
  for (size_t place = 1; place < launches.size() && group.outsiders.size() <= Group::kMaxPassed;
       ++place) {
    const Launch& previous = *group.members.back();
    const Launch& next = *launches[place];
    const auto explain = [&](Rule rule, const auto& reason) {
      if (explains && group.outsiders.empty())
        group.refusal = {
            {previous.kernel->ir.name, next.kernel->ir.name}, false, name_of(rule), reason};
    };
    if (stands_alone(previous) || stands_alone(next)) {
      if (explains)
        explain(Rule::kEpilogue, why_alone(*(stands_alone(previous) ? previous : next).kernel));
      break;
    }
    if (group.members.size() == Group::kMaxMembers) {
      explain(Rule::kEpilogue, "the fused kernel would have too many members");
      break;
    }
    if (!group.outsiders.empty() && !may_move_up(next, group)) {
      group.outsiders.push_back({&next, group.members.size(), nullptr});
      continue;
    }
    policy::Permission permission =
        sharing.allowed ? policy_.decide_pair(backend_, reference_to(previous), reference_to(next))
                        : sharing;
    if (!permission.may_lie_side_by_side) {
      explain(Rule::kEpilogue, permission.reason);
      break;
    }

    group.members.push_back(&next);
    std::shared_ptr<const Verdict> verdict =
        verdicts_.find(group.verdicts, group.members, permission.allowed);
    if (!verdict && worker != nullptr) return leave_to(*worker, launches, group);
    if (!verdict) {
      const policy::Span span("prove", next.kernel->ir.name);
      if (!joiner) joiner.emplace(lazy_kernels_, policy_.environment());
      ++lazy_kernels_.engine->proofs;
      auto [finding, guard] = joiner->join(group.can_fuse() ? group.verdicts.back().get() : nullptr,
                                           group.members, permission.allowed);
      verdict = verdicts_.insert(group.verdicts, group.members, permission.allowed,
                                 std::move(finding), std::move(guard));
    }
    if (!verdict->joins()) {
      group.members.pop_back();
      explain(verdict->rule, verdict->reason.empty() ? permission.reason : verdict->reason);
      group.outsiders.push_back({&next, group.members.size(), std::move(verdict)});
      continue;
    }
    group.places |= uint64_t{1} << place;
    group.verdicts.push_back(std::move(verdict));
    if (explains) group.grants.push_back(permission.allowed ? std::move(permission.reason) : "");
    if (!permission.allowed) sharing = std::move(permission);
  }
  return group;
}

Group Grouper::recall_group(Members launches, GroupMemo& memo, Worker* worker) {
  const uint64_t generation = policy_.generation();
  GroupMemo::Entry* known = launches.size() > 1 ? memo.find(launches, generation) : nullptr;
  Group group = known != nullptr ? Group() : next_group(launches, false, worker);
  if (known != nullptr) {
    group.places = known->places;
    if (known->last_verdict) group.verdicts.push_back(known->last_verdict);
    for (uint64_t rest = known->places; rest != 0; rest &= rest - 1)
      group.members.push_back(launches[std::countr_zero(rest)]);
  } else if (launches.size() > 1 && !group.is_pending) {
    // The next one may have been what ended the search.
    known = memo.record(launches, generation, group.members.size() + group.outsiders.size() + 1);
    if (known == nullptr) return group;
    known->places = group.places;
    known->last_verdict = group.can_fuse() ? group.verdicts.back() : nullptr;
  }
  group.memo = known;
  return group;
}

// Were only the first launch to leave, each of the others would in turn head a group that a warm
// program never has.
Group Grouper::leave_to(Worker& worker, Members launches, const Group& known) {
  const CacheKey key = {0,
                        known.can_fuse() ? known.verdicts.back()->id : launches.front()->kernel->id,
                        known.members.back()->kernel->id};
  worker.post(key, [&] {
    return [this, snapshot = Snapshot(launches)] {
      for (std::vector<const Launch*> rest = snapshot.launches(); !rest.empty();) {
        const Group group = next_group(rest, false, nullptr);
        std::erase_if(rest, [&](const Launch* launch) {
          return std::ranges::count(group.members, launch) != 0;
        });
      }
    };
  });
  return {.members = {launches.begin(), launches.end()},
          .places = (uint64_t{1} << launches.size()) - 1,
          .is_pending = true};
}

Snapshot::Snapshot(Members originals) {
  for (const Launch* original : originals) {
    for (View& view : copies_.emplace_back(*original).views) view = view.unowned();
    copies_.back().reached = nullptr;
  }
}

std::vector<const Launch*> Snapshot::launches() const {
  std::vector<const Launch*> pointers(copies_.size());
  std::ranges::transform(copies_, pointers.begin(), [](const Launch& copy) { return &copy; });
  return pointers;
}

}  // namespace sarek::jit
