#include "ir/affine/number.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/value.h"

namespace sarek::ir::affine {
namespace {

// What would exceed these is specialised instead, so that a formula is cheap and cannot overflow.
constexpr double kInputReach = 0x1p64;
constexpr double kMaxReach = 0x1p100;
constexpr int kMaxFormulaSize = 24;

Wide ceiling_divide(Wide value, Wide divisor) { return -floor_divide(-value, divisor); }

}  // namespace

void Number::keep_at_least(Wide low) const {
  slope_->allowed.low = std::max(slope_->allowed.low, slope_->value + (low - value_));
}

void Number::keep_at_most(Wide high) const {
  slope_->allowed.high = std::min(slope_->allowed.high, slope_->value + (high - value_));
}

Wide Number::specialise() const {
  if (moves()) slope_->allowed = {slope_->value, slope_->value};
  return value_;
}

Formula Number::formula() const {
  if (!moves()) return {{}, value_};
  Formula result = slope_->tracker->formula_of(slope_->terms);
  result.constant = value_ - slope_->value;
  return result;
}

Number Number::add_moving(Number a, Number b, int sign) {
  const Wide value = a.value_ + sign * b.value_;
  if (a.slope_ == b.slope_ && sign < 0) return value;
  if (!a.moves() && sign > 0) return {value, b.slope_};
  if (a.moves() && a.slope_->reach + b.slope_->reach > kMaxReach)
    return add(a, b.specialise(), sign);
  Slope::Terms terms = a.moves() ? a.slope_->terms : Slope::Terms();
  for (const auto& [symbol, coefficient] : b.slope_->terms) {
    auto* term = std::ranges::lower_bound(terms, symbol, {}, &std::pair<uint32_t, int64_t>::first);
    if (term == terms.end() || term->first != symbol) term = terms.insert(term, {symbol, 0});
    term->second += sign * coefficient;
    if (term->second == 0) terms.erase(term);
  }
  return {value, b.slope_->tracker->intern(terms)};
}

Number Number::scaled(Wide factor) const {
  if (factor == 0 || factor == 1) return factor == 0 ? Number() : *this;
  if (slope_->reach * std::abs(static_cast<double>(factor)) > kMaxReach)
    return specialise() * factor;
  Slope::Terms terms = slope_->terms;
  for (auto& term : terms) term.second *= static_cast<int64_t>(factor);
  return {value_ * factor, slope_->tracker->intern(terms)};
}

Number Number::divided_by(Wide divisor) const {
  if (!moves()) return floor_divide(value_, divisor);
  Slope::Terms terms = slope_->terms;
  for (auto& [symbol, coefficient] : terms) {
    if (coefficient % divisor != 0) return derive(std::nullopt, kI64, *this, divisor);
    coefficient = static_cast<int64_t>(coefficient / divisor);
  }
  return {floor_divide(value_, divisor), slope_->tracker->intern(terms)};
}

Number Number::wrapped(Type type) const {
  const Number result(to_integer(type, wrap(type, static_cast<uint64_t>(value_))), slope_);
  if (moves()) {
    result.keep_at_least(type.min());
    result.keep_at_most(type.max());
  }
  return result;
}

Number Number::evaluate(Op op, Type type, Number left, Number right) {
  return derive(op, type, left, right);
}

Number Number::of(const Formula& formula, absl::FunctionRef<Number(Input)> read) {
  Number sum = formula.constant;
  for (const auto& [coefficient, input, derived] : formula.terms) {
    const Number value = derived ? derive(derived->op, derived->type, of(derived->left, read),
                                          of(derived->right, read))
                                 : read(input);
    sum += value * coefficient;
  }
  return sum;
}

Number Number::derive(std::optional<Op> op, Type type, Number left, Number right) {
  Derived derived{op, type, left.formula(), right.formula()};
  const Wide value = derived.apply(left.value_, right.value_);
  if (!left.moves() && !right.moves()) return value;

  Tracker& tracker = *(left.moves() ? left : right).slope_->tracker;
  int size = 1;
  for (const Number& operand : {left, right}) {
    if (!operand.moves()) continue;
    for (const auto& term : operand.slope_->terms) size += tracker.symbols_[term.first].size;
  }
  const double reach =
      op ? kInputReach : left.slope_->reach + std::abs(static_cast<double>(derived.left.constant));
  if (size > kMaxFormulaSize || reach > kMaxReach)
    return derived.apply(left.specialise(), right.specialise());

  for (uint32_t id = 0; id < tracker.symbols_.size(); ++id) {
    const std::shared_ptr<const Derived>& known = tracker.symbols_[id].derived;
    if (known && *known == derived) return {value, tracker.intern({{id, 1}})};
  }
  return tracker.add_symbol(
      {{}, std::make_shared<Derived>(std::move(derived)), value, reach, size});
}

Number Tracker::add_symbol(Symbol symbol) {
  symbols_.push_back(std::move(symbol));
  return {symbols_.back().value, intern({{symbols_.size() - 1, 1}})};
}

Slope* Tracker::intern(const Slope::Terms& terms) {
  if (terms.empty()) return nullptr;
  Slope*& slope = by_terms_[terms];
  if (slope != nullptr) return slope;
  slope = &slopes_.emplace_back(Slope{this, terms, 0, 0});
  for (const auto& [symbol, coefficient] : terms) {
    slope->value += coefficient * symbols_[symbol].value;
    slope->reach += std::abs(static_cast<double>(coefficient)) * symbols_[symbol].reach;
  }
  return slope;
}

Number Tracker::read(Input input, int64_t value, const void* family) {
  const auto [entry, is_new] = by_input_.try_emplace({input.kind, input.member, input.index});
  if (!is_new) return entry->second;
  const Number own = add_symbol({input, nullptr, value, kInputReach, 1});
  const Number first = by_value_.try_emplace({input.kind, family, value}, own).first->second;
  (own - first).specialise();
  return entry->second = first;
}

Formula Tracker::formula_of(const Slope::Terms& terms) const {
  Formula formula;
  for (const auto& [symbol, coefficient] : terms)
    formula.terms.push_back({coefficient, symbols_[symbol].input, symbols_[symbol].derived});
  return formula;
}

// Slopes that are multiples of each other share one bound.
Guard Tracker::guard() const {
  Guard bounds;
  absl::flat_hash_map<Slope::Terms, size_t> places;
  for (const Slope& slope : slopes_) {
    Range range = slope.allowed;
    if (range.low == -Bound::kUnbounded && range.high == Bound::kUnbounded) continue;
    int64_t factor = 0;
    for (const auto& term : slope.terms) factor = std::gcd(factor, term.second);
    range = {ceiling_divide(range.low, factor), floor_divide(range.high, factor)};
    if (slope.terms.front().second < 0) {
      range = {-range.high, -range.low};
      factor = -factor;
    }
    Slope::Terms terms = slope.terms;
    for (auto& term : terms) term.second /= factor;

    const auto [place, is_new] = places.try_emplace(terms, bounds.size());
    if (is_new) bounds.push_back({formula_of(terms)});
    Range& merged = bounds[place->second].range;
    merged = {std::max(merged.low, range.low), std::min(merged.high, range.high)};
  }
  return bounds;
}

}  // namespace sarek::ir::affine
