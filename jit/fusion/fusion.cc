#include "jit/fusion/fusion.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "jit/fusion/fusion_group.h"
#include "jit/fusion/rules/rules.h"
#include "jit/fusion/stage/cost.h"

namespace sarek::jit {
namespace {

std::vector<bool> stores_to_drop(const Stage& stage, Members members, const DeadStores& dead) {
  std::vector<bool> dropped = find_unread_stores(stage, members);
  for (size_t id = 0; id < dropped.size(); ++id) {
    dropped[id] = dropped[id] && std::ranges::any_of(dead, [&](const Argument& store) {
                    return store.is_from(stage.arguments[id]);
                  });
  }
  return dropped;
}

// A consumer that recomputes its producer does the work of both in a smaller grid, once the
// producer's stores are dead.
StagePtr without_dead_producer(const StagePtr& stage, Members members, const DeadStores& dead) {
  const std::vector<StagePtr> operands = taken_apart(stage, Writing::kRecomputing);
  if (operands.size() == 1) return stage;
  const std::vector<bool> dropped = stores_to_drop(*stage, members, dead);
  for (size_t id = 0; id < operands.front()->arguments.size(); ++id) {
    if (stage->kernel().uses[id].writes && !dropped[id]) return stage;
  }
  return operands.back();
}

// The parameters that the members use so, and the stages no longer do.
std::vector<Argument> find_saved(std::span<const StagePtr> stages, Members members,
                                 bool Kernel::ParameterUse::* how) {
  std::vector<Argument> saved;
  for (uint32_t member = 0; member < members.size(); ++member) {
    for (uint32_t id = 0; id < members[member]->views.size(); ++id) {
      if (members[member]->kernel->uses[id].*how) saved.push_back({member, id});
    }
  }
  for (const StagePtr& stage : stages) {
    const Kernel& kernel = stage->kernel();
    for (size_t id = 0; id < stage->arguments.size(); ++id) {
      if (kernel.uses[id].*how)
        std::erase_if(saved,
                      [&](const Argument& one) { return one.is_from(stage->arguments[id]); });
    }
  }
  return saved;
}

std::vector<StagePtr> with_loads_first(LazyKernels& kernels, std::span<const StagePtr> stages,
                                       Members members) {
  std::vector<StagePtr> hoisted;
  for (const std::vector<StagePtr>& alike : sort_by_body(stages))
    std::ranges::move(hoist_loads(kernels, alike, members), std::back_inserter(hoisted));
  return hoisted;
}

Fusion::Part part_of(const Stage& stage, Members members) {
  std::shared_ptr<const Kernel> kernel = stage.lazy_kernel->kernel();
  if (kernel == members[std::countr_zero(stage.members)]->kernel) return {stage.members};
  return {stage.members, std::move(kernel), stage.arguments, stage.groups, stage.threads};
}

}  // namespace

void Fusion::Part::bind(Members all, Launch& launch) const {
  if (launch.kernel != kernel) launch.kernel = kernel;
  const InputsOf inputs{all};
  launch.geometry = {{}, threads};
  for (const int axis : {0, 1, 2})
    launch.geometry.groups[axis] = static_cast<uint32_t>(groups[axis].evaluate(inputs));
  launch.member_needs_lockstep = false;
  for (uint64_t rest = members; rest != 0; rest &= rest - 1) {
    const Launch& member = *all[std::countr_zero(rest)];
    launch.member_needs_lockstep |= member.kernel->lockstep.is_needed(member);
    if (member.geometry.shared_bytes > launch.geometry.shared_bytes &&
        member.kernel->has_dynamic_memory())
      launch.geometry.shared_bytes = member.geometry.shared_bytes;
  }
  if (launch.views.size() != arguments.size()) {
    launch.scalars.resize(arguments.size());
    launch.views.resize(arguments.size());
  }
  for (size_t id = 0; id < arguments.size(); ++id) {
    const auto& [member, index, formula] = arguments[id];
    if (index == Argument::kCounter) {
      static_assert(FusionGroup::kMaxMembers <= View::kCounters);
      launch.views[id] = View::counter(member);
      continue;
    }
    launch.scalars[id] =
        formula ? static_cast<ir::Bits>(formula->evaluate(inputs)) : all[member]->scalars[index];
    if (!formula) launch.views[id] = all[member]->views[index].unowned();
  }
}

bool Fusion::has_new_code() const {
  return std::ranges::any_of(parts, [](const Part& part) { return part.kernel != nullptr; });
}

std::shared_ptr<const Fusion> make_fusion(LazyKernels& kernels, const Finding& finding,
                                          Members members, const DeadStores& dead) {
  const bool is_region = kernels.engine->info().runs_regions;
  std::vector<StagePtr> lean;  // Each member still has its own parameters.
  std::vector<StagePtr> stages;
  std::vector<StagePtr> clusters = finding.clusters;
  // Side by side, the cost model has counted on their bodies as they are.
  for (StagePtr& cluster : clusters) {
    if (is_region || clusters.size() == 1) cluster = without_dead_producer(cluster, members, dead);
    if (cluster->needs_dead_stores) return std::make_shared<Fusion>();
  }
  for (const std::vector<StagePtr>& alike : sort_by_body(clusters)) {
    // The cost model has counted on these to share a body.
    const bool must_stay_alike =
        alike.front()->demands.with_barriers + alike.front()->demands.with_loops > 0;
    std::vector<std::vector<bool>> droppable;
    droppable.reserve(alike.size());
    for (const StagePtr& cluster : alike)
      droppable.push_back(stores_to_drop(*cluster, members, dead));
    for (size_t i = 0; i < alike.size(); ++i) {
      std::vector<bool> dropped = droppable[i];
      for (size_t id = 0; must_stay_alike && id < dropped.size(); ++id)
        dropped[id] = std::ranges::all_of(
            droppable, [&](const std::vector<bool>& other) -> bool { return other[id]; });
      const bool stays = is_region && std::has_single_bit(alike[i]->members) &&
                         std::ranges::count(dropped, true) == 0;
      lean.push_back(stays ? alike[i] : drop_stores(kernels, alike[i], dropped));
    }
    const std::span<const StagePtr> own = std::span(lean).last(alike.size());
    const auto number = [&](const StagePtr& stage) {
      return number_equal_arguments(*stage, finding.equal_arguments);
    };
    const std::vector<ir::VarId> stand_ins = number(own.front());
    const bool all_agree =
        std::ranges::all_of(own, [&](const StagePtr& stage) { return number(stage) == stand_ins; });
    for (const StagePtr& stage : own)
      stages.push_back(all_agree ? merge_equal_arguments(kernels, stage, stand_ins) : stage);
  }
  if (kernels.engine->info().is_gpu) stages = with_loads_first(kernels, stages, members);
  if (stages.size() > 1 && !is_region) stages = {place_side_by_side(kernels, stages)};
  auto fusion = std::make_shared<Fusion>();
  for (const StagePtr& stage : stages) fusion->parts.push_back(part_of(*stage, members));
  fusion->saved_loads = find_saved(lean, members, &Kernel::ParameterUse::reads);
  fusion->saved_stores = find_saved(lean, members, &Kernel::ParameterUse::writes);
  return fusion;
}

}  // namespace sarek::jit
