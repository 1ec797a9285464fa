// Affine forms over digits. The six thread and group indices start as one digit each, and division
// splits a digit in two, so that quotients and remainders stay affine.
#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ir/affine/launch.h"

namespace sarek::ir::affine {

using Digit = int;

struct Term {
  Digit digit;
  Wide coefficient;

  friend bool operator==(const Term&, const Term&) = default;
};
using Terms = absl::InlinedVector<Term, 4>;

struct Form {
  Terms terms = {};  // By ascending digit, with no zero coefficient.
  Number constant = 0;

  bool is_constant() const { return terms.empty(); }
  Wide coefficient_of(Digit digit) const;

  friend bool operator==(const Form&, const Form&) = default;
};

Form operator+(const Form& a, const Form& b);
Form operator*(Form form, Wide factor);
inline Form operator-(const Form& a, const Form& b) { return a + b * -1; }
inline Form operator+(Form form, Number constant) {
  form.constant += constant;
  return form;
}

// Both ends are included.
struct Extremes {
  Number low;
  Number high;
};

// A value that is not affine in the indices, and so has a digit of its own.
struct Auxiliary {
  enum class Kind : uint8_t { kLoopCounter, kQuotient, kMin, kMax };

  Kind kind;
  Form left = {};
  Form right = {};  // A quotient's is a positive constant.
  Form value = {};
};

// Coefficients stay below 2^64 and extents below 2^32, so no sum or product here overflows Wide.
class DigitSpace {
 public:
  // The launch has at least one thread, and groups of fewer than 2^31.
  // Only an open space takes auxiliary digits. Not every point of such a space occurs.
  explicit DigitSpace(const Launch& launch, bool is_open = false);

  bool is_open() const { return is_open_; }
  // The form of a value that stays in `range`. Nothing if that is too wide, or the space is closed.
  std::optional<Form> add_auxiliary(Auxiliary definition, Extremes range);
  std::span<const Auxiliary> auxiliaries() const { return auxiliaries_; }
  // From others. A loop counter is auxiliary, but takes any value that the loop's test allows.
  bool is_derived(Digit digit) const { return digits_[digit].is_derived; }
  bool is_auxiliary(Digit digit) const { return digits_[digit].is_auxiliary; }

  Form position(Position which, int axis) const;

  Number extent(Digit digit) const { return digits_[digit].extent; }
  // The digits that are not split and have more than one value. In a closed space they identify a
  // thread.
  absl::InlinedVector<Digit, 8> live_digits() const;

  // The same value in live digits. A form can be older than a split.
  Form refresh(const Form& form) const;
  // `known` forms are at least zero where the answer matters.
  Extremes range(const Form& form, std::span<const Form> known = {}) const;

  // A form that is congruent to `form` modulo the type's 2^bits, and as small as can be.
  static Form reduce(const Form& form, Type type);
  // The value that a form has when it is read in `type`. Nothing if it wraps within the launch.
  std::optional<Form> fit(const Form& form, Type type, std::span<const Form> known = {}) const;

  // The quotient, rounded down, and the remainder. `divisor` is positive.
  std::optional<std::pair<Form, Form>> divide(Form form, Wide divisor);

 private:
  struct DigitInfo {
    Number extent;
    bool is_auxiliary = false;
    bool is_derived = false;
    Digit low = -1;  // Once split, its low part. The high part is the next digit.
  };

  Extremes range_of_terms(const Form& form, std::span<const Form> known) const;

  const Launch& launch_;
  const bool is_open_;
  absl::InlinedVector<DigitInfo, 12> digits_;
  std::vector<Auxiliary> auxiliaries_;
};

}  // namespace sarek::ir::affine
