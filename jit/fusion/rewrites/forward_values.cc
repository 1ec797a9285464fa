// A cell is one address of each thread, which no other thread and no other statement writes. Its
// value can live in a variable.
#include <algorithm>
#include <utility>

#include "ir/fold.h"
#include "jit/fusion/rules/rules.h"
#include "jit/fusion/stage/composition.h"

namespace sarek::jit {
namespace {

using ir::affine::Footprint;
using ir::affine::Form;
using ir::affine::Scope;
using Cell = std::vector<const Footprint*>;  // In program order.

struct Treatment {
  std::optional<uint32_t> cell;
  bool is_needless = false;  // A load of what the variable holds, or a store that another replaces.
};

// Whether each thread that reaches `given` reaches `other`, too.
bool also_runs(const Footprint& given, const Footprint& other) {
  const auto is_implied = [&](const Form& needed) {
    return std::ranges::any_of(given.site.predicate.constraints, [&](const Form& known) {
      return known.terms == needed.terms && known.constant <= needed.constant;
    });
  };
  return other.site.predicate.exact() &&
         std::ranges::all_of(other.site.predicate.constraints, is_implied);
}

class Planner {
 public:
  Planner(const Operand& operand, bool keeps_stores, bool may_specialise)
      : operand_(operand),
        keeps_stores_(keeps_stores),
        footprints_(operand.footprints(overlapping_accesses())),
        treatments(operand.kernel.accesses.size()) {
    for (const Cell& cell : find_cells()) {
      if (cell.size() > 1 && !is_touched_by_others(cell, &ir::Access::writes) &&
          is_private(cell, may_specialise))
        plan(cell);
    }
  }

 private:
  bool overlap(const ir::Access& a, const ir::Access& b) const {
    return operand_.view(a).overlaps(operand_.view(b));
  }

  std::vector<const ir::Access*> overlapping_accesses() const {
    std::vector<const ir::Access*> accesses;
    for (const ir::Access& own : operand_.kernel.accesses) {
      const auto meets = [&](const ir::Access& other) {
        return &other != &own && overlap(own, other);
      };
      if (std::ranges::any_of(operand_.kernel.accesses, meets)) accesses.push_back(&own);
    }
    return accesses;
  }

  std::vector<Cell> find_cells() const {
    std::vector<Cell> cells;
    for (const Footprint& own : footprints_.all) {
      if (!own.access->is_plain() || !own.site.offset || own.site.in_loop) continue;
      const auto cell = std::ranges::find_if(cells, [&](const Cell& known) {
        const Footprint& first = *known.front();
        return overlap(*first.access, *own.access) && first.size() == own.size() &&
               *first.site.offset == *own.site.offset;
      });
      (cell != cells.end() ? *cell : cells.emplace_back()).push_back(&own);
    }
    return cells;
  }

  bool is_touched_by_others(const Cell& cell, bool ir::Access::* how) const {
    return std::ranges::any_of(footprints_.all, [&](const Footprint& other) {
      return other.access->*how && std::ranges::count(cell, &other) == 0 &&
             std::ranges::any_of(cell, [&](const Footprint* own) {
               return overlap(*own->access, *other.access) &&
                      may_meet(*own, other, Scope::kAnywhere);
             });
    });
  }

  static bool is_private(const Cell& cell, bool may_specialise) {
    return std::ranges::none_of(cell, [&](const Footprint* store) {
      return store->access->writes && std::ranges::any_of(cell, [&](const Footprint* other) {
               return may_specialise
                          ? find_collision(*store, *other, Scope::kBetweenThreads).has_value()
                          : may_meet(*store, *other, Scope::kBetweenThreads);
             });
    });
  }

  Treatment& treatment_of(const Footprint* footprint) {
    return treatments[footprint->access - operand_.kernel.accesses.data()];
  }

  void plan(const Cell& cell) {
    for (auto load = cell.begin(); load != cell.end(); ++load) {
      const auto comes_first = [&](const Footprint* earlier) {
        return also_runs(**load, *earlier);
      };
      treatment_of(*load).is_needless =
          (*load)->access->reads && std::any_of(cell.begin(), load, comes_first);
    }
    const bool may_drop = !keeps_stores_ && !is_touched_by_others(cell, &ir::Access::reads);
    for (auto store = cell.begin(); may_drop && store != cell.end(); ++store) {
      if (!(*store)->access->writes) continue;
      const auto next = std::find_if(store + 1, cell.end(), [&](const Footprint* later) {
        return later->access->writes ? also_runs(**store, *later)
                                     : !treatment_of(later).is_needless;
      });
      treatment_of(*store).is_needless = next != cell.end() && (*next)->access->writes;
    }
    if (std::ranges::none_of(cell,
                             [&](const Footprint* own) { return treatment_of(own).is_needless; }))
      return;
    for (const Footprint* own : cell) treatment_of(own).cell = types.size();
    types.push_back(cell.front()->access->type);
  }

  const Operand& operand_;
  const bool keeps_stores_;
  const ir::affine::Footprints footprints_;

 public:
  std::vector<Treatment> treatments;  // By access.
  std::vector<ir::Type> types;        // By cell.
};

void append_treated(ir::Stmt stmt, const ir::Expr& kept, bool is_needless, ir::Body& out) {
  const ir::Location where = stmt.location;
  const auto keep = [&](const ir::Expr& value) {
    return ir::Stmt{ir::Assign{kept->variable(), ir::bitcast(kept->type, value)}, where};
  };
  if (auto* store = stmt.as<ir::Store>()) {
    out.push_back(keep(store->value));
    store->value = ir::bitcast(store->value->type, kept);
    if (!is_needless) out.push_back(std::move(stmt));
    return;
  }
  const ir::Load load = *stmt.as<ir::Load>();
  if (is_needless)
    return out.push_back({ir::Assign{load.target, ir::bitcast(load.type, kept)}, where});
  ir::append(out, {std::move(stmt), keep(ir::variable(load.type, load.target))});
}

}  // namespace

StagePtr forward_values(ProofContext& proof, const StagePtr& stage, bool may_specialise) {
  const Planner planner(proof.operand(stage), proof.keeps_stores, may_specialise);
  if (planner.types.empty()) return stage;
  Composition composition(proof.lazy_kernels, Writing::kForwarding, {&stage, 1});
  for (const auto& [cell, is_needless] : planner.treatments)
    composition.note(uint64_t{cell ? *cell + 1 : 0} << 1 | (is_needless ? 1 : 0));
  return std::move(composition)
      .finish([treatments = planner.treatments, types = planner.types](Inliner& inliner) {
        std::vector<ir::Expr> kept;
        kept.reserve(types.size());
        for (const ir::Type type : types) kept.push_back(inliner.add_keeper("kept", type));
        return inliner.copy(0, {{}, true, [&](size_t access, ir::Stmt stmt, ir::Body& out) {
                                  const auto& [cell, is_needless] = treatments[access];
                                  if (!cell) return out.push_back(std::move(stmt));
                                  append_treated(std::move(stmt), kept[*cell], is_needless, out);
                                }});
      });
}

}  // namespace sarek::jit
