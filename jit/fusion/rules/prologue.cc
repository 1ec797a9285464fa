// The prologue rule. The consumer is first rewritten so that it computes what it would load. It
// then depends on the producer no more, and the two share threads. The producer's store goes if
// nobody else reads it, and the producer with it.
#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "ir/fold.h"
#include "ir/passes/unroll.h"
#include "ir/rewrite.h"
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

bool steps_by_whole_elements(const ir::Access& access) {
  for (Expr step = *ir::parts_of(*access.stmt).address; !step->operands.empty();
       step = Expr(step->operands[0])) {
    if (step->kind == ir::ExprKind::kOffset && step->scale() % access.type.size() != 0)
      return false;
  }
  return true;
}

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
      !std::ranges::all_of(kernel.accesses, &ir::Access::is_plain) ||
      !producer.launch().is_one_dimensional())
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

// The shift, if the store certainly wrote all that the load may read.
std::optional<Number> find_shift(Operand& producer, const ir::Access& store,
                                 const ir::affine::Footprint& load) {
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
  if (!shift.is_multiple_of(size) || !stored.contains(load.bytes()) ||
      !producer.bytes(store.parameter).contains(stored))
    return std::nullopt;
  return shift.divided_by(size);
}

// The producer's thread certainly reaches its store, so the branches on the way there are decided.
ir::Body without_guards(ir::Body body, ir::VarId result) {
  ir::rewrite_statements(body, [&](ir::Stmt stmt, ir::Body& out) {
    ir::Body* taken = nullptr;
    ir::for_each_body(stmt, [&](ir::Body& arm) {
      ir::for_each_write(arm, [&](ir::VarId id) { taken = id == result ? &arm : taken; });
    });
    if (stmt.is<ir::If>() && taken != nullptr) return ir::append(out, std::move(*taken));
    out.push_back(std::move(stmt));
  });
  return body;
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
  Operand& writer = proof.operand(producer);
  std::vector<const ir::Access*> loads;
  for (const ir::Access& access : reader.kernel.accesses) {
    if (access.reads && !stores_to(reader.view(access), writer).empty()) loads.push_back(&access);
  }
  if (loads.empty()) return refuse("");
  if (std::string why = find_impurity(writer, reader); !why.empty()) return refuse(std::move(why));
  const std::optional<size_t> times = count_loads(reader.kernel, loads);
  if (!times)
    return refuse(reader.describe(*loads.front()) +
                  " is in a loop, where recomputing costs more than the traffic");
  if (!is_cheap_to_recompute(writer.kernel, *times))
    return refuse(
        absl::StrCat("recomputing ", writer.kernel.ir.name, " would cost more than its traffic"));

  Composition composition(proof.lazy_kernels, Composition::Kind::kRecomputing,
                          std::array{producer, consumer});
  std::map<size_t, Recomputation> recomputations;
  Joint joint{nullptr, Rule::kPrologue, ""};
  const ir::affine::Footprints footprints = reader.footprints(loads);
  for (const ir::affine::Footprint& load : footprints.all) {
    const View& view = reader.view(*load.access);
    const std::vector<const ir::Access*> stores = stores_to(view, writer);
    const std::string description = reader.describe(*load.access);
    const bool has_one_source = stores.size() == 1 && stores_to(view, reader).empty();
    const std::optional<Number> shift =
        has_one_source ? find_shift(writer, *stores[0], load) : std::nullopt;
    if (!shift)
      return refuse(absl::StrCat(description, " may read what ", writer.describe(*stores[0]),
                                 " has not put there"));
    const Recomputation one{
        static_cast<size_t>(stores[0] - writer.kernel.accesses.data()),
        shift->formula().is(0) ? nullptr : composition.pass("shift", ir::kI64, shift->formula())};
    const size_t index = load.access - reader.kernel.accesses.data();
    recomputations.emplace(index, one);
    composition.note(index << 32 | one.store);
    composition.note(one.shift);
    composition.stage.demands.statements += writer.kernel.statement_count;
    joint.reason = absl::StrCat(description, " recomputes ", writer.describe(*stores[0]));
    joint.link = producer->arguments[stores[0]->parameter];
  }
  if (recomputations.empty()) return refuse("");
  composition.stage.groups = consumer->groups;
  composition.stage.threads = consumer->threads;
  const Positions extents = composition.pass_extents(*producer);
  const StagePtr rewritten =
      std::move(composition).finish([=, threads = producer->threads](Inliner& inliner) {
        return write_consumer(inliner, recomputations, extents, threads);
      });
  const Joint shared = share_threads(proof, producer, rewritten, {.by_group = false});
  if (!shared.stage) return refuse(shared.reason);
  joint.stage = shared.stage;
  return joint;
}

}  // namespace sarek::jit
