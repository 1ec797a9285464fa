#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/analysis/convergence.h"
#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/passes/returned_threads.h"
#include "jit/fusion/rules/rules.h"
#include "jit/fusion/stage/composition.h"

namespace sarek::jit {
namespace {

// Numbers the statements so that one with a lower number never runs after one with a higher, in
// any thread that could see it. The statements of a loop share a number.
void number_statements(const ir::Body& body, absl::flat_hash_map<const ir::Stmt*, size_t>& times) {
  for (const ir::Stmt& stmt : body) {
    const size_t now = times.size();
    times[&stmt] = now;
    if (stmt.is<ir::While>()) {
      ir::for_each<ir::Stmt>(stmt, [&](const ir::Stmt& inner) { times[&inner] = now; });
    } else {
      ir::for_each_body(stmt, [&](const ir::Body& inner) { number_statements(inner, times); });
    }
  }
}

StagePtr without_stores(LazyKernels& lazy_kernels, const StagePtr& stage,
                        const std::vector<bool>& dropped) {
  Composition composition(lazy_kernels, Writing::kDropping, {&stage, 1});
  for (const bool drops : dropped) composition.note(drops ? 1 : 0);
  return std::move(composition).finish([dropped](Inliner& inliner) {
    return inliner.copy(0,
                        {{}, true, [&](size_t index, ir::Stmt stmt, ir::Body& out) {
                           const ir::Access& access = inliner.operand(0).accesses[index];
                           if (!access.writes || !access.is_plain() || !dropped[access.parameter])
                             out.push_back(std::move(stmt));
                         }});
  });
}

}  // namespace

std::vector<bool> find_unread_stores(const Stage& stage, Members members) {
  const Kernel& kernel = stage.kernel();
  absl::flat_hash_map<const ir::Stmt*, size_t> times;
  // A thread that leaves can run ahead of a barrier, or of its warp. Then all statements keep the
  // number 0.
  if (!ir::may_miss_a_barrier(kernel.ir) &&
      !(kernel.features.warp && ir::Convergence(kernel.ir, stage.threads).partial))
    number_statements(kernel.ir.body, times);
  std::vector<bool> unread;
  unread.reserve(kernel.uses.size());
  for (const Kernel::ParameterUse& use : kernel.uses) unread.push_back(use.writes);
  for (const ir::Access& store : kernel.accesses) {
    const auto may_see_it = [&](const ir::Access& load) {
      return load.reads && times[load.stmt] >= times[store.stmt] &&
             stage.view(members, load.parameter).overlaps(stage.view(members, store.parameter));
    };
    if (store.writes && std::ranges::any_of(kernel.accesses, may_see_it))
      unread[store.parameter] = false;
  }
  return unread;
}

StagePtr drop_stores(LazyKernels& lazy_kernels, const StagePtr& stage,
                     const std::vector<bool>& dropped) {
  const StagePtr lean =
      std::ranges::count(dropped, true) == 0 ? stage : without_stores(lazy_kernels, stage, dropped);
  Stage pruned = *lean;
  pruned.derivation = {};
  pruned.arguments.clear();
  for (size_t id = 0; id < lean->arguments.size(); ++id) {
    if (lean->kernel().uses[id].mentioned) pruned.arguments.push_back(lean->arguments[id]);
  }
  const CacheKey key = {static_cast<uint64_t>(Writing::kPruning), lean->lazy_kernel->id};
  pruned.lazy_kernel = lazy_kernels.find(key, [source = lean->lazy_kernel] {
    ir::Kernel kernel = source->kernel()->ir;
    ir::remove_unused_parameters(kernel);
    return kernel;
  });
  return std::make_shared<const Stage>(std::move(pruned));
}

}  // namespace sarek::jit
