// The prologue rule. The consumer is first rewritten so that it computes what it would load. It
// then depends on the producer no more, and the two share threads. The producer's store goes if
// nobody else reads it, and the producer with it.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "ir/fold.h"
#include "ir/passes/unroll.h"
#include "jit/fusion/rules/producer.h"
#include "jit/fusion/rules/rules.h"
#include "jit/fusion/stage/composition.h"
#include "jit/fusion/stage/cost.h"

namespace sarek::jit {
namespace {

using ir::Expr;

// A load of the consumer becomes the store of the producer's thread `index - shift`.
struct Recomputation {
  size_t store;
  Expr shift;
};

// How often a thread may load through those accesses' parameters, if constants bound that.
std::optional<size_t> count_loads(const Kernel& kernel, std::span<const ir::Access* const> loads) {
  const ir::Kernel unrolled = ir::unroll_short_loops(kernel.ir);
  absl::flat_hash_set<const ir::Stmt*> looped;
  ir::for_each<ir::Stmt>(unrolled.body, [&](const ir::Stmt& stmt) {
    if (stmt.is<ir::While>())
      ir::for_each<ir::Stmt>(stmt, [&](const ir::Stmt& inner) { looped.insert(&inner); });
  });
  size_t count = 0;
  for (const ir::Access& access : ir::accesses_of(unrolled)) {
    if (!access.reads || std::ranges::count(loads, access.parameter, &ir::Access::parameter) == 0)
      continue;
    if (looped.contains(access.stmt)) return std::nullopt;
    ++count;
  }
  return count;
}

// How many of the producer's threads there are for each of the consumer's, if many feed one.
size_t find_fan_in(ProofContext& proof, const Stage& producer, const Stage& consumer,
                   size_t times) {
  const auto count = [&](const Stage& stage) {
    return proof.group_count(stage.groups) * ir::product(stage.threads);
  };
  return times > 1 && count(consumer) * times <= count(producer) ? times : 1;
}

ir::Body write_consumer(Inliner& inliner, const std::map<size_t, Recomputation>& recomputations,
                        const Positions& extents, const ir::Extents& threads) {
  inliner.kernel.name = inliner.operand(1).ir.name;
  const auto recompute = [&](size_t access, ir::Stmt stmt, ir::Body& out) {
    const auto found = recomputations.find(access);
    if (found == recomputations.end()) return out.push_back(std::move(stmt));
    const ir::Load& load = *stmt.as<ir::Load>();
    const Expr zero = ir::constant(ir::kU64, 0);
    const Positions positions =
        extents.at({inliner.hold_element(stmt, found->second.shift, out), zero, zero}, threads);
    const auto keep_result = [&](size_t own, ir::Stmt inner, ir::Body& body) {
      if (own == found->second.store)
        inner.node = ir::Assign{load.target, ir::bitcast(load.type, inner.as<ir::Store>()->value)};
      if (!inner.is<ir::Store>()) body.push_back(std::move(inner));
    };
    ir::append(out, without_guards(inliner.copy(0, {positions, false, keep_result}), load.target));
  };
  return inliner.copy(1, {{}, true, recompute});
}

}  // namespace

Joint recompute_producer(ProofContext& proof, const StagePtr& producer, const StagePtr& consumer) {
  const auto refuse = [](std::string reason) {
    return Joint{nullptr, Rule::kPrologue, std::move(reason)};
  };
  const Operand& reader = proof.operand(consumer);
  Operand& original = proof.operand(split_threads(proof, producer));
  std::vector<const ir::Access*> loads;
  std::set<const ir::Access*> needed;
  for (const ir::Access& access : reader.kernel.accesses) {
    const std::vector<const ir::Access*> stores = stores_to(reader.view(access), original);
    if (!access.reads || stores.empty()) continue;
    loads.push_back(&access);
    needed.insert(stores.begin(), stores.end());
  }
  if (loads.empty()) return refuse("");
  if (std::string why = find_impurity(original, reader); !why.empty())
    return refuse(std::move(why));
  const std::optional<size_t> times = count_loads(reader.kernel, loads);
  if (!times)
    return refuse(reader.describe(*loads.front()) +
                  " is in a loop, where recomputing costs more than the traffic");
  const NumberedProducer numbered(proof, original, std::vector(needed.begin(), needed.end()), true);
  if (std::string why = numbered.objection(); !why.empty()) return refuse(std::move(why));
  const Operand& writer = numbered.operand;
  const size_t fan_in = find_fan_in(proof, *original.stage, *consumer, *times);
  if (!is_cheap_to_recompute(writer.kernel, *times / fan_in))
    return refuse(
        absl::StrCat("recomputing ", writer.kernel.ir.name, " would cost more than its traffic"));

  Composition composition(proof.lazy_kernels, Writing::kRecomputing,
                          std::array{writer.stage, consumer});
  std::map<size_t, Recomputation> recomputations;
  std::vector<std::pair<ir::affine::Formula, Expr>> shifts;
  Joint joint{nullptr, Rule::kPrologue, ""};
  const ir::affine::Footprints footprints = reader.footprints(loads);
  for (const ir::affine::Footprint& load : footprints.all) {
    const std::optional<NumberedProducer::Supply> supply = numbered.find_supply(reader, load);
    if (!supply || !supply->is_complete)
      return refuse(numbered.describe_lack(reader, *load.access));
    const ir::affine::Formula shift = supply->shift.formula();
    // One parameter for all, and the narrowest, lets a compiler see which loads are the same.
    auto passed = std::ranges::find(shifts, shift, &decltype(shifts)::value_type::first);
    if (passed == shifts.end()) {
      const ir::Type type = numbered.is_linearised() ? ir::kI32 : ir::kI64;
      passed = shifts.emplace(passed, shift,
                              shift.is(0) ? nullptr : composition.pass("shift", type, shift));
    }
    const Recomputation one{static_cast<size_t>(supply->store - writer.kernel.accesses.data()),
                            passed->second};
    const size_t index = load.access - reader.kernel.accesses.data();
    recomputations.emplace(index, one);
    composition.note(index << 32 | one.store);
    composition.note(one.shift);
    composition.stage.demands.statements += writer.kernel.statement_count;
    joint.reason = absl::StrCat(reader.describe(*load.access), " recomputes ",
                                writer.describe(*supply->store));
    joint.link = writer.stage->arguments[supply->store->parameter];
  }
  if (recomputations.empty()) return refuse("");
  composition.stage.groups = consumer->groups;
  composition.stage.threads = consumer->threads;
  const Positions extents = composition.pass_extents(*writer.stage);
  const StagePtr rewritten =
      std::move(composition).finish([=, threads = writer.stage->threads](Inliner& inliner) {
        return write_consumer(inliner, recomputations, extents, threads);
      });
  const Joint shared = share_threads(proof, producer, rewritten, {.by_group = false});
  if (!shared.stage) return refuse(shared.reason);
  Stage both = *shared.stage;
  if (both.groups != rewritten->groups && both.threads == rewritten->threads) {
    both.derivation = {Writing::kRecomputing, {producer, rewritten}};
    both.needs_dead_stores = fan_in > 1 && !proof.lazy_kernels.engine->info().is_gpu;
  }
  joint.stage = std::make_shared<const Stage>(std::move(both));
  return joint;
}

}  // namespace sarek::jit
