#include "ir/affine/dependence.h"

#include <algorithm>
#include <tuple>

#include "ir/affine/integer_problem.h"

namespace sarek::ir::affine {
namespace {

// The equation of a meeting: a sum of multiples of bounded unknowns lies in `goal_`. A digit that
// moves both accesses alike gives one unknown, its distance. With one digit that is the SIV test.
class Equation {
 public:
  // Both have offsets.
  Equation(const Footprint& a, const Footprint& b, Scope scope)
      : goal_{1 - a.size(), b.size() - 1} {
    const Form& left = *a.site.offset;
    const Form& right = *b.site.offset;
    const Number gap = left.constant - right.constant;
    goal_ = {goal_.low - gap, goal_.high - gap};
    const DigitSpace& space = a.owner->space;
    const auto is_shared = [&](Digit digit) {
      return scope != Scope::kAnywhere && !space.is_auxiliary(digit) &&
             left.coefficient_of(digit) == right.coefficient_of(digit);
    };
    for (const auto& [digit, coefficient] : left.terms) {
      if (!is_shared(digit)) add(coefficient, values_of(a, digit));
    }
    for (const auto& [digit, coefficient] : right.terms) {
      if (!is_shared(digit)) add(-coefficient, values_of(b, digit));
    }
    if (scope == Scope::kAnywhere) return;
    for (const Digit digit : space.live_digits()) {
      if (space.is_auxiliary(digit)) continue;
      const Extremes x = values_of(a, digit);
      const Extremes y = values_of(b, digit);
      const Wide coefficient = is_shared(digit) ? left.coefficient_of(digit) : 0;
      unknowns_.push_back(normalised(coefficient, {x.low - y.high, x.high - y.low}, digit));
    }
  }

  bool fails_gcd_test() const {
    Wide divisor = 0;
    for (const Unknown& unknown : unknowns_) {
      for (Wide other = unknown.coefficient; other != 0;)
        divisor = std::exchange(other, divisor % other);
    }
    if (divisor == 0) return goal_.low > 0 || goal_.high < 0;
    return goal_.high - goal_.low < divisor - 1 &&
           goal_.high.divided_by(divisor) * divisor < goal_.low;
  }

  // Narrows each unknown, the weightiest first, to what the others can make up for. Returns false
  // if one has no value left.
  bool narrow() {
    std::ranges::sort(unknowns_, std::greater{}, &Unknown::coefficient);
    for (Unknown& own : unknowns_) {
      if (own.coefficient == 0) break;
      Extremes rest = goal_;
      for (const Unknown& other : unknowns_) {
        if (&other == &own) continue;
        rest = {rest.low - other.values.high * other.coefficient,
                rest.high - other.values.low * other.coefficient};
      }
      if (rest.high < own.values.low * own.coefficient ||
          rest.low > own.values.high * own.coefficient)
        return false;
      // Quotients of a moving offset would soon grow too long for a condition.
      if (goal_.low.moves()) continue;
      own.values = {std::max(rest.low.divided_upwards_by(own.coefficient), own.values.low),
                    std::min(rest.high.divided_by(own.coefficient), own.values.high)};
      if (own.values.low > own.values.high) return false;
    }
    return true;
  }

  // Whether both threads have the same value of a position.
  bool agree_on(const Form& position) const {
    return std::ranges::all_of(position.terms, [&](const Term& term) {
      const Extremes distance =
          std::ranges::find(unknowns_, term.digit, &Unknown::distance_of)->values;
      return distance.low >= 0 && distance.high <= 0;
    });
  }

 private:
  struct Unknown {
    Wide coefficient;  // Not negative.
    Extremes values;
    Digit distance_of;  // Up to its sign. -1 for none.
  };

  static Extremes values_of(const Footprint& footprint, Digit digit) {
    return footprint.box.image({{{digit, 1}}}, 1).range;
  }

  static Unknown normalised(Wide coefficient, Extremes values, Digit digit) {
    if (coefficient >= 0) return {coefficient, values, digit};
    return {-coefficient, {values.high * -1, values.low * -1}, digit};
  }

  void add(Wide coefficient, Extremes values) {
    const Unknown fresh = normalised(coefficient, values, -1);
    const auto alike = std::ranges::find(unknowns_, fresh.coefficient, &Unknown::coefficient);
    if (alike == unknowns_.end()) return unknowns_.push_back(fresh);
    alike->values = {alike->values.low + fresh.values.low, alike->values.high + fresh.values.high};
  }

  Extremes goal_;
  std::vector<Unknown> unknowns_;
};

struct Touch {
  int64_t byte;
  int64_t owner;  // Its thread or its group, as the scope has it.
  int64_t thread;
  bool certain;
};

// Sorted, with one entry for each byte and owner. Nothing beyond the limits, or if data decides.
std::optional<std::vector<Touch>> enumerate(const Footprint& footprint, Scope scope) {
  const Footprints& owner = *footprint.owner;
  const auto group_size = static_cast<int64_t>(product(owner.launch.threads()));
  const std::array targets = {Target{footprint.access}};
  std::vector<Touch> touches;
  bool is_known = true;
  const bool finished =
      run_slice(Slice(owner.kernel, targets), owner.launch, owner.budget, [&](const Visit& visit) {
        is_known = visit.offset && magnitude(*visit.offset) < kMaxOffset;
        if (!is_known) return false;
        const int64_t unit =
            scope == Scope::kBetweenGroups ? visit.thread / group_size : visit.thread;
        touches.push_back({*visit.offset + static_cast<int64_t>(footprint.view.begin.specialise()),
                           unit, visit.thread, visit.certain});
        return true;
      });
  if (!finished || !is_known) return std::nullopt;
  const auto key = [](const Touch& touch) { return std::pair(touch.byte, touch.owner); };
  std::ranges::sort(touches, {}, key);
  touches.erase(std::ranges::unique(touches, {}, key).begin(), touches.end());
  return touches;
}

GlobalId global_id(const Footprint& footprint, int64_t thread) {
  const Geometry geometry = footprint.owner->launch.specialised_geometry();
  const auto size = static_cast<int64_t>(product(geometry.threads));
  const auto along = [&](int axis) {
    return static_cast<int64_t>(geometry.position(Position::kGlobalId, axis,
                                                  coordinates(thread / size, geometry.groups),
                                                  coordinates(thread % size, geometry.threads)));
  };
  return {along(0), along(1), along(2)};
}

// `suspected` stands if they cannot be enumerated.
std::optional<Collision> check_by_enumeration(const Footprint& earlier, const Footprint& later,
                                              Scope scope, const Collision& suspected) {
  const std::optional<std::vector<Touch>> firsts = enumerate(earlier, scope);
  const std::optional<std::vector<Touch>> seconds = firsts ? enumerate(later, scope) : std::nullopt;
  if (!firsts || !seconds) return suspected;
  for (const Touch& first : *firsts) {
    auto second = std::ranges::upper_bound(*seconds, first.byte - later.size(), {}, &Touch::byte);
    for (; second != seconds->end() && second->byte < first.byte + earlier.size(); ++second) {
      if (scope != Scope::kAnywhere && first.owner == second->owner) continue;
      return Collision{{{global_id(earlier, first.thread), global_id(later, second->thread)}},
                       false,
                       first.certain && second->certain ? nullptr : "a guard depends on data"};
    }
  }
  return std::nullopt;
}

}  // namespace

Dependence classify(const Access& earlier, const Access& later) {
  if (earlier.writes) return later.reads ? Dependence::kFlow : Dependence::kOutput;
  return later.writes ? Dependence::kAnti : Dependence::kInput;
}

const char* name_of(Dependence dependence) {
  constexpr const char* kNames[] = {"flow", "anti", "output", "input"};
  return kNames[static_cast<int>(dependence)];
}

bool may_meet(const Footprint& earlier, const Footprint& later, Scope scope) {
  const bool are_affine = earlier.site.offset && later.site.offset;
  const DigitSpace& space = earlier.owner->space;
  const auto along_all_axes = [&](const auto& holds) {
    const Position unit = scope == Scope::kBetweenGroups ? Position::kGroupId : Position::kGlobalId;
    return scope != Scope::kAnywhere && holds(space.position(unit, 0)) &&
           holds(space.position(unit, 1)) && holds(space.position(unit, 2));
  };
  if (along_all_axes([](const Form& position) { return position.is_constant(); })) return false;
  // Each order tries first what is likelier to decide, which keeps the condition weak.
  if (scope == Scope::kAnywhere && !earlier.bytes().overlaps(later.bytes())) return false;
  if (are_affine) {
    Equation equation(earlier, later, scope);
    if (equation.fails_gcd_test() || !equation.narrow() ||
        along_all_axes([&](const Form& position) { return equation.agree_on(position); }))
      return false;
  }
  return earlier.bytes().overlaps(later.bytes());
}

std::optional<Collision> find_collision(const Footprint& earlier, const Footprint& later,
                                        Scope scope) {
  if (!may_meet(earlier, later, scope)) return std::nullopt;
  std::optional<Collision> collision = solve_meetings(earlier, later, scope);
  if (!collision) return collision;
  const Site& a = earlier.site;
  const Site& b = later.site;
  if (!earlier.access->is_direct || !later.access->is_direct) {
    collision->doubt = "a pointer has several possible origins";
  } else if ((!a.offset && a.offset_is_data) || (!b.offset && b.offset_is_data)) {
    collision->doubt = "an index depends on data";
  } else if (!a.offset || !b.offset || a.predicate.has_other_form || b.predicate.has_other_form ||
             !collision->threads) {
    collision->doubt = !collision->threads    ? "the integer problem is too hard"
                       : a.offset && b.offset ? "a guard or a loop is not affine"
                                              : "an index is not affine, or may overflow";
    return check_by_enumeration(earlier, later, scope, *collision);
  } else if (a.predicate.depends_on_data || b.predicate.depends_on_data) {
    collision->doubt = "a guard depends on data";
  }
  return collision;
}

}  // namespace sarek::ir::affine
