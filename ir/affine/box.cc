#include "ir/affine/box.h"

#include <algorithm>

namespace sarek::ir::affine {
namespace {

bool mentions(const Terms& terms, Digit digit) {
  return std::ranges::find(terms, digit, &Term::digit) != terms.end();
}

// One independent coordinate of a box: it takes `count` values, and moves a form by `stride`.
struct Unit {
  Wide stride;
  Number count;
};

Image::Kind classify(std::span<Unit> units, Wide step) {
  std::ranges::sort(units, {}, &Unit::stride);
  Number span = step;  // Of the values that the smaller units reach.
  bool dense = true;
  for (const auto& [stride, count] : units) {
    if (count == 1) continue;
    if (stride == 0) return Image::Kind::kRepeats;
    if (stride < span) {
      return dense && stride % step == 0 ? Image::Kind::kRepeats : Image::Kind::kUnknown;
    }
    dense = dense && stride == span;
    span += (count - 1) * stride;
  }
  return dense ? Image::Kind::kDense : Image::Kind::kSparse;
}

}  // namespace

Box::Box(const DigitSpace& space, std::span<const Form> constraints) : space_(space) {
  // Fixing a digit can turn a constraint that shared it into a composite.
  do {
    composites_.clear();
    exact_ = true;
    for (const Form& constraint : constraints) constrain(substitute(constraint));
  } while (!empty_ && fix_single_values());
}

Form Box::substitute(const Form& form) const {
  Form result{{}, form.constant};
  for (const Term& term : form.terms) {
    const auto* value = std::ranges::find(fixed_, term.digit, &Term::digit);
    if (value == fixed_.end()) {
      result.terms.push_back(term);
    } else {
      result.constant += term.coefficient * value->coefficient;
    }
  }
  return result;
}

void Box::constrain(const Form& constraint) {
  const auto [low, high] = space_.range(constraint);
  empty_ |= high < 0;
  if (low >= 0 || high < 0) return;

  Terms weights = constraint.terms;
  std::ranges::sort(weights, {}, [](const Term& term) { return magnitude(term.coefficient); });
  const Wide scale = weights.front().coefficient;
  Number size = 1;
  for (Term& term : weights) {
    if (size * scale != term.coefficient) {
      exact_ = false;
      return;
    }
    term.coefficient = size.specialise();
    size = space_.extent(term.digit) * term.coefficient;
  }

  auto composite = std::ranges::find_if(composites_, [&](const Composite& other) {
    return std::ranges::any_of(weights,
                               [&](const Term& t) { return mentions(other.weights, t.digit); });
  });
  if (composite == composites_.end()) {
    composite = composites_.insert(composite, {weights, {0, size - 1}});
  } else if (composite->weights != weights) {
    exact_ = false;
    return;
  }
  Extremes& range = composite->range;
  const Number bound = constraint.constant.divided_by(magnitude(scale));
  if (scale > 0) {
    range.low = std::max(range.low, bound * -1);
  } else {
    range.high = std::min(range.high, bound);
  }
  empty_ |= range.low > range.high;
}

bool Box::fix_single_values() {
  const size_t before = fixed_.size();
  for (const auto& [weights, range] : composites_) {
    // From the most significant digit down, as long as both ends of the range agree.
    for (auto term = weights.rbegin(); term != weights.rend(); ++term) {
      const Number upper = range.low.divided_by(term->coefficient);
      if (range.high >= (upper + 1) * term->coefficient) break;
      const Number extent = space_.extent(term->digit);
      fixed_.push_back({term->digit, upper < extent ? upper.specialise()
                                                    : upper.specialise() % extent.specialise()});
    }
  }
  return fixed_.size() > before;
}

Image Box::image(const Form& form, Wide step) const {
  const Form free = substitute(form);
  Image result{{free.constant, free.constant}, true, Image::Kind::kUnknown};
  absl::InlinedVector<Unit, 8> units;
  const auto add_unit = [&](Wide stride, Extremes values) {
    result.range.low += (stride < 0 ? values.high : values.low) * stride;
    result.range.high += (stride < 0 ? values.low : values.high) * stride;
    units.push_back({magnitude(stride), values.high - values.low + 1});
  };

  Terms taken = fixed_;
  for (const auto& [weights, range] : composites_) {
    const Wide stride = free.coefficient_of(weights.front().digit);
    const bool proportional = std::ranges::all_of(weights, [&](const Term& term) {
      const Wide own = free.coefficient_of(term.digit);
      return own % term.coefficient == 0 && own / term.coefficient == stride;
    });
    result.attained = result.attained && proportional;
    if (!proportional) continue;  // Its digits count as free, which only adds values.
    add_unit(stride, range);
    taken.insert(taken.end(), weights.begin(), weights.end());
  }
  for (const Digit digit : space_.live_digits()) {
    if (!mentions(taken, digit))
      add_unit(free.coefficient_of(digit), {0, space_.extent(digit) - 1});
  }

  result.attained = result.attained && exact_;
  result.kind = classify(units, step);
  const auto moves = [](const Unit& unit) { return unit.stride != 0 || unit.count < 1; };
  result.is_gapless = result.attained && classify({std::ranges::find_if(units, moves), units.end()},
                                                  step) == Image::Kind::kDense;
  // Of a box that is too large, only "no value twice" carries over.
  if (!result.attained) {
    const bool injective =
        result.kind == Image::Kind::kDense || result.kind == Image::Kind::kSparse;
    result.kind = injective ? Image::Kind::kSparse : Image::Kind::kUnknown;
  }
  return result;
}

}  // namespace sarek::ir::affine
