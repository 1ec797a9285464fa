#include "backends/cpu/plan/access_groups.h"

#include <algorithm>
#include <array>
#include <map>

#include "backends/cpu/plan/aliasing.h"
#include "backends/cpu/plan/substitution.h"
#include "ir/analysis/variable_set.h"
#include "ir/fold.h"

namespace sarek::backends::cpu {
namespace {

using ir::Expr;
using ir::ExprKind;
using ir::Op;
using ir::Stmt;

// Statements from a group's first access to its last.
constexpr size_t kMaxGroupSpan = 256;
constexpr int64_t kMaxGroupBytes = 64;

std::span<const Stmt> within_span(std::span<const Stmt> rest) {
  return rest.subspan(1, std::min(rest.size() - 1, kMaxGroupSpan));
}

bool is_plain(const Stmt& stmt) {
  return (stmt.is<ir::Assign>() || stmt.is<ir::Load>() || stmt.is<ir::Store>()) &&
         !ir::is_volatile(stmt);
}

// Also passes the statement.
GroupedAccess access_of(const Stmt& stmt, Substitution& since_first) {
  const Expr* address = ir::parts_of(stmt).address;
  GroupedAccess access{&stmt, address != nullptr ? since_first.expand(*address) : nullptr, 0};
  since_first.pass(stmt);
  return access;
}

// A race aside, only a store that can come first changes what a load gives.
bool may_follow_store(const ir::Body& body, const Stmt& load) {
  const auto writes = [](const Stmt& stmt) {
    return stmt.is<ir::Atomic>() ||
           (stmt.is<ir::Store>() &&
            ir::root_of(stmt.as<ir::Store>()->address)->kind != ExprKind::kArray);
  };
  bool has_stored = false;
  bool follows = false;
  ir::for_each<Stmt>(body, [&](const Stmt& stmt) {
    const auto is_load = [&](const Stmt& inner) { return &inner == &load; };
    follows |=
        (has_stored && is_load(stmt)) ||
        (stmt.is<ir::While>() && ir::any_of<Stmt>(stmt, is_load) && ir::any_of<Stmt>(stmt, writes));
    has_stored |= writes(stmt);
  });
  return follows;
}

}  // namespace

AccessGrouper::AccessGrouper(const VectorProgram& program, LaunchFacts facts)
    : kernel_(program.kernel),
      facts_(facts),
      invariants_(program.assigned_once),
      values_(kernel_.variables.size()) {
  ir::for_each<Stmt>(kernel_.body, [&](const Stmt& stmt) {
    const ir::VarId* target = ir::parts_of(stmt).target;
    if (target == nullptr) return;
    const auto* assign = stmt.as<ir::Assign>();
    std::vector<Expr>& values = values_[*target];
    // Each region computes the invariants anew.
    if (assign == nullptr || values.empty() || values.front() != assign->value)
      values.push_back(assign != nullptr ? assign->value : nullptr);
  });
}

AccessGrouper::Sum AccessGrouper::split(const Expr& expr, Search& search) const {
  if (--search.budget < 0) return {expr, 0};
  if (expr->is_constant()) return {nullptr, static_cast<int32_t>(expr->bits())};
  if (expr->is_thread_id()) return {expr, expr->axis() == 1 ? search.rows : 0};
  if (expr->kind == ExprKind::kVariable) {
    const std::vector<Expr>& values = values_[expr->variable()];
    const bool is_invariant = invariants_.contains(expr->variable());
    if (values.size() != 1 || !values[0] || (search.takes_only_invariants && !is_invariant))
      return {expr, 0};
    search.is_exact &= is_invariant;
    return split(values[0], search);
  }
  search.is_exact &= expr->type.size() >= 4;
  if (expr->kind == ExprKind::kConvert && !expr->operands[0]->type.is_float()) {
    search.is_exact &= expr->operands[0]->type.size() >= 4;
    return split(expr->operands[0], search);
  }
  const bool is_offset = expr->kind == ExprKind::kOffset;
  if (!is_offset && !expr->is(Op::kAdd) && !expr->is(Op::kSub) && !expr->is(Op::kMul))
    return {expr, 0};
  const Sum a = split(expr->operands[0], search);
  const Sum b = split(expr->operands[1], search);
  const auto small = [](ir::Wide value) { return static_cast<int32_t>(value); };
  if (expr->is(Op::kMul)) {
    if (a.rest && b.rest) return {expr, 0};
    const Expr& rest = a.rest ? a.rest : b.rest;
    const Expr factor = ir::constant(ir::kI64, a.rest ? b.constant : a.constant);
    return {rest ? ir::binary(Op::kMul, rest, factor) : nullptr,
            small(ir::Wide{a.constant} * b.constant)};
  }
  const int64_t scale = is_offset ? expr->scale() : expr->is(Op::kSub) ? -1 : 1;
  const int64_t constant = small(a.constant + ir::Wide{b.constant} * scale);
  if (!b.rest || (!a.rest && scale == 1)) return {a.rest ? a.rest : b.rest, constant};
  return {ir::offset(a.rest ? a.rest : ir::constant(ir::kI64, 0), b.rest, scale), constant};
}

std::optional<int64_t> AccessGrouper::distance_between(const Expr& from, const Expr& to,
                                                       int rows) const {
  const auto sum_of = [&](const Expr& address, int below) {
    Search search{below};
    return split(address, search);
  };
  if (!ir::equal(ir::root_of(from), ir::root_of(to))) return std::nullopt;
  const Sum a = sum_of(from, 0);
  const Sum b = sum_of(to, rows);
  if (!a.rest || !b.rest || !ir::equal(a.rest, b.rest)) return std::nullopt;
  return b.constant - a.constant;
}

// Modulo 2^32. Both addresses are in terms of the same values.
std::optional<int32_t> AccessGrouper::exact_distance(const Expr& from, const Expr& to) const {
  Search search{.rows = 0, .budget = 256, .takes_only_invariants = true};
  const Sum a = split(from, search);
  const Sum b = split(to, search);
  if (!search.is_exact || !a.rest || !b.rest || !ir::equal(a.rest, b.rest)) return std::nullopt;
  return static_cast<int32_t>(b.constant - a.constant);
}

// Two signed indices from a buffer's start that are both used lie below 2^31. So their difference
// modulo 2^32 is their true one. So is that of any two places in one array.
bool AccessGrouper::is_certain(const Expr& from, const Expr& to) const {
  if (ir::root_of(from)->kind == ExprKind::kArray) return exact_distance(from, to).has_value();
  return std::ranges::all_of(std::array{from, to}, [&](const Expr& address) {
    if (address->kind != ExprKind::kOffset || address->scale() != from->scale() ||
        address->scale() <= 0)
      return false;
    const ir::ExprNode& base = *address->operands[0];
    Search search{0};
    const Sum index = split(address->operands[1], search);
    return base.kind == ExprKind::kVariable && kernel_.is_parameter(base.variable()) &&
           address->operands[1]->type == ir::kI32 && search.is_exact && search.budget > 0 &&
           ir::magnitude(ir::Wide{index.constant} * address->scale()) < ir::kI32.max() / 2;
  });
}

int64_t AccessGrouper::record_bytes(const Expr& address) const {
  Search search{0};
  const Expr rest = split(address, search).rest;
  if (!rest || rest->kind != ExprKind::kOffset) return 0;
  const Expr& index = rest->operands[1];
  return rest->scale() * (index->is(Op::kMul) && index->operands[1]->is_constant()
                              ? static_cast<int32_t>(index->operands[1]->bits())
                              : 1);
}

// Both addresses are in terms of the same values, or null if they cannot be. Other threads'
// accesses do not count, since that would be a race.
bool AccessGrouper::are_apart(const GroupedAccess& a, const GroupedAccess& b) const {
  if (have_separate_roots(kernel_, facts_, *ir::parts_of(*a.stmt).address,
                          *ir::parts_of(*b.stmt).address))
    return true;
  const std::optional<int32_t> distance =
      a.address && b.address ? exact_distance(a.address, b.address) : std::nullopt;
  return distance && (*distance >= ir::accessed_type(*a.stmt).size() ||
                      *distance <= -ir::accessed_type(*b.stmt).size());
}

AccessGroup AccessGrouper::find_loads(std::span<const Stmt> rest, int64_t stride,
                                      std::span<const Stmt* const> waiting) const {
  const ir::Load& first = *rest.front().as<ir::Load>();
  AccessGroup group = {{&rest.front(), first.address, 0}};
  AccessGroup stores;  // That a member has to pass.
  for (const Stmt* store : waiting) stores.push_back({store, nullptr, 0});
  ir::Range bytes{0, first.type.size()};
  Substitution since_first;
  since_first.pass(rest.front());
  for (const Stmt& stmt : within_span(rest)) {
    if (!is_plain(stmt)) break;
    const GroupedAccess own = access_of(stmt, since_first);
    if (stmt.is<ir::Store>()) stores.push_back(own);
    if (!stmt.is<ir::Load>() || !own.address) continue;
    const int size = ir::accessed_type(stmt).size();
    const std::optional<int64_t> distance = distance_between(first.address, own.address);
    if (!distance || size != first.type.size() || *distance % size != 0) continue;
    const ir::Range wider{std::min<ir::Wide>(bytes.low, *distance),
                          std::max<ir::Wide>(bytes.high, *distance + size)};
    if (wider.high - wider.low > std::min(stride, kMaxGroupBytes) ||
        !std::ranges::all_of(stores,
                             [&](const GroupedAccess& store) { return are_apart(store, own); }))
      continue;
    bytes = wider;
    group.push_back({&stmt, own.address, *distance, is_certain(first.address, own.address)});
  }
  return group;
}

// The stores that lie beside the first without a gap, whatever comes between them.
AccessGroup AccessGrouper::find_neighbours(std::span<const Stmt> rest, int64_t most_bytes) const {
  const ir::Store& first = *rest.front().as<ir::Store>();
  const int size = first.value->type.size();
  std::map<int64_t, const Stmt*> by_distance = {{0, &rest.front()}};
  for (const Stmt& stmt : within_span(rest)) {
    if (!is_plain(stmt)) break;
    const auto* store = stmt.as<ir::Store>();
    if (store == nullptr || store->value->type.size() != size) continue;
    if (const auto distance = distance_between(first.address, store->address))
      by_distance.emplace(*distance, &stmt);
  }
  AccessGroup group = {{&rest.front(), first.address, 0}};
  for (const int step : {size, -size}) {
    for (int64_t at = step;
         by_distance.contains(at) && (std::ssize(group) + 1) * size <= most_bytes; at += step)
      group.push_back({by_distance[at], by_distance[at]->as<ir::Store>()->address, at});
  }
  std::ranges::sort(group, {}, &GroupedAccess::stmt);
  return group;
}

AccessGroup AccessGrouper::find_stores(std::span<const Stmt> rest, int64_t stride) const {
  AccessGroup group = find_neighbours(rest, std::min(stride, kMaxGroupBytes));
  const int size = ir::accessed_type(rest.front()).size();
  AccessGroup waiting;
  size_t gapless = 0;
  Substitution since_first;
  for (const Stmt& stmt : std::span(rest.data(), group.back().stmt + 1)) {
    const GroupedAccess own = access_of(stmt, since_first);
    if (&stmt == group[waiting.size()].stmt) {
      waiting.push_back(own);
      const auto [least, most] =
          std::ranges::minmax(std::span(group).first(waiting.size()), {}, &GroupedAccess::distance);
      if (most.distance + size - least.distance == std::ssize(waiting) * size)
        gapless = waiting.size();
    } else if (!stmt.is<ir::Assign>() &&
               !std::ranges::all_of(
                   waiting, [&](const GroupedAccess& held) { return are_apart(held, own); })) {
      break;
    }
  }
  group.resize(gapless);
  return group;
}

std::optional<GroupAxes> AccessGrouper::axes_that_move(const Expr& address) const {
  constexpr ir::Bits kSmallDivisor = 1 << 16;
  std::map<ir::VarId, std::optional<GroupAxes>> seen;
  const auto axes_of = [&](const auto& self, const Expr& expr) -> std::optional<GroupAxes> {
    if (!expr) return std::nullopt;
    GroupAxes axes;
    if (expr->is(ir::Position::kGroupId) || expr->is(ir::Position::kGlobalId))
      return axes.set(expr->axis());
    const bool wraps = expr->is(Op::kRem) || expr->is(Op::kAnd);
    const bool divides = wraps || expr->is(Op::kDiv);
    const bool is_small =
        divides && expr->operands[1]->is_constant() && expr->operands[1]->bits() <= kSmallDivisor;
    if (wraps && is_small) return axes;
    const bool is_variable = expr->kind == ExprKind::kVariable;
    if (is_variable && !seen.try_emplace(expr->variable(), axes).second)
      return seen[expr->variable()];
    std::optional<GroupAxes> all = axes;
    for (const Expr& part : is_variable ? std::span<const Expr>(values_[expr->variable()])
                                        : std::span<const Expr>(expr->operands)) {
      const std::optional<GroupAxes> own = all ? self(self, part) : std::nullopt;
      all = own ? std::optional(*all | *own) : std::nullopt;
    }
    if (is_variable) seen[expr->variable()] = all;
    return all && divides && !is_small && all->any() ? std::nullopt : all;
  };
  return axes_of(axes_of, address);
}

bool AccessGrouper::is_shared(const Expr& address) const {
  const ir::ExprNode& root = *ir::root_of(address);
  return root.kind == ExprKind::kVariable && kernel_.is_parameter(root.variable()) &&
         axes_that_move(address) == GroupAxes();
}

bool AccessGrouper::is_shared_and_fixed(const Stmt& load) const {
  return is_shared(load.as<ir::Load>()->address) && !ir::contains<ir::Fence>(kernel_.body) &&
         !may_follow_store(kernel_.body, load);
}

}  // namespace sarek::backends::cpu
