// The threads that pass some guards, as a box: each guard bounds one composite, a mixed-radix
// number of digits, and different composites share no digit.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/affine/digits.h"

namespace sarek::ir::affine {

// The values that a form takes over a box.
struct Image {
  enum class Kind : uint8_t {
    kDense,    // Each multiple of the step in the range, once.
    kSparse,   // No value twice, but perhaps with gaps.
    kRepeats,  // Some value twice.
    kUnknown,
  };

  Extremes range;
  bool attained;  // Both ends of the range are taken.
  Kind kind;
  bool is_gapless = false;  // Each multiple of the step in the range, at least once.
};

class Box {
 public:
  // Each constraint is a form, in live digits, that is at least zero.
  Box(const DigitSpace& space, std::span<const Form> constraints);

  bool empty() const { return empty_; }
  // Otherwise a constraint was left out, and the box is too large.
  bool exact() const { return exact_; }

  // The box is not empty.
  Image image(const Form& form, Wide step) const;

  // `form` without the digits that have only one value in the box.
  Form substitute(const Form& form) const;

 private:
  struct Composite {
    Terms weights;  // By ascending weight: 1, then the product of the extents before.
    Extremes range;
  };

  void constrain(const Form& constraint);
  bool fix_single_values();

  const DigitSpace& space_;
  std::vector<Composite> composites_;
  Terms fixed_;  // Digits and their values.
  bool empty_ = false;
  bool exact_ = true;
};

}  // namespace sarek::ir::affine
