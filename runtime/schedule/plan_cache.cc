#include "runtime/schedule/plan_cache.h"

#include <algorithm>
#include <bit>

namespace sarek::detail {
namespace {

uint64_t mixed(uint64_t hash, uint64_t word) {
  return std::rotl((hash ^ word) * 0x9e3779b97f4a7c15, 29);
}

}  // namespace

// In a program that has long been regular, a new sequence is most likely a window that the clock
// has cut, while the host had lost its core.
std::shared_ptr<Plan> PlanCache::find(DependenceGraph::Commands commands, const PlanScope& scope,
                                      bool is_needed) {
  constexpr int kRegular = 16;
  constexpr int kStep = 8;
  std::shared_ptr<Plan> plan = find_or_make(commands, scope, is_needed);
  if (!plan) return nullptr;
  const bool is_new = plan->version() == 0;
  plan->may_be_accidental = is_new && regularity_ >= kRegular;
  regularity_ = std::clamp(regularity_ + (is_new ? -kStep : 1), 0, 4 * kRegular);
  return plan;
}

bool PlanCache::may_plan(DependenceGraph::Commands commands) {
  if (!fuser_.is_in_background || fuser_.planning.allows()) return true;
  double upcoming = 0;
  for (const Command* command : commands) {
    if (command->kind == Command::Kind::kLaunch) upcoming += jit::estimate_time(command->launch);
  }
  return fuser_.planning.allows(upcoming);
}

// A plan compares the commands with its own, so two hashes that collide only cost time.
std::shared_ptr<Plan> PlanCache::find_or_make(DependenceGraph::Commands commands,
                                              const PlanScope& scope, bool is_needed) {
  uint64_t structure = mixed(uint64_t{scope.due} << 32 | scope.end,
                             (scope.is_of_ancestors ? 1 : 0) | (scope.sees_all_uses ? 2 : 0));
  uint64_t identity = 0;
  for (const Command* command : commands) {
    const jit::Launch& launch = command->launch;
    structure = mixed(structure, std::bit_cast<uintptr_t>(launch.kernel.get()) +
                                     static_cast<uint64_t>(command->kind));
    uint64_t own = 0;
    for (const jit::View& view : launch.views)
      own = 31 * own + std::bit_cast<uintptr_t>(view.storage.get());
    identity = mixed(identity, own);
  }
  identity = mixed(identity, structure);
  const auto serves = [&](const Cached* cached) {
    return cached != nullptr && cached->plan && cached->plan->scope == scope &&
           cached->plan->graph.update(commands);
  };
  const auto make = [&](uint64_t key) -> std::shared_ptr<Plan> {
    if (!is_needed && !may_plan(commands)) return nullptr;
    const auto start = jit::PlanningBudget::Clock::now();
    auto plan = std::make_shared<Plan>(fuser_, commands, scope);
    plans_.insert(key, {plan, identity}, commands.size());
    fuser_.planning.charge(start);
    return plan;
  };

  const Cached* own = plans_.find(identity);
  if (serves(own)) return own->plan;
  const bool has_come_back = own != nullptr;
  DependenceGraph::number_allocations(
      commands, [&](uint32_t number) { structure = mixed(structure, number); });
  Cached* shared = plans_.find(structure);
  if (has_come_back && shared != nullptr && shared->identity == identity && serves(shared)) {
    const std::shared_ptr<Plan> plan = std::exchange(shared->plan, nullptr);
    return plans_.insert(identity, {plan, identity}, commands.size()).plan;
  }
  if (has_come_back) {
    if (std::shared_ptr<Plan> plan = make(identity)) return plan;
  }
  std::shared_ptr<Plan> plan;
  if (serves(shared)) {
    shared->identity = identity;
    plan = shared->plan;
  } else {
    plan = make(structure);
  }
  plans_.insert(identity, {});
  return plan;
}

}  // namespace sarek::detail
