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
#include "jit/fusion/rules/id_strides.h"
#include "jit/fusion/rules/rules.h"
#include "jit/fusion/stage/composition.h"
#include "jit/fusion/stage/cost.h"

namespace sarek::jit {
namespace {

using ir::Expr;
using ir::affine::Number;

// A load of the consumer becomes the store of the producer's thread `index - shift`.
struct Recomputation {
  size_t store;
  Expr shift;
};

std::vector<const ir::Access*> stores_to(const View& view, const Operand& writer) {
  std::vector<const ir::Access*> stores;
  for (const ir::Access& access : writer.kernel.accesses) {
    if (access.writes && writer.view(access).overlaps(view)) stores.push_back(&access);
  }
  return stores;
}

// Why a thread of the producer could not run again, at any time, in any thread of the consumer.
std::string find_impurity(const Operand& producer, const Operand& consumer) {
  const Kernel& kernel = producer.kernel;
  if (kernel.features.barrier || kernel.features.warp || !kernel.ir.arrays.empty() ||
      !std::ranges::all_of(kernel.accesses, &ir::Access::is_plain))
    return kernel.ir.name + " is not element-wise";
  for (const ir::Access& load : kernel.accesses) {
    const View& view = producer.view(load);
    if (load.reads && (!stores_to(view, producer).empty() || !stores_to(view, consumer).empty()))
      return producer.describe(load) + " could find its input overwritten";
  }
  return "";
}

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

// What stands in for the producer at the consumer's loads.
struct Source {
  Operand& operand;
  std::optional<IdStrides>
      stored;  // Where it has been linearised: what the producer itself stores.
};

// A launch in rows, or one that finds its row by dividing, is recomputed in a simpler form.
Source choose_source(ProofContext& proof, Operand& producer,
                     std::span<const ir::Access* const> stores) {
  const auto divides = [](const ir::ExprNode& node) {
    return node.type.is_integer() && (node.is(ir::Op::kDiv) || node.is(ir::Op::kRem));
  };
  if (stores.size() != 1 || (producer.launch().is_one_dimensional() &&
                             !ir::any_of<ir::ExprNode>(producer.kernel.ir.body, divides)))
    return {producer, std::nullopt};
  const StagePtr linear = linearise(proof, producer.stage, *stores[0], true);
  if (linear == producer.stage) return {producer, std::nullopt};
  return {proof.operand(linear), IdStrides::of(producer.footprints(stores).all.front())};
}

// The shift, if the store certainly wrote all that the load may read.
std::optional<Number> find_shift(const Source& source, const ir::Access& store,
                                 const ir::affine::Footprint& load) {
  Operand& producer = source.operand;
  const int size = load.size();
  if (!load.access->is_plain() || store.type.size() != size ||
      !steps_by_whole_elements(*load.access) || load.certainly_leaves_its_view())
    return std::nullopt;
  const std::optional<Number> own = producer.prover.origin(store).value;
  if (!own) return std::nullopt;
  const Number origin = producer.bytes(store.parameter).begin + *own;
  const ir::affine::Stretch threads = producer.prover.threads(store).certain;
  const ir::affine::Stretch stored{origin + threads.begin * size, origin + threads.end * size};
  const Number shift = origin - load.view.begin;
  const bool is_covered =
      source.stored
          ? source.stored->covers(load) && producer.bytes(store.parameter).contains(load.bytes())
          : stored.contains(load.bytes()) && producer.bytes(store.parameter).contains(stored);
  return shift.is_multiple_of(size) && is_covered ? std::optional(shift.divided_by(size))
                                                  : std::nullopt;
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
  Operand& original = proof.operand(producer);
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
  const Source source = choose_source(proof, original, std::vector(needed.begin(), needed.end()));
  const Operand& writer = source.operand;
  if (!writer.launch().is_one_dimensional())
    return refuse(writer.kernel.ir.name +
                  " does not store one element for each thread, row by row");
  const size_t fan_in = find_fan_in(proof, *producer, *consumer, *times);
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
    const View& view = reader.view(*load.access);
    const std::vector<const ir::Access*> stores = stores_to(view, writer);
    const std::string description = reader.describe(*load.access);
    const bool has_one_source = stores.size() == 1 && stores_to(view, reader).empty();
    const std::optional<Number> shift =
        has_one_source ? find_shift(source, *stores[0], load) : std::nullopt;
    if (!shift)
      return refuse(absl::StrCat(description, " may read what ", writer.describe(*stores[0]),
                                 " has not put there"));
    // One parameter for all, and the narrowest, lets a compiler see which loads are the same.
    auto passed = std::ranges::find(shifts, shift->formula(), &decltype(shifts)::value_type::first);
    if (passed == shifts.end()) {
      const ir::Type type = source.stored ? ir::kI32 : ir::kI64;
      passed = shifts.emplace(
          passed, shift->formula(),
          shift->formula().is(0) ? nullptr : composition.pass("shift", type, shift->formula()));
    }
    const Recomputation one{static_cast<size_t>(stores[0] - writer.kernel.accesses.data()),
                            passed->second};
    const size_t index = load.access - reader.kernel.accesses.data();
    recomputations.emplace(index, one);
    composition.note(index << 32 | one.store);
    composition.note(one.shift);
    composition.stage.demands.statements += writer.kernel.statement_count;
    joint.reason = absl::StrCat(description, " recomputes ", writer.describe(*stores[0]));
    joint.link = writer.stage->arguments[stores[0]->parameter];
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
