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

DigitSpace::DigitSpace(const Launch& launch) : launch_(launch) {
  for (const uint32_t extent : launch.threads()) digits_.push_back({extent});
  for (const int axis : {0, 1, 2}) digits_.push_back({launch.groups(axis)});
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
      split = split + refresh({{{low, coefficient}, {low + 1, coefficient * extent(low).pin()}}});
    } else if (extent(digit) > 1) {
      result.terms.push_back({digit, coefficient});
    }
  }
  return split.is_constant() ? result : result + split;
}

Extremes DigitSpace::range(const Form& form) const {
  Extremes result{form.constant, form.constant};
  for (const auto& [digit, coefficient] : form.terms) {
    (coefficient < 0 ? result.low : result.high) += (extent(digit) - 1) * coefficient;
  }
  return result;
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

std::optional<Form> DigitSpace::fit(const Form& form, Type type) const {
  const Form fresh = reduce(refresh(form), type);
  const auto [low, high] = range(fresh);
  const Number shift = low.wrapped(type) - low;
  if (high + shift > type.max()) return std::nullopt;
  return fresh + shift;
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
    digits_.push_back({radix_of(*term)});
    digits_.push_back({upper});
  }
}

}  // namespace sarek::ir::affine
