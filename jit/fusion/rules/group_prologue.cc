// The prologue rule for a producer that has one group, such as a norm. On a GPU that launch costs
// more than its work, so each group of the consumer does the work again, and keeps the results in
// a scratchpad.
#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "jit/fusion/rules/producer.h"
#include "jit/fusion/rules/rules.h"
#include "jit/fusion/rules/scratchpad.h"
#include "jit/fusion/stage/cost.h"

namespace sarek::jit {
namespace {

using ir::Expr;
using ir::Op;
using ir::Position;
using ir::affine::Number;
using ir::affine::Stretch;

// In the allocation, if the producer stores each element of one run once, and nothing else.
std::optional<Stretch> find_results(Operand& producer, std::span<const ir::affine::Target> stores) {
  const ir::Access& first = *stores.front().access;
  const auto is_alike = [&](const ir::affine::Target& store) {
    return store.access->parameter == first.parameter && store.access->type == first.type;
  };
  if (!std::ranges::all_of(stores, is_alike)) return std::nullopt;
  const ir::affine::Runs runs = producer.prover.coverage(stores).value.value_or(ir::affine::Runs{});
  if (runs.size() != 1) return std::nullopt;
  const Stretch view = producer.bytes(first.parameter);
  const Stretch bytes =
      Stretch{runs.front().begin * first.type.size(), runs.front().end * first.type.size()}.shifted(
          view.begin);
  return view.contains(bytes) ? std::optional(bytes) : std::nullopt;
}

struct NormLayout {
  ir::Type element;
  uint32_t count;
  Expr keeps_stores;
  // By operand and access: the index of the first result.
  std::array<std::map<size_t, Expr>, 2> shifts = {};
};

ir::Body write_with_norm(Inliner& inliner, const NormLayout& layout) {
  const Scratchpad pad(inliner, layout.element, layout.count);
  Positions alone;
  Expr is_storing = ir::binary(Op::kNe, layout.keeps_stores, ir::word(0));
  for (const int axis : {0, 1, 2}) {
    alone.group[axis] = ir::word(0);
    alone.count[axis] = ir::word(1);
    alone.global[axis] = ir::convert(ir::kU64, ir::position(Position::kLocalId, axis));
    is_storing =
        ir::binary(Op::kAnd, is_storing,
                   ir::binary(Op::kEq, ir::position(Position::kGroupId, axis), ir::word(0)));
  }
  const auto redirecting = [&](size_t operand) {
    return [&, operand](size_t access, ir::Stmt stmt, ir::Body& out) {
      const auto shift = layout.shifts[operand].find(access);
      if (shift == layout.shifts[operand].end()) return out.push_back(std::move(stmt));
      const Expr cell = inliner.hold_element(stmt, shift->second, out);
      if (stmt.is<ir::Load>()) return pad.get(cell, stmt, out);
      pad.put(cell, stmt.as<ir::Store>()->value, out);
      out.push_back({ir::If{is_storing, {std::move(stmt)}, {}}});
    };
  };
  ir::Body body = inliner.copy(0, {alone, false, redirecting(0)});
  body.push_back({ir::Barrier{false}});
  ir::append(body, inliner.copy(1, {{}, true, redirecting(1)}));
  return body;
}

}  // namespace

Joint recompute_in_each_group(ProofContext& proof, const StagePtr& producer,
                              const StagePtr& consumer, bool keeps_stores) {
  const auto refuse = [](std::string reason) {
    return Joint{nullptr, Rule::kPrologue, std::move(reason)};
  };
  Operand& writer = proof.operand(producer);
  const Operand& reader = proof.operand(consumer);
  if (std::string why = find_interference(writer, reader); !why.empty())
    return refuse(std::move(why));
  const std::vector<const ir::Access*> loads = reader.in_conflict_with(writer);
  if (loads.empty() && !keeps_stores) return {consumer, Rule::kPrologue, ""};
  if (producer->threads != consumer->threads) return refuse("their groups differ in shape");
  if (std::string why = object_to_going_first(writer); !why.empty()) return refuse(std::move(why));

  std::vector<ir::affine::Target> stores;
  for (const ir::Access& access : writer.kernel.accesses) {
    if (access.writes) stores.push_back({&access});
  }
  const std::optional<Stretch> results =
      stores.empty() ? std::nullopt : find_results(writer, stores);
  if (!results)
    return refuse(writer.kernel.ir.name + " does not store one run of elements, each once");
  const ir::Access& store = *stores.front().access;
  const int size = store.type.size();
  const uint64_t bytes =
      std::bit_ceil(static_cast<uint64_t>((results->end - results->begin).specialise()));
  if (std::string why = object_to_repeating(proof, *consumer, bytes); !why.empty())
    return refuse(std::move(why));

  Composition composition(proof.lazy_kernels, Writing::kGroupPrologue,
                          std::array{producer, consumer});
  NormLayout layout{store.type, static_cast<uint32_t>(bytes / size),
                    composition.pass("keeps_stores", ir::kU32, {{}, keeps_stores ? 1 : 0})};
  composition.note(layout.count);
  std::map<std::pair<size_t, ir::VarId>, Expr> by_parameter;
  const auto redirect = [&](size_t operand, const Operand& own, const ir::Access& access) {
    const Number distance = results->begin - own.bytes(access.parameter).begin;
    const auto [shift, is_new] = by_parameter.try_emplace({operand, access.parameter});
    if (is_new)
      shift->second = composition.pass("shift", ir::kI32, distance.divided_by(size).formula());
    layout.shifts[operand][&access - own.kernel.accesses.data()] = shift->second;
    composition.note(operand << 32 | (&access - own.kernel.accesses.data()));
    return distance.is_multiple_of(size);
  };
  for (const ir::affine::Target& own : stores) redirect(0, writer, *own.access);
  const ir::affine::Footprints footprints = reader.footprints(loads);
  for (const ir::affine::Footprint& load : footprints.all) {
    if (!load.access->is_direct || load.size() != size || !steps_by_whole_elements(*load.access) ||
        load.certainly_leaves_its_view() || !results->contains(load.bytes()) ||
        !redirect(1, reader, *load.access))
      return refuse(absl::StrCat(reader.describe(*load.access), " may read what ",
                                 writer.describe(store), " has not put there"));
  }

  composition.stage.groups = consumer->groups;
  composition.stage.derivation = {Writing::kGroupPrologue, {producer, consumer}};
  composition.stage.demands += Scratchpad::demands(bytes);
  composition.overlay(std::array{producer, consumer});
  return {
      std::move(composition).finish([layout](Inliner& inliner) {
        return write_with_norm(inliner, layout);
      }),
      Rule::kPrologue,
      absl::StrCat("each group of ", reader.kernel.ir.name, " recomputes ", writer.describe(store)),
      producer->arguments[store.parameter]};
}

}  // namespace sarek::jit
