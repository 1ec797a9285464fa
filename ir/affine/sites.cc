#include "ir/affine/sites.h"

#include <algorithm>
#include <utility>

#include "ir/fold.h"

namespace sarek::ir::affine {
namespace {

// A loop whose counters prove wrong is walked twice.
constexpr int kMaxCountedDepth = 4;
constexpr Wide kMaxTrips = Wide{1} << 32;

class SiteFinder {
 public:
  SiteFinder(const Slice& slice, const Launch& launch, DigitSpace& space)
      : slice_(slice), launch_(launch), space_(space) {}

  // Returns whether control can reach the end of `nodes`, under what `path` then holds.
  bool walk(const std::vector<Slice::Node>& nodes, Predicate& path) {
    return std::ranges::all_of(nodes, [&](const Slice::Node& node) { return step(node, path); });
  }

  std::vector<Site> sites;

 private:
  Evaluator under(const Predicate& path) {
    return {*slice_.kernel, launch_, space_, bindings_, path};
  }

  void forget(const Slice::Node& node) {
    for (const VarId id : node.written) bindings_.emplace_back(id, Value{});
  }

  void bind(const Assign& assign, const Predicate& path) {
    Value value = under(path).value_of(*assign.value);
    bindings_.emplace_back(assign.target, std::move(value));
  }

  // After a statement that some threads may have jumped out of, the rest runs under less than
  // `path` says.
  void weaken(Predicate& path, size_t jumps_before) const {
    for (size_t i = jumps_before; i < jumps_.size(); ++i) {
      path.has_other_form = true;
      path.depends_on_data |= jumps_[i].depends_on_data;
    }
  }

  bool branch(const Slice::Node& node, const Value& test, Predicate& path) {
    if (test.is_constant()) return walk(node.bodies[test.bits(kBool) != 0 ? 0 : 1], path);
    const size_t jumps_before = jumps_.size();
    const auto bindings_before = std::ssize(bindings_);
    Predicate then_path = both(path, predicate_of(test, true));
    Predicate else_path = both(path, predicate_of(test, false));
    const bool then_ends = walk(node.bodies[0], then_path);
    const Bindings then_bindings(bindings_.begin() + bindings_before, bindings_.end());
    bindings_.resize(bindings_before);
    const bool else_ends = walk(node.bodies[1], else_path);
    if (then_ends && else_ends) {
      bindings_.insert(bindings_.end(), then_bindings.begin(), then_bindings.end());
      // Data in either branch's value, or in the choice between them, makes the result data.
      Bindings merged;
      for (const VarId id : node.written) {
        const auto is_data = [&](const auto& binding) {
          return binding.first == id && binding.second.is_data;
        };
        merged.emplace_back(
            id, Value{std::nullopt, test.is_data || std::any_of(bindings_.begin() + bindings_before,
                                                                bindings_.end(), is_data)});
      }
      bindings_.resize(bindings_before);
      bindings_.insert(bindings_.end(), merged.begin(), merged.end());
      weaken(path, jumps_before);
    } else if (then_ends) {
      bindings_.resize(bindings_before);
      bindings_.insert(bindings_.end(), then_bindings.begin(), then_bindings.end());
      path = std::move(then_path);
    } else {
      path = std::move(else_path);
    }
    return then_ends || else_ends;
  }

  // A variable that each iteration seems to advance by one step.
  struct Counter {
    VarId id;
    Type type;
    Form start;
    Number step = 0;

    // The step is specialised only where it multiplies what moves or varies.
    Form at(const Form& iteration) const {
      const bool is_fixed = iteration.is_constant() && !iteration.constant.moves();
      return is_fixed ? start + step * iteration.constant.specialise()
                      : start + iteration * step.specialise();
    }
  };

  void enter_iteration(const Slice::Node& loop, const std::vector<Counter>& counters,
                       const Form& iteration) {
    forget(loop);
    for (const Counter& counter : counters)
      bindings_.emplace_back(counter.id, Value{space_.refresh(counter.at(iteration))});
  }

  // How far a counter is from where it should be at the start of `iteration`.
  std::optional<Number> lead_of(const Counter& counter, const Form& iteration,
                                const Predicate& path) {
    const Value value = under(path).lookup(counter.id, counter.type);
    if (!value.form) return std::nullopt;
    const Form lead =
        DigitSpace::reduce(space_.refresh(*value.form - counter.at(iteration)), counter.type);
    return lead.is_constant() ? std::optional(lead.constant) : std::nullopt;
  }

  // From the assignments of the first two iterations.
  std::vector<Counter> guess_counters(const Slice::Node& loop, const Predicate& path) {
    std::vector<Counter> counters;
    for (const VarId id : loop.written) {
      const Type type = slice_.kernel->variables[id].type;
      if (const Value start = under(path).lookup(id, type); type.is_integer() && start.form)
        counters.push_back({id, type, *start.form});
    }
    for (const int round : {0, 1}) {
      enter_iteration(loop, counters, {{}, round});
      for (const Slice::Node& node : loop.bodies[0]) {
        const auto* assign = node.stmt->as<Assign>();
        assign != nullptr ? bind(*assign, path) : forget(node);
      }
      std::vector<Counter> steady;
      for (const Counter& counter : counters) {
        const std::optional<Number> lead = lead_of(counter, {{}, round + 1}, path);
        if (lead && (round == 0 || *lead == 0))
          steady.push_back(
              {counter.id, counter.type, counter.start, round == 0 ? *lead : counter.step});
      }
      counters = std::move(steady);
    }
    return counters;
  }

  // The number of iterations after which a comparison in `test` seems to fail for every thread.
  std::optional<Number> guess_trips(const Slice::Node& loop, const std::vector<Counter>& counters,
                                    const Expr& test, const Predicate& path) {
    if (test->is(Op::kAnd)) {
      const std::optional<Number> trips = guess_trips(loop, counters, test->operands[0], path);
      return trips ? trips : guess_trips(loop, counters, test->operands[1], path);
    }
    if (!test->is(Op::kLt) && !test->is(Op::kLe)) return std::nullopt;
    Form margins[2];
    for (const int round : {0, 1}) {
      enter_iteration(loop, counters, {{}, round});
      const std::optional<Form> left = under(path).exactly(test->operands[0]);
      const std::optional<Form> right = under(path).exactly(test->operands[1]);
      if (!left || !right) return std::nullopt;
      margins[round] = *right - *left + (test->is(Op::kLt) ? -1 : 0);
    }
    const Form loss = space_.refresh(margins[0] - margins[1]);
    if (!loss.is_constant() || loss.constant <= 0) return std::nullopt;
    const Number most = space_.range(space_.refresh(margins[0])).high;
    return most < 0 ? 0 : most.divided_by(loss.constant.specialise()) + 1;
  }

  // Returns whether control can reach the end of the body, under `inside`.
  bool walk_iteration(const Slice::Node& loop, const Expr& condition, Predicate& inside) {
    const Value test = under(inside).value_of(*condition);
    if (test.is_constant() && test.bits(kBool) == 0) return false;
    if (!test.is_constant()) inside = both(inside, predicate_of(test, true));
    ++loop_depth_;
    const bool ends = walk(loop.bodies[0], inside);
    --loop_depth_;
    return ends;
  }

  // Gives the iterations a digit. The guesses hold by induction if the body advances each counter
  // by its step, and the last test fails. Returns false, with no site added, if they do not.
  bool walk_counted(const Slice::Node& loop, const Expr& condition, const Predicate& path) {
    const std::vector<Counter> counters = guess_counters(loop, path);
    const std::optional<Number> trips = guess_trips(loop, counters, condition, path);
    if (!trips || *trips > kMaxTrips) return false;
    enter_iteration(loop, counters, {{}, *trips});
    const Value last_test = under(path).value_of(*condition);
    if (!last_test.is_constant() || last_test.bits(kBool) != 0) return false;
    if (*trips == 0) return true;
    const std::optional<Form> iteration =
        space_.add_auxiliary({Auxiliary::Kind::kLoopCounter}, {0, *trips - 1});
    if (!iteration) return false;

    const size_t sites_before = sites.size();
    enter_iteration(loop, counters, *iteration);
    Predicate inside = path;
    const auto keeps_step = [&](const Counter& counter) {
      const std::optional<Number> lead = lead_of(counter, *iteration + 1, inside);
      return lead && *lead == 0;
    };
    if (walk_iteration(loop, condition, inside) && !std::ranges::all_of(counters, keeps_step)) {
      sites.resize(sites_before);
      return false;
    }
    for (Site& site : std::span(sites).subspan(sites_before)) site.iterations.push_back(*iteration);
    return true;
  }

  bool loop(const Slice::Node& node, const Expr& condition, Predicate& path) {
    const size_t jumps_before = jumps_.size();
    const size_t sites_before = sites.size();
    const bool is_counted =
        space_.is_open() && loop_depth_ < kMaxCountedDepth && walk_counted(node, condition, path);
    if (!is_counted) {
      forget(node);
      Predicate inside = path;
      walk_iteration(node, condition, inside);
    }
    // A jump out of one iteration skips the later ones.
    for (Site& site : std::span(sites).subspan(sites_before)) {
      site.predicate.has_other_form |= !is_counted || jumps_.size() > jumps_before;
      site.may_be_cut_off |= condition->is(Op::kAnd);
    }
    forget(node);
    weaken(path, jumps_before);
    return true;
  }

  bool block(const Slice::Node& node, Label label, Predicate& path) {
    const size_t jumps_before = jumps_.size();
    Predicate inside = path;
    const bool ends = walk(node.bodies[0], inside);
    if (std::erase_if(jumps_, [&](const Jump& jump) { return jump.label == label; }) == 0) {
      path = std::move(inside);
      return ends;
    }
    forget(node);
    weaken(path, jumps_before);
    return true;
  }

  bool jump(Label label, const Predicate& path) {
    jumps_.push_back({label, path.depends_on_data});
    return false;
  }

  bool access(const Slice::Node& node, const Predicate& path) {
    if (node.target >= 0) {
      const Value offset = under(path).value_of(*node.offset);
      const Form origin{{}, slice_.targets[node.target].origin};
      sites.push_back(
          {node.target, path,
           offset.form ? space_.fit(*offset.form - origin, kI64, path.constraints) : std::nullopt,
           offset.is_data, loop_depth_ > 0});
    }
    for (const VarId id : node.written) bindings_.emplace_back(id, Value{std::nullopt, true});
    return true;
  }

  bool step(const Slice::Node& node, Predicate& path) {
    return node.stmt->match(
        [&](const Assign& s) {
          bind(s, path);
          return true;
        },
        [&](const Load&) { return access(node, path); },
        [&](const Store&) { return access(node, path); },
        [&](const Atomic&) { return access(node, path); },
        [&](const Warp&) { return access(node, path); },  // Its result is data.
        [](const MatrixAccess&) { return true; }, [](const MatrixMultiply&) { return true; },
        [](const WarpInstruction&) { return true; },
        [&](const If& s) { return branch(node, under(path).value_of(*s.condition), path); },
        [&](const While& s) { return loop(node, s.condition, path); },
        [&](const Block& s) { return block(node, s.label, path); },
        [&](const Exit& s) { return jump(s.label, path); },
        [&](const Return&) { return jump(kReturnLabel, path); },
        [](const Barrier&) { return true; }, [](const Fence&) { return true; });
  }

  struct Jump {
    Label label;
    bool depends_on_data;
  };

  const Slice& slice_;
  const Launch& launch_;
  DigitSpace& space_;
  Bindings bindings_;
  std::vector<Jump> jumps_;  // Those whose targets lie ahead.
  int loop_depth_ = 0;
};

}  // namespace

std::vector<Site> find_sites(const Slice& slice, const Launch& launch, DigitSpace& space) {
  for (const int axis : {0, 1, 2}) {
    if (launch.global_size(axis) == 0) return {};
  }
  SiteFinder finder(slice, launch, space);
  Predicate everywhere;
  finder.walk(slice.body, everywhere);
  for (Site& site : finder.sites) {
    for (Form& constraint : site.predicate.constraints) constraint = space.refresh(constraint);
    for (Form& iteration : site.iterations) iteration = space.refresh(iteration);
    if (!site.offset) continue;
    site.offset = space.refresh(*site.offset);
    const auto [low, high] = space.range(*site.offset);
    if (low < -kMaxOffset || high > kMaxOffset) site.offset.reset();
  }
  return std::move(finder.sites);
}

}  // namespace sarek::ir::affine
