#include "jit/fusion/explain.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace sarek::jit {
namespace {

// Without loops, each thread moves an element for each access. No more than the view counts.
int64_t bytes_saved(const Fusion& fusion, Members members, uint32_t member) {
  const Launch& launch = *members[member];
  int64_t saved = 0;
  for (const bool is_store : {false, true}) {
    for (const Argument& argument : is_store ? fusion.saved_stores : fusion.saved_loads) {
      if (argument.member != member) continue;
      ir::Wide moved = 0;
      for (const ir::Access& access : launch.kernel->accesses) {
        if (access.parameter == argument.index && access.writes == is_store)
          moved += launch.geometry.thread_count() * access.type.size();
      }
      const auto [begin, end] = launch.views[argument.index].bytes;
      saved += launch.kernel->features.loop || moved > end - begin ? end - begin
                                                                   : static_cast<int64_t>(moved);
    }
  }
  return saved;
}

}  // namespace

void explain_fusion(const Fuser& fuser, const FusionGroup& group, const Fusion& fusion,
                    Decisions& decisions) {
  const Members members = group.members;
  for (uint32_t member = 1; member < members.size(); ++member) {
    const Verdict& verdict = *group.verdicts[member - 1];
    const bool removes_store =
        verdict.link && std::ranges::any_of(fusion.saved_stores, [&](const Argument& store) {
          return store.is_from(*verdict.link);
        });
    const int64_t bytes =
        bytes_saved(fusion, members, member) + (member == 1 ? bytes_saved(fusion, members, 0) : 0);
    const std::string grant =
        verdict.may_share()
            ? fuser.permission(*members[member - 1]->kernel, *members[member]->kernel).reason
            : "";
    decisions.push_back(
        {{members[verdict.link ? verdict.link->member : member - 1]->kernel->ir.name,
          members[member]->kernel->ir.name},
         true,
         name_of(verdict.rule),
         absl::StrCat(verdict.reason, removes_store ? "; that store is removed" : "",
                      "; saves a launch",
                      bytes > 0 ? absl::StrCat(" and up to ", bytes, " bytes of traffic") : "",
                      grant.empty() ? "" : "; ", grant)});
  }
}

policy::Decision explain_unfused(const FusionGroup& group, std::string reason, std::string remedy) {
  policy::Decision decision{
      {}, false, name_of(group.verdicts.back()->rule), std::move(reason), std::move(remedy)};
  for (const Launch* member : group.members) decision.kernels.push_back(member->kernel->ir.name);
  return decision;
}

policy::Decision explain_refusal(Members members, const Launch& next,
                                 const GroupBuilder::Outcome& outcome) {
  const Verdict* const verdict = outcome.verdict.get();
  const Launch& culprit =
      verdict != nullptr && verdict->link ? *members[verdict->link->member] : *members.back();
  policy::Decision decision{{culprit.kernel->ir.name, next.kernel->ir.name},
                            false,
                            name_of(verdict != nullptr ? verdict->rule : Rule::kEpilogue),
                            outcome.reason,
                            outcome.remedy};
  if (verdict != nullptr && outcome.reason.empty()) {
    decision.reason = verdict->reason;
    decision.detail = verdict->detail;
  }
  return decision;
}

}  // namespace sarek::jit
