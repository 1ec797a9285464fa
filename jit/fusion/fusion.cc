#include "jit/fusion/fusion.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "jit/fusion/rules/rules.h"
#include "jit/fusion/stage/cost.h"

namespace sarek::jit {
namespace {

std::vector<bool> find_dead_stores(const Stage& stage, Members members, IsDead is_dead) {
  std::vector<bool> dead = find_unread_stores(stage, members);
  for (size_t id = 0; id < dead.size(); ++id)
    dead[id] = dead[id] && is_dead(stage.arguments[id].member, stage.arguments[id].index);
  return dead;
}

// Whether the member uses that parameter so, and the fused kernel no longer does.
bool is_saved(const Fusion& fusion, Members members, const Argument& argument,
              bool Kernel::ParameterUse::* how) {
  bool is_left = false;
  for (const StagePtr& part : fusion.parts) {
    for (size_t id = 0; id < part->arguments.size(); ++id)
      is_left |= part->arguments[id].is_from(argument) && part->kernel().uses[id].*how;
  }
  return !is_left && members[argument.member]->kernel->uses[argument.index].*how;
}

// Without loops, each thread moves an element for each access. No more than the view counts.
int64_t bytes_saved(const Fusion& fusion, Members members, uint32_t member) {
  const Launch& launch = *members[member];
  int64_t saved = 0;
  for (uint32_t id = 0; id < launch.views.size(); ++id) {
    for (const bool is_store : {false, true}) {
      if (!is_saved(fusion, members, {member, id},
                    is_store ? &Kernel::ParameterUse::writes : &Kernel::ParameterUse::reads))
        continue;
      ir::Wide moved = 0;
      for (const ir::Access& access : launch.kernel->accesses) {
        if (access.parameter == id && access.writes == is_store)
          moved += launch.geometry.thread_count() * access.type.size();
      }
      const int64_t whole = launch.views[id].bytes.end - launch.views[id].bytes.begin;
      saved += launch.kernel->features.loop || moved > whole ? whole : static_cast<int64_t>(moved);
    }
  }
  return saved;
}

uint32_t dynamic_bytes(const Stage& stage, Members members) {
  uint32_t bytes = 0;
  for (size_t member = 0; stage.demands.with_dynamic_memory > 0 && member < members.size();
       ++member) {
    if (members[member]->kernel->has_dynamic_memory())
      bytes = std::max(bytes, members[member]->geometry.shared_bytes);
  }
  return bytes;
}

}  // namespace

void Fusion::bind(Members members, Launch& launch, Storage storage) const {
  if (launch.kernel != kernel) launch.kernel = kernel;
  const InputsOf inputs{members};
  launch.geometry = {{}, stage->threads};
  for (const int axis : {0, 1, 2})
    launch.geometry.groups[axis] = static_cast<uint32_t>(stage->groups[axis].evaluate(inputs));
  launch.geometry.shared_bytes = dynamic_bytes(*stage, members);
  launch.member_needs_lockstep = std::ranges::any_of(
      members, [](const Launch* member) { return member->kernel->lockstep.is_needed(*member); });
  if (launch.views.size() != stage->arguments.size()) {
    launch.scalars.resize(stage->arguments.size());
    launch.views.resize(stage->arguments.size());
  }
  for (size_t id = 0; id < stage->arguments.size(); ++id) {
    const auto& [member, index, formula] = stage->arguments[id];
    launch.scalars[id] = formula ? static_cast<ir::Bits>(formula->evaluate(inputs))
                                 : members[member]->scalars[index];
    if (formula) {
      launch.views[id] = {};
    } else if (storage == Storage::kBorrowed) {
      launch.views[id] = members[member]->views[index].unowned();
    } else {
      launch.views[id] = members[member]->views[index];
    }
  }
}

void Fusion::refresh(Members members, Launch& launch) const {
  launch.geometry.shared_bytes = dynamic_bytes(*stage, members);
  for (const uint32_t id : floats) {
    const Argument& argument = stage->arguments[id];
    launch.scalars[id] = members[argument.member]->scalars[argument.index];
  }
}

bool Fusion::is_like(const Fusion& other) const {
  return kernel == other.kernel && std::ranges::equal(stage->arguments, other.stage->arguments,
                                                      [](const Argument& a, const Argument& b) {
                                                        return a.is_from(b) ||
                                                               (a.formula && b.formula);
                                                      });
}

void Fusion::explain(const Group& group, std::vector<policy::Decision>& log) const {
  const Members members = group.members;
  for (uint32_t member = 1; member < members.size(); ++member) {
    const Verdict& verdict = *group.verdicts[member - 1];
    const bool removes_store =
        verdict.link && is_saved(*this, members, *verdict.link, &Kernel::ParameterUse::writes);
    const int64_t bytes =
        bytes_saved(*this, members, member) + (member == 1 ? bytes_saved(*this, members, 0) : 0);
    const std::string& grant = group.grants[member - 1];
    log.push_back(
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

Fusion make_fusion(LazyKernels& lazy_kernels, const Finding& finding, Members members,
                   IsDead is_dead) {
  std::vector<StagePtr> parts;
  std::vector<StagePtr> stages;
  for (const std::vector<StagePtr>& alike : sort_by_body(finding.clusters)) {
    // The cost model has counted on these to share a body.
    const bool must_stay_alike =
        alike.front()->demands.with_barriers + alike.front()->demands.with_loops > 0;
    std::vector<std::vector<bool>> dead;
    dead.reserve(alike.size());
    for (const StagePtr& cluster : alike)
      dead.push_back(find_dead_stores(*cluster, members, is_dead));
    for (size_t i = 0; i < alike.size(); ++i) {
      std::vector<bool> dropped = dead[i];
      for (size_t id = 0; must_stay_alike && id < dropped.size(); ++id)
        dropped[id] = std::ranges::all_of(
            dead, [&](const std::vector<bool>& other) -> bool { return other[id]; });
      parts.push_back(drop_stores(lazy_kernels, alike[i], dropped));
    }
    const std::span<const StagePtr> own = std::span(parts).last(alike.size());
    const std::vector<ir::VarId> stand_ins =
        number_equal_arguments(*own.front(), finding.equal_arguments);
    const bool all_agree = std::ranges::all_of(own, [&](const StagePtr& part) {
      return number_equal_arguments(*part, finding.equal_arguments) == stand_ins;
    });
    for (const StagePtr& part : own)
      stages.push_back(all_agree ? merge_equal_arguments(lazy_kernels, part, stand_ins) : part);
  }
  StagePtr stage = stages.size() == 1 ? stages.front() : place_side_by_side(lazy_kernels, stages);
  std::vector<uint32_t> floats;
  for (uint32_t id = 0; id < stage->arguments.size(); ++id) {
    if (!stage->arguments[id].formula && stage->kernel().ir.variables[id].type.is_float())
      floats.push_back(id);
  }
  return {stage->lazy_kernel->kernel(), std::move(stage), std::move(parts), std::move(floats)};
}

}  // namespace sarek::jit
