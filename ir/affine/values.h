// Reads integer expressions as affine forms, and conditions as constraints on them.
#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "ir/affine/digits.h"
#include "ir/kernel.h"

namespace sarek::ir::affine {

// What is known to hold where a statement runs. With neither flag it runs exactly there.
struct Predicate {
  std::vector<Form> constraints = {};  // Each is at least zero.
  bool depends_on_data = false;
  bool has_other_form = false;  // Something more decides that is not affine.

  bool exact() const { return !depends_on_data && !has_other_form; }
};

Predicate both(Predicate a, const Predicate& b);

struct Branches {
  Predicate if_true;
  Predicate if_false;
};

// An integer's form is congruent to it modulo 2^bits. Wrapping is checked only where it could show:
// at comparisons, divisions and widenings. A bool has a form only when it is constant.
struct Value {
  std::optional<Form> form = std::nullopt;
  bool is_data = false;
  std::shared_ptr<const Branches> branches = nullptr;

  bool is_constant() const { return form && form->is_constant(); }
  bool is_fixed() const { return is_constant() && !form->constant.moves(); }
  Bits bits(Type type) const {
    return wrap(type, static_cast<uint64_t>(form->constant.specialise()));
  }
};

Predicate predicate_of(const Value& condition, bool outcome);

using Bindings = std::vector<std::pair<VarId, Value>>;  // The last one of a variable counts.

// For one place in a kernel. Its values are right for the threads that get there.
class Evaluator {
 public:
  Evaluator(const Kernel& kernel, const Launch& launch, DigitSpace& space, const Bindings& bindings,
            const Predicate& path)
      : kernel_(kernel),
        launch_(launch),
        space_(space),
        bindings_(bindings),
        known_(path.constraints) {}

  Value value_of(const ExprNode& node);
  Value lookup(VarId id, Type type);
  // The integer itself, where it does not wrap.
  std::optional<Form> exactly(const Expr& integer);

 private:
  Value at_least_zero(const Form& form) const;
  Value compare(Op op, const Form& left, const Form& right) const;
  std::optional<Form> divide(Op op, Type type, const Form& dividend, Wide by);
  std::optional<Form> choose(Op op, const Form& left, const Form& right);
  Value integer_operation(Op op, Type type, const Form& a, const Form& b);
  Value operate(const ExprNode& node);
  Value converted(const ExprNode& node);

  const Kernel& kernel_;
  const Launch& launch_;
  DigitSpace& space_;
  const Bindings& bindings_;
  std::span<const Form> known_;
};

}  // namespace sarek::ir::affine
