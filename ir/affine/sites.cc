#include "ir/affine/sites.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "ir/fold.h"

namespace sarek::ir::affine {
namespace {

struct Branches {
  Guard if_true;
  Guard if_false;
};

// An integer's form is congruent to it modulo 2^bits. Wrapping is checked only where it could show:
// at comparisons, divisions and widenings. A bool has a form only when it is constant.
struct Value {
  std::optional<Form> form = std::nullopt;
  bool is_data = false;
  std::shared_ptr<const Branches> branches = nullptr;

  bool is_constant() const { return form && form->is_constant(); }
  bool is_fixed() const { return is_constant() && !form->constant.moves(); }
  Bits bits(Type type) const { return wrap(type, static_cast<uint64_t>(form->constant.pin())); }
};

Value known(Number number) {
  Value value;
  value.form.emplace().constant = number;
  return value;
}

Value known(Type type, Bits bits) { return known(to_integer(type, bits)); }

Guard unexplained(bool is_data) { return {{}, is_data, !is_data}; }

Guard guard_of(const Value& condition, bool outcome) {
  if (!condition.branches) return unexplained(condition.is_data);
  return outcome ? condition.branches->if_true : condition.branches->if_false;
}

Guard both(Guard a, const Guard& b) {
  constexpr size_t kMaxConstraints = 64;
  for (const Form& constraint : b.constraints) {
    if (std::ranges::find(a.constraints, constraint) != a.constraints.end()) continue;
    a.has_other_form |= a.constraints.size() == kMaxConstraints;
    if (a.constraints.size() < kMaxConstraints) a.constraints.push_back(constraint);
  }
  a.depends_on_data |= b.depends_on_data;
  a.has_other_form |= b.has_other_form;
  return a;
}

Value decided_by(Guard if_true, Guard if_false) {
  const bool is_data = if_true.depends_on_data || if_false.depends_on_data;
  return {std::nullopt, is_data,
          std::make_shared<Branches>(Branches{std::move(if_true), std::move(if_false)})};
}

Value negate(const Value& condition) {
  if (condition.is_constant()) return known(kBool, condition.bits(kBool) ^ 1);
  return decided_by(guard_of(condition, false), guard_of(condition, true));
}

Value conjoin(const Value& a, const Value& b) {
  if (a.is_constant()) return a.bits(kBool) != 0 ? b : a;
  if (b.is_constant()) return conjoin(b, a);
  const Guard either_fails{{}, a.is_data || b.is_data, !(a.is_data && b.is_data)};
  return decided_by(both(guard_of(a, true), guard_of(b, true)), either_fails);
}

class SiteFinder {
 public:
  SiteFinder(const Slice& slice, const Launch& launch, DigitSpace& space)
      : slice_(slice), launch_(launch), space_(space) {}

  // Returns whether control can reach the end of `nodes`, under what `path` then holds.
  bool walk(const std::vector<Slice::Node>& nodes, Guard& path) {
    return std::ranges::all_of(nodes, [&](const Slice::Node& node) { return step(node, path); });
  }

  std::vector<Site> sites;

 private:
  Value at_least_zero(const Form& form) const {
    const auto [low, high] = space_.range(form);
    if (low >= 0 || high < 0) return known(kBool, low >= 0 ? 1 : 0);
    return decided_by({{form}}, {{form * -1 + -1}});
  }

  Value compare(Op op, const Form& left, const Form& right) const {
    const Form difference = right - left;
    if (op == Op::kLt) return at_least_zero(difference + -1);
    if (op == Op::kLe) return at_least_zero(difference);
    const Value equal = conjoin(at_least_zero(difference), at_least_zero(difference * -1));
    return op == Op::kEq ? equal : negate(equal);
  }

  // Division by a constant, and the shifts and masks that are divisions.
  std::optional<Form> divide(Op op, Type type, const Form& dividend, Wide by) {
    if (op == Op::kShr) by = Wide{1} << (static_cast<int>(by) & (type.bits() - 1));
    if (op == Op::kAnd && (by < 0 || (by & (by + 1)) != 0)) return std::nullopt;
    if (op == Op::kAnd) ++by;
    // C rounds a quotient towards zero, which is downwards only if it is not negative.
    const bool truncates = op == Op::kDiv || op == Op::kRem;
    if (by <= 0 || (truncates && space_.range(dividend).low < 0)) return std::nullopt;
    const auto parts = space_.divide(dividend, by);
    if (!parts) return std::nullopt;
    return op == Op::kDiv || op == Op::kShr ? parts->first : parts->second;
  }

  // The operations that commute with wrapping.
  static std::optional<Form> ring_operation(Op op, Type type, const Form& left, const Form& right) {
    const Form a = DigitSpace::reduce(left, type);
    const Form b = DigitSpace::reduce(right, type);
    if (op == Op::kNeg) return a * -1;
    if (op == Op::kNot) return a * -1 + -1;
    if (op == Op::kAdd) return a + b;
    if (op == Op::kSub) return a - b;
    if (op == Op::kMul && b.is_constant() && !b.constant.moves()) return a * b.constant.pin();
    if (op == Op::kMul && a.is_constant()) return b * a.constant.pin();
    if (op == Op::kMul && b.is_constant()) return a * b.constant.pin();
    if (op == Op::kShl && b.is_constant()) {
      return a * (Wide{1} << (static_cast<int>(b.constant.pin()) & (type.bits() - 1)));
    }
    return std::nullopt;
  }

  Value integer_operation(Op op, Type type, const Form& a, const Form& b) {
    if (const auto result = ring_operation(op, type, space_.refresh(a), space_.refresh(b))) {
      return {DigitSpace::reduce(*result, type)};
    }
    std::optional<Form> left = space_.fit(a, type);
    std::optional<Form> right = space_.fit(b, type);
    if (!left || !right) return {};
    if (is_comparison(op)) return compare(op, *left, *right);
    if (op == Op::kMin || op == Op::kMax) {
      const auto [low, high] = space_.range(*right - *left);
      if (low < 0 && high > 0) return {};
      return {(low >= 0) == (op == Op::kMin) ? left : right};
    }
    if (op == Op::kAnd && left->is_constant()) std::swap(left, right);
    const bool divides = op == Op::kDiv || op == Op::kRem || op == Op::kShr || op == Op::kAnd;
    if (!divides || !right->is_constant()) return {};
    return {divide(op, type, *left, right->constant.pin())};
  }

  // Whether the result moves in step with two constants, of which at least one moves.
  static bool is_linear(Op op, const Value& a, const Value& b) {
    if (op == Op::kMul) return a.is_fixed() || b.is_fixed();
    return op == Op::kAdd || op == Op::kSub || op == Op::kNeg || op == Op::kNot ||
           (op == Op::kShl && b.is_fixed());
  }

  Value operate(const ExprNode& node) {
    const Type type = node.operands[0]->type;
    if (type.is_float() || type.is_pointer()) return {std::nullopt, true};
    const Value a = value_of(*node.operands[0]);
    const Value b = node.operands.size() > 1 ? value_of(*node.operands[1]) : known(type, 0);
    if (a.is_fixed() && b.is_fixed()) {
      return known(node.type, evaluate(node.op(), type, a.bits(type), b.bits(type)));
    }
    if (a.is_constant() && b.is_constant() && !is_comparison(node.op()) &&
        !is_linear(node.op(), a, b)) {
      if (node.type == type)
        return known(Number::evaluate(node.op(), type, a.form->constant, b.form->constant));
      return known(node.type, evaluate(node.op(), type, a.bits(type), b.bits(type)));
    }
    if (type.is_bool()) {
      if (node.is(Op::kNot)) return negate(a);
      if (node.is(Op::kAnd)) return conjoin(a, b);
      if (node.is(Op::kOr)) return negate(conjoin(negate(a), negate(b)));
    }
    if (type.is_bool() || !a.form || !b.form) return {std::nullopt, a.is_data || b.is_data};
    return integer_operation(node.op(), type, *a.form, *b.form);
  }

  Value converted(const ExprNode& node) {
    const Type from = node.operands[0]->type;
    if (from.is_float() || from.is_pointer()) return {std::nullopt, true};
    const Value value = value_of(*node.operands[0]);
    if (value.is_fixed()) {
      return known(node.type, evaluate_conversion(from, node.type, value.bits(from)));
    }
    if (!value.form) return {std::nullopt, value.is_data};
    if (node.type.is_bool()) return integer_operation(Op::kNe, from, *value.form, {});
    return {node.type.size() <= from.size() ? value.form : space_.fit(*value.form, from)};
  }

  Value value_of(const ExprNode& node) {
    if (node.type.is_float() || node.type.is_pointer()) return {std::nullopt, true};
    switch (node.kind) {
      case ExprKind::kConstant: return known(node.type, node.bits());
      case ExprKind::kVariable: return lookup(node.variable(), node.type);
      case ExprKind::kPosition: return {space_.position(node.position(), node.axis())};
      case ExprKind::kConvert:
      case ExprKind::kBitcast: return converted(node);
      case ExprKind::kOperation: return operate(node);
      case ExprKind::kSelect: {
        const Value test = value_of(*node.operands[0]);
        if (!test.is_constant()) return {};
        return value_of(*node.operands[test.bits(kBool) != 0 ? 1 : 2]);
      }
      case ExprKind::kArray:
      case ExprKind::kOffset:
      case ExprKind::kMath: break;  // Never integers.
    }
    return {};
  }

  Value lookup(VarId id, Type type) {
    if (slice_.kernel->is_parameter(id)) {
      const Number argument = launch_.scalar(id);
      return known(type.is_bool() ? argument.pin() : argument);
    }
    for (auto binding = bindings_.rbegin(); binding != bindings_.rend(); ++binding) {
      if (binding->first == id) return binding->second;
    }
    return known(type, 0);
  }

  void forget(const Slice::Node& node) {
    for (const VarId id : node.written) bindings_.emplace_back(id, Value{});
  }

  // After a statement that some threads may have jumped out of, the rest runs under less than
  // `path` says.
  void weaken(Guard& path, size_t jumps_before) const {
    for (size_t i = jumps_before; i < jumps_.size(); ++i) {
      path.has_other_form = true;
      path.depends_on_data |= jumps_[i].depends_on_data;
    }
  }

  bool branch(const Slice::Node& node, const Value& test, Guard& path) {
    if (test.is_constant()) return walk(node.bodies[test.bits(kBool) != 0 ? 0 : 1], path);
    const size_t jumps_before = jumps_.size();
    const auto bindings_before = std::ssize(bindings_);
    Guard then_path = both(path, guard_of(test, true));
    Guard else_path = both(path, guard_of(test, false));
    const bool then_ends = walk(node.bodies[0], then_path);
    const Bindings then_bindings(bindings_.begin() + bindings_before, bindings_.end());
    bindings_.resize(bindings_before);
    const bool else_ends = walk(node.bodies[1], else_path);
    if (then_ends && else_ends) {
      bindings_.insert(bindings_.end(), then_bindings.begin(), then_bindings.end());
      // Data in either branch's value, or in the choice between them, makes the result data.
      Bindings merged;
      for (const VarId id : node.written) {
        const auto is_data = [&](const auto& binding) {
          return binding.first == id && binding.second.is_data;
        };
        merged.emplace_back(
            id, Value{std::nullopt, test.is_data || std::any_of(bindings_.begin() + bindings_before,
                                                                bindings_.end(), is_data)});
      }
      bindings_.resize(bindings_before);
      bindings_.insert(bindings_.end(), merged.begin(), merged.end());
      weaken(path, jumps_before);
    } else if (then_ends) {
      bindings_.resize(bindings_before);
      bindings_.insert(bindings_.end(), then_bindings.begin(), then_bindings.end());
      path = std::move(then_path);
    } else {
      path = std::move(else_path);
    }
    return then_ends || else_ends;
  }

  bool loop(const Slice::Node& node, const Expr& condition, Guard& path) {
    const size_t jumps_before = jumps_.size();
    forget(node);
    const Value test = value_of(*condition);
    Guard inside = test.is_constant() ? path : both(path, guard_of(test, true));
    inside.has_other_form = true;
    ++loop_depth_;
    walk(node.bodies[0], inside);
    --loop_depth_;
    forget(node);
    weaken(path, jumps_before);
    return true;
  }

  bool block(const Slice::Node& node, Label label, Guard& path) {
    const size_t jumps_before = jumps_.size();
    Guard inside = path;
    const bool ends = walk(node.bodies[0], inside);
    if (std::erase_if(jumps_, [&](const Jump& jump) { return jump.label == label; }) == 0) {
      path = std::move(inside);
      return ends;
    }
    forget(node);
    weaken(path, jumps_before);
    return true;
  }

  bool jump(Label label, const Guard& path) {
    jumps_.push_back({label, path.depends_on_data});
    return false;
  }

  bool access(const Slice::Node& node, const Guard& path) {
    if (node.target >= 0) {
      const Value offset = value_of(*node.offset);
      const Form origin{{}, slice_.targets[node.target].origin};
      sites.push_back({node.target, path,
                       offset.form ? space_.fit(*offset.form - origin, kI64) : std::nullopt,
                       offset.is_data, loop_depth_ > 0});
    }
    for (const VarId id : node.written) bindings_.emplace_back(id, Value{std::nullopt, true});
    return true;
  }

  bool step(const Slice::Node& node, Guard& path) {
    return node.stmt->match(
        [&](const Assign& s) {
          bindings_.emplace_back(s.target, value_of(*s.value));
          return true;
        },
        [&](const Load&) { return access(node, path); },
        [&](const Store&) { return access(node, path); },
        [&](const Atomic&) { return access(node, path); },
        [&](const If& s) { return branch(node, value_of(*s.condition), path); },
        [&](const While& s) { return loop(node, s.condition, path); },
        [&](const Block& s) { return block(node, s.label, path); },
        [&](const Exit& s) { return jump(s.label, path); },
        [&](const Return&) { return jump(kReturnLabel, path); },
        [](const Barrier&) { return true; }, [](const Fence&) { return true; });
  }

  struct Jump {
    Label label;
    bool depends_on_data;
  };
  using Bindings = std::vector<std::pair<VarId, Value>>;  // The last one of a variable counts.

  const Slice& slice_;
  const Launch& launch_;
  DigitSpace& space_;
  Bindings bindings_;
  std::vector<Jump> jumps_;  // Those whose targets lie ahead.
  int loop_depth_ = 0;
};

}  // namespace

std::vector<Site> find_sites(const Slice& slice, const Launch& launch, DigitSpace& space) {
  for (const int axis : {0, 1, 2}) {
    if (launch.global_size(axis) == 0) return {};
  }
  SiteFinder finder(slice, launch, space);
  Guard everywhere;
  finder.walk(slice.body, everywhere);
  for (Site& site : finder.sites) {
    for (Form& constraint : site.guard.constraints) constraint = space.refresh(constraint);
    if (!site.offset) continue;
    site.offset = space.refresh(*site.offset);
    const auto [low, high] = space.range(*site.offset);
    if (low < -kMaxOffset || high > kMaxOffset) site.offset.reset();
  }
  return std::move(finder.sites);
}

}  // namespace sarek::ir::affine
