#include "backends/source/restrict.h"

#include <algorithm>
#include <optional>

#include "ir/analysis/accesses.h"
#include "ir/analysis/features.h"
#include "ir/analysis/uniformity.h"
#include "ir/analysis/unordered_accesses.h"
#include "ir/fold.h"

namespace sarek::backends::source {
namespace {

// With these, threads can order any access with any other.
bool may_signal(const ir::Stmt& stmt) {
  return stmt.is<ir::Fence>() || stmt.is<ir::Atomic>() || ir::is_volatile(stmt);
}

// Numbers the stretches between the barriers and warp operations, so that nothing orders two
// threads' accesses within one. A statement has no number where one thread may run it before a
// meeting and another after: in a loop with a meeting, and after a meeting that some may skip.
class Phases {
 public:
  explicit Phases(const ir::Kernel& kernel) {
    if (ir::any_of<ir::Stmt>(kernel.body, ir::orders_lanes))
      threads_.emplace(kernel, kernel.body, ir::GroupLattice{never}, ir::Among::kAll);
    number(kernel.body);
  }

  std::optional<size_t> of(const ir::Stmt* stmt) const {
    const auto found = numbers_.find(stmt);
    return found != numbers_.end() ? std::optional(found->second) : std::nullopt;
  }

 private:
  static bool never(const ir::Stmt& /*stmt*/) { return false; }

  void number(const ir::Body& body) {
    for (const ir::Stmt& stmt : body) {
      if (stmt.is<ir::While>() && ir::any_of<ir::Stmt>(stmt, ir::orders_lanes)) {
        ir::for_each<ir::Stmt>(stmt, [&](const ir::Stmt& inner) { pass(inner); });
        continue;
      }
      // A matrix's access is a meeting itself.
      if (!ir::orders_lanes(stmt) && are_together_) numbers_[&stmt] = meetings_;
      pass(stmt);
      ir::for_each_body(stmt, [&](const ir::Body& inner) { number(inner); });
    }
  }

  void pass(const ir::Stmt& stmt) {
    if (!threads_ || !ir::orders_lanes(stmt)) return;
    ++meetings_;
    are_together_ &= !threads_->is_partial(stmt);
  }

  std::optional<ir::Uniformity<ir::GroupLattice>> threads_;
  absl::flat_hash_map<const ir::Stmt*, size_t> numbers_;
  size_t meetings_ = 0;
  bool are_together_ = true;
};

}  // namespace

std::vector<bool> find_restricted(const ir::Kernel& kernel, ParameterSet apart_views) {
  std::vector<bool> restricted(kernel.parameters.size());
  if (apart_views == ParameterSet()) return restricted;
  const ir::Features features(kernel);
  if (features.unknown_pointer) return restricted;

  std::vector<std::vector<ir::Access>> accesses(restricted.size());
  for (const ir::Access& access : ir::accesses_of(kernel))
    accesses[access.parameter].push_back(access);
  const bool signals = ir::any_of<ir::Stmt>(kernel.body, may_signal);
  const Phases phases(kernel);
  // NVIDIA's compiler reads every pointer that is not stored through by its non-coherent cache, as
  // soon as it sees a store through any restricted one. It may have deleted a store by then.
  bool reads_other_stores = false;
  for (ir::VarId id = 0; id < restricted.size(); ++id)
    reads_other_stores |=
        !apart_views.contains(id) && std::ranges::any_of(accesses[id], &ir::Access::reads);
  for (ir::VarId id = 0; id < restricted.size(); ++id) {
    const std::vector<ir::Access>& own = accesses[id];
    if (own.empty() || !apart_views.contains(id)) continue;
    const std::optional<size_t> first = phases.of(own.front().stmt);
    const auto is_in_first = [&](const ir::Access& one) { return phases.of(one.stmt) == first; };
    restricted[id] =
        std::ranges::any_of(own, &ir::Access::writes)
            ? !reads_other_stores && !signals && first && std::ranges::all_of(own, is_in_first)
            : !features.talk_between_groups || kernel.parameters[id].is_restrict;
  }
  return restricted;
}

}  // namespace sarek::backends::source
