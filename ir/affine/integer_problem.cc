#include "ir/affine/integer_problem.h"

#include <isl/ctx.h>
#include <isl/mat.h>
#include <isl/options.h>
#include <isl/point.h>
#include <isl/set.h>
#include <isl/space.h>
#include <isl/val.h>

#include <algorithm>
#include <map>
#include <memory>
#include <vector>

namespace sarek::ir::affine {
namespace {

// Of pivots and allocations: some tens of milliseconds.
constexpr unsigned long kMaxOperations = 200'000;
// The two threads' global ids are a set's first dimensions.
constexpr int kIds = 6;

template <typename T, auto Free>
using Owned = std::unique_ptr<T, decltype([](T* object) { Free(object); })>;
using Context = Owned<isl_ctx, isl_ctx_free>;
using Set = Owned<isl_set, isl_set_free>;
using Val = Owned<isl_val, isl_val_free>;

// In it, an error or the limit makes a call return null, which later calls pass on.
Context make_context() {
  Context context(isl_ctx_alloc());
  isl_options_set_on_error(context.get(), ISL_ON_ERROR_CONTINUE);
  isl_ctx_set_max_operations(context.get(), kMaxOperations);
  return context;
}

// A constant, then a coefficient for each variable. Those that are left out are 0.
using Row = std::vector<Wide>;

Row operator+(Row a, const Row& b) {
  a.resize(std::max(a.size(), b.size()));
  for (size_t i = 0; i < b.size(); ++i) a[i] += b[i];
  return a;
}
Row operator-(const Row& a, Row b) {
  for (Wide& entry : b) entry = -entry;
  return a + b;
}

// Matrices, because isl's parser takes ten times as long as its solver.
class Problem {
 public:
  static Row variable(int index) {
    Row row(index + 2);
    row.back() = 1;
    return row;
  }
  int add_variable() { return variables_++; }

  void require_zero(Row row) { equalities_.push_back(std::move(row)); }
  void require_order(const Row& low, const Row& high) { inequalities_.push_back(high - low); }
  // One of them is at least zero.
  void require_any(std::vector<Row> rows) { choices_.push_back(std::move(rows)); }
  void require_any_but_zero(std::span<const Row> rows) {
    std::vector<Row>& choice = choices_.emplace_back();
    for (const Row& row : rows) choice.insert(choice.end(), {row - Row{1}, Row{-1} - row});
  }

  Set to_set(const Context& context) const {
    isl_set* all = convex(context, equalities_, inequalities_);
    for (const std::vector<Row>& choice : choices_) {
      isl_set* any = isl_set_empty(space(context));
      for (const Row& row : choice) any = isl_set_union(any, convex(context, {}, {&row, 1}));
      all = isl_set_intersect(all, any);
    }
    return Set(all);
  }

 private:
  isl_space* space(const Context& context) const {
    return isl_space_set_alloc(context.get(), 0, variables_);
  }

  isl_set* convex(const Context& context, std::span<const Row> equalities,
                  std::span<const Row> inequalities) const {
    const auto matrix = [&](std::span<const Row> rows) {
      isl_mat* result = isl_mat_alloc(context.get(), rows.size(), variables_ + 1);
      for (int row = 0; row < std::ssize(rows); ++row) {
        for (int column = 0; column <= variables_; ++column) {
          const Wide entry = column < std::ssize(rows[row]) ? rows[row][column] : 0;
          if (magnitude(entry) <= kI32.max()) {
            result = isl_mat_set_element_si(result, row, column, static_cast<int>(entry));
            continue;
          }
          const uint64_t chunks[] = {static_cast<uint64_t>(magnitude(entry)),
                                     static_cast<uint64_t>(magnitude(entry) >> 64)};
          isl_val* value = isl_val_int_from_chunks(context.get(), 2, sizeof(uint64_t), chunks);
          result =
              isl_mat_set_element_val(result, row, column, entry < 0 ? isl_val_neg(value) : value);
        }
      }
      return result;
    };
    return isl_set_from_basic_set(isl_basic_set_from_constraint_matrices(
        space(context), matrix(equalities), matrix(inequalities), isl_dim_cst, isl_dim_set,
        isl_dim_param, isl_dim_div));
  }

  int variables_ = kIds;
  std::vector<Row> equalities_;
  std::vector<Row> inequalities_;
  std::vector<std::vector<Row>> choices_;
};

// Adds one access's iterations to a problem. Its thread's global id starts at variable `first_id`.
class Half {
 public:
  Half(Problem& problem, const Footprint& footprint, int first_id)
      : problem_(problem), space_(footprint.owner->space) {
    for (const int axis : {0, 1, 2})
      problem.require_zero(Problem::variable(first_id + axis) -
                           position(Position::kGlobalId, axis));
    for (const Form& constraint : footprint.site.predicate.constraints)
      problem.require_order({}, row_of(constraint));
    byte = footprint.site.offset ? row_of(*footprint.site.offset)
                                 : Problem::variable(problem.add_variable());
    problem.require_order({footprint.view.begin.specialise()}, byte);
    problem.require_order(byte, {footprint.view.end.specialise() - footprint.size()});
    // A definition speaks only of earlier ones.
    const std::span<const Auxiliary> auxiliaries = space_.auxiliaries();
    std::for_each(auxiliaries.rbegin(), auxiliaries.rend(),
                  [&](const Auxiliary& one) { define(one); });
  }

  Row position(Position which, int axis) { return row_of(space_.position(which, axis)); }

  Row byte;  // The first that it touches.

 private:
  Row row_of(const Form& stale) {
    const Form form = space_.refresh(stale);
    Row row = {form.constant.specialise()};
    for (const auto& [digit, coefficient] : form.terms) {
      const auto [entry, is_new] = variables_.try_emplace(digit);
      if (is_new) {
        entry->second = problem_.add_variable();
        problem_.require_order({}, Problem::variable(entry->second));
        problem_.require_order(Problem::variable(entry->second),
                               {space_.extent(digit).specialise() - 1});
      }
      Row term = Problem::variable(entry->second);
      term.back() = coefficient;
      row = row + term;
    }
    return row;
  }

  void define(const Auxiliary& auxiliary) {
    using Kind = Auxiliary::Kind;
    const Form value = space_.refresh(auxiliary.value);
    const auto is_mentioned = [&](const Term& term) { return variables_.contains(term.digit); };
    if (auxiliary.kind == Kind::kLoopCounter || std::ranges::none_of(value.terms, is_mentioned))
      return;
    if (auxiliary.kind == Kind::kQuotient) {
      const Wide divisor = auxiliary.right.constant.specialise();
      const Row remainder = row_of(auxiliary.left - value * divisor);
      problem_.require_order({}, remainder);
      problem_.require_order(remainder, {divisor - 1});
      return;
    }
    const int sign = auxiliary.kind == Kind::kMax ? 1 : -1;
    const Row beyond_left = row_of((value - auxiliary.left) * sign);
    const Row beyond_right = row_of((value - auxiliary.right) * sign);
    problem_.require_order({}, beyond_left);
    problem_.require_order({}, beyond_right);
    problem_.require_any({Row{} - beyond_left, Row{} - beyond_right});
  }

  Problem& problem_;
  const DigitSpace& space_;
  std::map<Digit, int> variables_;
};

// Two threads, or groups, count as one if they lie at the distance `other_than`.
Set meetings(const Context& context, const Footprint& earlier, const Footprint& later, Scope scope,
             const GlobalId& other_than = {}) {
  Problem problem;
  Half a(problem, earlier, 0);
  Half b(problem, later, 3);
  problem.require_order({1 - earlier.size()}, a.byte - b.byte);
  problem.require_order(a.byte - b.byte, {later.size() - 1});
  if (scope == Scope::kAnywhere) return problem.to_set(context);
  const Position unit = scope == Scope::kBetweenGroups ? Position::kGroupId : Position::kGlobalId;
  std::vector<Row> distances;
  for (const int axis : {0, 1, 2}) {
    const Row distance = b.position(unit, axis) - a.position(unit, axis) - Row{other_than[axis]};
    if (distance.size() > 1) distances.push_back(distance);
  }
  problem.require_any_but_zero(distances);
  return problem.to_set(context);
}

// Gives up on what is too large to be part of a placement.
std::optional<int64_t> integer_of(const Val& value) {
  if (!value || isl_val_cmp_si(value.get(), kMaxOffset) > 0 ||
      isl_val_cmp_si(value.get(), -kMaxOffset) < 0)
    return std::nullopt;
  return isl_val_get_num_si(value.get());
}

std::optional<Collision::Threads> sample(const Set& set) {
  const Owned<isl_point, isl_point_free> point(isl_set_sample_point(isl_set_copy(set.get())));
  if (isl_point_is_void(point.get()) != isl_bool_false) return std::nullopt;
  Collision::Threads threads{};
  for (int i = 0; i < kIds; ++i) {
    const auto id = integer_of(Val(isl_point_get_coordinate_val(point.get(), isl_dim_set, i)));
    if (!id) return std::nullopt;
    (i < 3 ? threads.earlier : threads.later)[i % 3] = *id;
  }
  return threads;
}

}  // namespace

std::optional<Collision> solve_meetings(const Footprint& earlier, const Footprint& later,
                                        Scope scope) {
  const Context context = make_context();
  const Set set = meetings(context, earlier, later, scope);
  if (isl_set_is_empty(set.get()) == isl_bool_true) return std::nullopt;
  Collision collision{sample(set)};
  if (collision.threads && earlier.site.offset && later.site.offset) {
    const Set others =
        meetings(context, earlier, later, Scope::kBetweenThreads, collision.threads->distance());
    collision.is_uniform = isl_set_is_empty(others.get()) == isl_bool_true;
  }
  return collision;
}

// A partition is an equation that all meetings satisfy, so the finest is their affine hull.
std::optional<Partition> find_partition(
    std::span<const std::pair<const Footprint*, const Footprint*>> pairs) {
  const Context context = make_context();
  Set all(isl_set_empty(isl_space_set_alloc(context.get(), 0, kIds)));
  std::optional<Collision::Threads> example;
  for (const auto& [first, second] : pairs) {
    Set set = meetings(context, *first, *second, Scope::kAnywhere);
    if (!set) return std::nullopt;
    if (!example) example = sample(set);
    const int others = isl_set_dim(set.get(), isl_dim_set) - kIds;
    isl_basic_set* hull = isl_basic_set_remove_divs(isl_set_affine_hull(set.release()));
    hull = isl_basic_set_remove_dims(hull, isl_dim_set, kIds, others);
    all.reset(isl_set_union(all.release(), isl_set_from_basic_set(hull)));
  }
  const Owned<isl_basic_set, isl_basic_set_free> hull(
      isl_basic_set_remove_divs(isl_set_affine_hull(all.release())));
  const Owned<isl_mat, isl_mat_free> rows(isl_basic_set_equalities_matrix(
      hull.get(), isl_dim_set, isl_dim_cst, isl_dim_param, isl_dim_div));
  if (!example || !rows) return std::nullopt;

  Partition partition{{}, *example};
  for (int row = 0; row < isl_mat_rows(rows.get()); ++row) {
    int64_t entries[kIds + 1];
    for (int column = 0; column <= kIds; ++column) {
      const auto entry = integer_of(Val(isl_mat_get_element_val(rows.get(), row, column)));
      if (!entry) return std::nullopt;
      entries[column] = *entry;
    }
    const int64_t last = entries[5] != 0 ? entries[5] : entries[4] != 0 ? entries[4] : entries[3];
    const int64_t sign = last < 0 ? -1 : 1;
    const auto part = [&](int from, int64_t by) {
      return GlobalId{entries[from] * by, entries[from + 1] * by, entries[from + 2] * by};
    };
    // A plane that leaves out one of the launches only says where the meetings lie.
    if (last != 0 && part(0, 1) != GlobalId{})
      partition.planes.push_back({part(0, -sign), entries[kIds] * -sign, part(3, sign)});
  }
  return partition;
}

}  // namespace sarek::ir::affine
