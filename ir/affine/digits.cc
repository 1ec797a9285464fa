#include "ir/affine/digits.h"

#include <algorithm>

#include "ir/value.h"

namespace sarek::ir::affine {

Wide Form::coefficient_of(Digit digit) const {
  const auto* term = std::ranges::find(terms, digit, &Term::digit);
  return term == terms.end() ? 0 : term->coefficient;
}

Form operator+(const Form& a, const Form& b) {
  Form sum{a.terms, a.constant + b.constant};
  for (const Term& term : b.terms) {
    auto* slot = std::ranges::lower_bound(sum.terms, term.digit, {}, &Term::digit);
    if (slot == sum.terms.end() || slot->digit != term.digit) {
      sum.terms.insert(slot, term);
      continue;
    }
    slot->coefficient += term.coefficient;
    if (slot->coefficient == 0) sum.terms.erase(slot);
  }
  return sum;
}

Form operator*(Form form, Wide factor) {
  if (factor == 0) return {};
  for (Term& term : form.terms) term.coefficient *= factor;
  form.constant = form.constant * factor;
  return form;
}

DigitSpace::DigitSpace(const Launch& launch, bool is_open) : launch_(launch), is_open_(is_open) {
  for (const uint32_t extent : launch.threads()) digits_.push_back({extent});
  for (const int axis : {0, 1, 2}) digits_.push_back({launch.groups(axis)});
}

std::optional<Form> DigitSpace::add_auxiliary(Auxiliary definition, Extremes range) {
  if (!is_open_ || range.high - range.low >= Wide{1} << 32) return std::nullopt;
  for (const Auxiliary& known : auxiliaries_) {
    if (known.kind == definition.kind && known.kind != Auxiliary::Kind::kLoopCounter &&
        refresh(known.left) == refresh(definition.left) &&
        refresh(known.right) == refresh(definition.right))
      return refresh(known.value);
  }
  definition.value = {{{static_cast<Digit>(digits_.size()), 1}}, range.low};
  digits_.push_back(
      {range.high - range.low + 1, true, definition.kind != Auxiliary::Kind::kLoopCounter});
  return refresh(auxiliaries_.emplace_back(std::move(definition)).value);
}

Form DigitSpace::position(Position which, int axis) const {
  const Wide size = launch_.threads()[axis];
  switch (which) {
    case Position::kLocalId: return refresh({{{axis, 1}}});
    case Position::kGroupId: return refresh({{{3 + axis, 1}}});
    case Position::kGroupSize: return {{}, size};
    case Position::kGroupCount: return {{}, launch_.groups(axis)};
    case Position::kGlobalId: return refresh({{{axis, 1}, {3 + axis, size}}});
  }
  return {};
}

absl::InlinedVector<Digit, 8> DigitSpace::live_digits() const {
  absl::InlinedVector<Digit, 8> live;
  for (Digit digit = 0; digit < std::ssize(digits_); ++digit) {
    if (digits_[digit].low < 0 && extent(digit) > 1) live.push_back(digit);
  }
  return live;
}

Form DigitSpace::refresh(const Form& form) const {
  Form result{{}, form.constant};
  Form split;
  for (const auto& [digit, coefficient] : form.terms) {
    if (const Digit low = digits_[digit].low; low >= 0) {
      split = split +
              refresh({{{low, coefficient}, {low + 1, coefficient * extent(low).specialise()}}});
    } else if (extent(digit) > 1) {
      result.terms.push_back({digit, coefficient});
    }
  }
  return split.is_constant() ? result : result + split;
}

// A remainder is a difference of two wide forms, and yet lies below its divisor.
Extremes DigitSpace::range(const Form& form, std::span<const Form> known) const {
  const Extremes plain = range_of_terms(form, known);
  if (auxiliaries_.empty()) return plain;
  Form rest = form;
  Extremes remainders{0, 0};
  for (auto quotient = auxiliaries_.rbegin(); quotient != auxiliaries_.rend(); ++quotient) {
    if (quotient->kind != Auxiliary::Kind::kQuotient) continue;
    const Form value = refresh(quotient->value);
    const Form dividend = refresh(quotient->left);
    if (value.is_constant() || dividend.is_constant() ||
        rest.coefficient_of(value.terms[0].digit) == 0)
      continue;
    const Wide divisor = quotient->right.constant.specialise();
    const Wide times =
        rest.coefficient_of(dividend.terms.back().digit) / dividend.terms.back().coefficient;
    const Form remainder = dividend - value * divisor;
    const auto is_modest = [&](const Term& term) {
      return magnitude(term.coefficient) < Wide{1} << 32;
    };
    if (!is_modest({0, times}) || !std::ranges::all_of(remainder.terms, is_modest)) continue;
    rest = rest - remainder * times;
    (times < 0 ? remainders.low : remainders.high) += (divisor - 1) * times;
  }
  const Extremes other = range_of_terms(rest, known);
  return {std::max(plain.low, other.low + remainders.low),
          std::min(plain.high, other.high + remainders.high)};
}

Extremes DigitSpace::range_of_terms(const Form& form, std::span<const Form> known) const {
  // Only a constraint on the very same terms narrows them.
  const auto narrowed = [&](const Terms& terms, Extremes values) {
    for (const Form& stale : known) {
      const Form constraint = refresh(stale);
      if (constraint.terms == terms) values.low = std::max(values.low, constraint.constant * -1);
      if ((constraint * -1).terms == terms)
        values.high = std::min(values.high, constraint.constant);
    }
    return values;
  };
  Extremes sum{0, 0};
  for (const auto& [digit, coefficient] : form.terms) {
    const auto [low, high] = narrowed({{digit, 1}}, {0, extent(digit) - 1});
    sum.low += (coefficient < 0 ? high : low) * coefficient;
    sum.high += (coefficient < 0 ? low : high) * coefficient;
  }
  sum = narrowed(form.terms, sum);
  return {sum.low + form.constant, sum.high + form.constant};
}

Form DigitSpace::reduce(const Form& form, Type type) {
  const Type centred = integer_type(type.size(), true);
  const auto smallest = [&](Wide value) {
    return to_integer(centred, wrap(centred, static_cast<uint64_t>(value)));
  };
  Form result{{}, form.constant.wrapped(centred)};
  for (const auto& [digit, coefficient] : form.terms) {
    if (smallest(coefficient) != 0) result.terms.push_back({digit, smallest(coefficient)});
  }
  return result;
}

std::optional<Form> DigitSpace::fit(const Form& form, Type type,
                                    std::span<const Form> known) const {
  const Form fresh = reduce(refresh(form), type);
  const auto within = [&](Extremes values) {
    const Number shift = values.low.wrapped(type) - values.low;
    return values.high + shift > type.max() ? std::nullopt : std::optional(fresh + shift);
  };
  // What holds everywhere makes a weaker condition.
  const std::optional<Form> everywhere = within(range(fresh));
  return everywhere || known.empty() ? everywhere : within(range(fresh, known));
}

std::optional<std::pair<Form, Form>> DigitSpace::divide(Form form, Wide divisor) {
  while (true) {
    form = refresh(form);
    Form quotient;
    Form remainder{{}, form.constant};
    for (const auto& [digit, coefficient] : form.terms) {
      if (coefficient % divisor == 0) {
        quotient.terms.push_back({digit, coefficient / divisor});
      } else {
        remainder.terms.push_back({digit, coefficient});
      }
    }
    const auto [low, high] = range(remainder);
    quotient.constant = low.divided_by(divisor);
    if (high < (quotient.constant + 1) * divisor) {
      return std::pair{quotient, remainder + quotient.constant * -divisor};
    }

    // Split a digit whose upper part steps by exactly the divisor. Extents shrink, so this ends.
    const auto radix_of = [&](const Term& term) { return divisor / magnitude(term.coefficient); };
    const auto* term = std::ranges::find_if(remainder.terms, [&](const Term& candidate) {
      return divisor % candidate.coefficient == 0 &&
             extent(candidate.digit) > radix_of(candidate) &&
             extent(candidate.digit).is_multiple_of(radix_of(candidate));
    });
    if (term == remainder.terms.end()) return std::nullopt;
    const Number upper = extent(term->digit).divided_by(radix_of(*term));
    digits_[term->digit].low = static_cast<Digit>(digits_.size());
    digits_.push_back({radix_of(*term), is_auxiliary(term->digit), is_derived(term->digit)});
    digits_.push_back({upper, is_auxiliary(term->digit), is_derived(term->digit)});
  }
}

}  // namespace sarek::ir::affine
