#include "backends/cpu/plan/accumulators.h"

#include <utility>

#include "backends/cpu/plan/aliasing.h"
#include "backends/cpu/plan/substitution.h"

namespace sarek::backends::cpu {
namespace {

// Beyond that they would be spilt, and each one costs a pass over the loop.
constexpr int kMaxAccumulators = 16;

// Nothing in it lets another thread look, or cuts an iteration short.
bool is_self_contained(const ir::Body& body) {
  return !ir::any_of<ir::Stmt>(body, [](const ir::Stmt& stmt) {
    return ir::is_volatile(stmt) ||
           !(stmt.is<ir::Assign>() || stmt.is<ir::Load>() || stmt.is<ir::Store>() ||
             stmt.is<ir::If>() || stmt.is<ir::While>());
  });
}

bool accesses_the_same(const ir::Stmt& stmt, const ir::Store& store) {
  const ir::Expr* address = ir::parts_of(stmt).address;
  return address != nullptr && ir::equal(*address, store.address) &&
         ir::accessed_type(stmt) == store.value->type;
}

std::optional<ir::Store> find_accumulator(const ir::Kernel& kernel, LaunchFacts facts,
                                          const ir::Body& body) {
  const ir::VariableSet written = written_by(body);
  for (const ir::Stmt& stmt : body) {
    const auto* store = stmt.as<ir::Store>();
    if (store == nullptr || store->value->type.is_pointer() || reads_any(store->address, written))
      continue;
    const auto may_interfere = [&](const ir::Stmt& other) {
      const ir::Expr* address = ir::parts_of(other).address;
      return address != nullptr && !accesses_the_same(other, *store) &&
             !have_separate_roots(kernel, facts, *address, store->address);
    };
    if (!ir::any_of<ir::Stmt>(body, may_interfere)) return *store;
  }
  return std::nullopt;
}

// With the constant that the counter has just been given, it is the same for all threads.
ir::Expr first_test(const ir::While& loop, const ir::Body& before) {
  const auto* start = before.empty() ? nullptr : before.back().as<ir::Assign>();
  if (start == nullptr || !start->value->is_constant()) return loop.condition;
  return ir::rewrite(loop.condition, [&](const ir::Expr& expr) {
    return expr->kind == ir::ExprKind::kVariable && expr->variable() == start->target ? start->value
                                                                                      : expr;
  });
}

}  // namespace

bool promote_accumulators(ir::Kernel& kernel, LaunchFacts facts) {
  bool has_changed = false;
  ir::rewrite_statements(kernel.body, [&](ir::Stmt stmt, ir::Body& out) {
    auto* const loop = stmt.as<ir::While>();
    ir::Body loads;
    ir::Body stores;
    for (int left = loop != nullptr && is_self_contained(loop->body) ? kMaxAccumulators : 0;
         left > 0; --left) {
      const std::optional<ir::Store> store = find_accumulator(kernel, facts, loop->body);
      if (!store) break;
      const ir::Type type = store->value->type;
      const ir::VarId kept = kernel.add_variable("", type);
      ir::rewrite_statements(loop->body, [&](ir::Stmt inner, ir::Body& rest) {
        if (accesses_the_same(inner, *store)) {
          inner.node = inner.is<ir::Load>()
                           ? ir::Assign{inner.as<ir::Load>()->target, kernel.read(kept)}
                           : ir::Assign{kept, inner.as<ir::Store>()->value};
        }
        rest.push_back(std::move(inner));
      });
      loads.push_back({ir::Load{kept, type, store->address, store->attributes}, stmt.location});
      stores.push_back(
          {ir::Store{store->address, kernel.read(kept), store->attributes}, stmt.location});
    }
    if (loads.empty()) return out.push_back(std::move(stmt));
    has_changed = true;
    // A loop that does not run may have no right to the address.
    const ir::Expr runs = first_test(*loop, out);
    const ir::Location location = stmt.location;
    loads.push_back(std::move(stmt));
    ir::append(loads, std::move(stores));
    out.push_back({ir::If{runs, std::move(loads), {}}, location});
  });
  return has_changed;
}

}  // namespace sarek::backends::cpu
