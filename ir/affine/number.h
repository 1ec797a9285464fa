// How a proof comes to hold for more launches than the one that it was made for. It computes with
// Numbers, which know how they move with the launches' values. Each comparison narrows the range of
// those values to where it has the same outcome. Within what is left, the proof would take the same
// steps, and so give the same verdict.
#pragma once

#include <deque>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/affine/formula.h"

namespace sarek::ir::affine {

struct Slope;

// It must not outlive the tracker that it comes from. A plain integer converts to one that does not
// move.
class Number {
 public:
  constexpr Number(Wide value = 0) : value_(value) {}

  bool moves() const { return slope_ != nullptr; }
  // The only way to the value. The proof then holds for no other.
  Wide specialise() const;
  Formula formula() const;

  friend Number operator+(Number a, Number b) { return add(a, b, 1); }
  friend Number operator-(Number a, Number b) { return add(a, b, -1); }
  friend Number operator*(Number a, Wide factor) {
    return a.moves() ? a.scaled(factor) : a.value_ * factor;
  }
  Number& operator+=(Number other) { return *this = *this + other; }

  friend bool operator<(Number a, Number b) { return (a - b).is_negative(); }
  friend bool operator>(Number a, Number b) { return b < a; }
  friend bool operator<=(Number a, Number b) { return !(b < a); }
  friend bool operator>=(Number a, Number b) { return !(a < b); }
  friend bool operator==(Number a, Number b) { return (a - b).is_zero(); }

  // `divisor` is positive. The quotient is rounded down.
  Number divided_by(Wide divisor) const;
  Number divided_upwards_by(Wide divisor) const {
    return (*this + (divisor - 1)).divided_by(divisor);
  }
  bool is_multiple_of(Wide divisor) const { return divided_by(divisor) * divisor == *this; }
  // The value of an integer type that is congruent to this.
  Number wrapped(Type type) const;
  // What an operation whose result is of the operands' integer type gives.
  static Number evaluate(Op op, Type type, Number left, Number right);

  // What a formula comes to, given its inputs.
  static Number of(const Formula& formula, absl::FunctionRef<Number(Input)> read);

  // Equal for two that move alike and have one value. It narrows nothing.
  using Identity = std::tuple<const Slope*, uint64_t, uint64_t>;
  Identity identity() const {
    return {slope_, static_cast<uint64_t>(value_), static_cast<uint64_t>(value_ >> 64)};
  }

 private:
  friend class Tracker;
  constexpr Number(Wide value, Slope* slope) : value_(value), slope_(slope) {}

  static Number add(Number a, Number b, int sign) {
    return b.moves() ? add_moving(a, b, sign) : Number(a.value_ + sign * b.value_, a.slope_);
  }
  static Number add_moving(Number a, Number b, int sign);
  Number scaled(Wide factor) const;
  static Number derive(std::optional<Op> op, Type type, Number left, Number right);

  bool is_negative() const {
    if (moves()) value_ < 0 ? keep_at_most(-1) : keep_at_least(0);
    return value_ < 0;
  }
  bool is_zero() const {
    if (moves() && value_ <= 0) keep_at_most(value_ == 0 ? 0 : -1);
    if (moves() && value_ >= 0) keep_at_least(value_ == 0 ? 0 : 1);
    return value_ == 0;
  }
  void keep_at_least(Wide low) const;
  void keep_at_most(Wide high) const;

  Wide value_;
  Slope* slope_ = nullptr;
};

class Tracker;

// The part of a number that moves: a sum of multiples of a tracker's symbols.
struct Slope {
  using Terms = absl::InlinedVector<std::pair<uint32_t, int64_t>, 2>;  // By ascending symbol.

  Tracker* tracker;
  Terms terms;
  Wide value;    // In the launches at hand.
  double reach;  // No launch gives it a greater magnitude.
  Range allowed = {-Bound::kUnbounded, Bound::kUnbounded};
};

class Tracker {
 public:
  Tracker() = default;
  Tracker(const Tracker&) = delete;
  Tracker& operator=(const Tracker&) = delete;

  // Inputs of one kind and `family` that have one value are taken to stay equal. That keeps the
  // guard of a long chain short.
  Number read(Input input, int64_t value, const void* family = nullptr);

  // Under which every comparison so far has the outcome that it had.
  Guard guard() const;

 private:
  friend class Number;

  struct Symbol {
    Input input;
    std::shared_ptr<const Derived> derived;
    Wide value;
    double reach;
    int size;  // Of its formula, as a tree.
  };

  Number add_symbol(Symbol symbol);
  // Null if there are no terms.
  Slope* intern(const Slope::Terms& terms);
  Formula formula_of(const Slope::Terms& terms) const;

  std::vector<Symbol> symbols_;
  std::deque<Slope> slopes_;
  absl::flat_hash_map<Slope::Terms, Slope*> by_terms_;
  absl::flat_hash_map<std::tuple<Input::Kind, uint16_t, uint32_t>, Number> by_input_;
  absl::flat_hash_map<std::tuple<Input::Kind, const void*, int64_t>, Number> by_value_;
};

}  // namespace sarek::ir::affine
