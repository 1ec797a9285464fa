#include "ir/affine/values.h"

#include <algorithm>

namespace sarek::ir::affine {
namespace {

Value known(Number number) {
  Value value;
  value.form.emplace().constant = number;
  return value;
}

Value known(Type type, Bits bits) { return known(to_integer(type, bits)); }

Predicate unexplained(bool is_data) { return {{}, is_data, !is_data}; }

Value decided_by(Predicate if_true, Predicate if_false) {
  const bool is_data = if_true.depends_on_data || if_false.depends_on_data;
  return {std::nullopt, is_data,
          std::make_shared<Branches>(Branches{std::move(if_true), std::move(if_false)})};
}

Value negate(const Value& condition) {
  if (condition.is_constant()) return known(kBool, condition.bits(kBool) ^ 1);
  return decided_by(predicate_of(condition, false), predicate_of(condition, true));
}

Value conjoin(const Value& a, const Value& b) {
  if (a.is_constant()) return a.bits(kBool) != 0 ? b : a;
  if (b.is_constant()) return conjoin(b, a);
  const Predicate either_fails{{}, a.is_data || b.is_data, !(a.is_data && b.is_data)};
  return decided_by(both(predicate_of(a, true), predicate_of(b, true)), either_fails);
}

// The operations that commute with wrapping.
std::optional<Form> ring_operation(Op op, Type type, const Form& left, const Form& right) {
  const Form a = DigitSpace::reduce(left, type);
  const Form b = DigitSpace::reduce(right, type);
  if (op == Op::kNeg) return a * -1;
  if (op == Op::kNot) return a * -1 + -1;
  if (op == Op::kAdd) return a + b;
  if (op == Op::kSub) return a - b;
  if (op == Op::kMul && b.is_constant() && !b.constant.moves()) return a * b.constant.specialise();
  if (op == Op::kMul && a.is_constant()) return b * a.constant.specialise();
  if (op == Op::kMul && b.is_constant()) return a * b.constant.specialise();
  if (op == Op::kShl && b.is_constant()) {
    return a * (Wide{1} << (static_cast<int>(b.constant.specialise()) & (type.bits() - 1)));
  }
  return std::nullopt;
}

// Whether the result moves in step with two constants, of which at least one moves.
bool is_linear(Op op, const Value& a, const Value& b) {
  if (op == Op::kMul) return a.is_fixed() || b.is_fixed();
  return op == Op::kAdd || op == Op::kSub || op == Op::kNeg || op == Op::kNot ||
         (op == Op::kShl && b.is_fixed());
}

}  // namespace

Predicate predicate_of(const Value& condition, bool outcome) {
  if (!condition.branches) return unexplained(condition.is_data);
  return outcome ? condition.branches->if_true : condition.branches->if_false;
}

Predicate both(Predicate a, const Predicate& b) {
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

Value Evaluator::at_least_zero(const Form& form) const {
  const auto [low, high] = space_.range(form);
  if (low >= 0 || high < 0) return known(kBool, low >= 0 ? 1 : 0);
  return decided_by({{form}}, {{form * -1 + -1}});
}

Value Evaluator::compare(Op op, const Form& left, const Form& right) const {
  const Form difference = right - left;
  if (op == Op::kLt) return at_least_zero(difference + -1);
  if (op == Op::kLe) return at_least_zero(difference);
  const Value equal = conjoin(at_least_zero(difference), at_least_zero(difference * -1));
  return op == Op::kEq ? equal : negate(equal);
}

// Division by a constant, and the shifts and masks that are divisions.
std::optional<Form> Evaluator::divide(Op op, Type type, const Form& dividend, Wide by) {
  if (op == Op::kShr) by = Wide{1} << (static_cast<int>(by) & (type.bits() - 1));
  if (op == Op::kAnd && (by < 0 || (by & (by + 1)) != 0)) return std::nullopt;
  if (op == Op::kAnd) ++by;
  // C rounds a quotient towards zero, which is downwards only if it is not negative.
  const bool truncates = op == Op::kDiv || op == Op::kRem;
  if (by <= 0) return std::nullopt;
  const auto [low, high] = space_.range(dividend);
  if (truncates && low < 0 && space_.range(dividend, known_).low < 0) return std::nullopt;
  const bool wants_quotient = op == Op::kDiv || op == Op::kShr;
  if (const auto parts = space_.divide(dividend, by))
    return wants_quotient ? parts->first : parts->second;
  if (!space_.is_open()) return std::nullopt;
  std::optional<Form> quotient = space_.add_auxiliary(
      {Auxiliary::Kind::kQuotient, dividend, {{}, by}}, {low.divided_by(by), high.divided_by(by)});
  if (!quotient || wants_quotient) return quotient;
  return space_.refresh(dividend) - *quotient * by;
}

std::optional<Form> Evaluator::choose(Op op, const Form& left, const Form& right) {
  const auto [low, high] = space_.range(right - left);
  if (low >= 0 || high <= 0) return (low >= 0) == (op == Op::kMin) ? left : right;
  if (!space_.is_open()) return std::nullopt;
  const Extremes a = space_.range(left);
  const Extremes b = space_.range(right);
  const auto pick = [&](Number x, Number y) { return (x < y) == (op == Op::kMin) ? x : y; };
  return space_.add_auxiliary(
      {op == Op::kMin ? Auxiliary::Kind::kMin : Auxiliary::Kind::kMax, left, right},
      {pick(a.low, b.low), pick(a.high, b.high)});
}

Value Evaluator::integer_operation(Op op, Type type, const Form& a, const Form& b) {
  if (const auto result = ring_operation(op, type, space_.refresh(a), space_.refresh(b))) {
    return {DigitSpace::reduce(*result, type)};
  }
  std::optional<Form> left = space_.fit(a, type, known_);
  std::optional<Form> right = space_.fit(b, type, known_);
  if (!left || !right) return {};
  if (is_comparison(op)) return compare(op, *left, *right);
  if (op == Op::kMin || op == Op::kMax) return {choose(op, *left, *right)};
  if (op == Op::kAnd && left->is_constant()) std::swap(left, right);
  const bool divides = op == Op::kDiv || op == Op::kRem || op == Op::kShr || op == Op::kAnd;
  if (!divides || !right->is_constant()) return {};
  return {divide(op, type, *left, right->constant.specialise())};
}

Value Evaluator::operate(const ExprNode& node) {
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

Value Evaluator::converted(const ExprNode& node) {
  const Type from = node.operands[0]->type;
  if (from.is_float() || from.is_pointer()) return {std::nullopt, true};
  const Value value = value_of(*node.operands[0]);
  if (value.is_fixed()) {
    return known(node.type, evaluate_conversion(from, node.type, value.bits(from)));
  }
  if (!value.form) return {std::nullopt, value.is_data};
  if (node.type.is_bool()) return integer_operation(Op::kNe, from, *value.form, {});
  return {node.type.size() <= from.size() ? value.form : space_.fit(*value.form, from, known_)};
}

Value Evaluator::value_of(const ExprNode& node) {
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
    case ExprKind::kLibrary: return value_of(*node.operands.back());
    case ExprKind::kPacked:
    case ExprKind::kAssembly: return {std::nullopt, true};
    case ExprKind::kArray:
    case ExprKind::kOffset:
    case ExprKind::kMath: break;  // Never integers.
  }
  return {};
}

Value Evaluator::lookup(VarId id, Type type) {
  if (kernel_.is_parameter(id)) {
    const Number argument = launch_.scalar(id);
    return known(type.is_bool() ? argument.specialise() : argument);
  }
  for (auto binding = bindings_.rbegin(); binding != bindings_.rend(); ++binding) {
    if (binding->first == id) return binding->second;
  }
  return known(type, 0);
}

std::optional<Form> Evaluator::exactly(const Expr& integer) {
  const Value value = value_of(*integer);
  return value.form ? space_.fit(*value.form, integer->type, known_) : std::nullopt;
}

}  // namespace sarek::ir::affine
