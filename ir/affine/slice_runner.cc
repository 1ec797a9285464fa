#include "ir/affine/slice_runner.h"

#include <algorithm>
#include <vector>

#include "ir/support/interruption.h"

namespace sarek::ir::affine {
namespace {

// Both stand in for std::optional, which GCC returns through memory: that was most of the time.
struct Known {
  Known() = default;
  Known(Bits value) : bits(value), is_known(true) {}

  Bits bits = 0;
  bool is_known = false;

  bool is(Bits value) const { return is_known && bits == value; }
};

// Where control goes after a statement: to the end of the block with a label, or else on.
using Jump = Label;
constexpr Jump kGoOn = kReturnLabel - 1;

class Runner {
 public:
  Runner(const Slice& slice, const Launch& launch, absl::FunctionRef<bool(const Visit&)> visitor)
      : slice_(slice),
        launch_(launch),
        geometry_(launch.specialised_geometry()),
        visitor_(visitor),
        values_(slice.kernel->variables.size(), Bits{0}) {
    std::fill_n(values_.begin(), slice.kernel->parameters.size(), Known());
    origins_.reserve(slice.targets.size());
    for (const Target& target : slice.targets)
      origins_.push_back(static_cast<Bits>(target.origin.specialise()));
  }

  bool run() {
    for (const Wide count = geometry_.thread_count(); thread_ < count && !stopped_; ++thread_) {
      if (thread_ % 1024 == 1023) Interruption::throw_if_due();
      for (const Slice::Node& node : slice_.body) set_written(node, Bits{0});
      possible_jumps_.clear();
      walk(slice_.body);
      if (advance(local_, geometry_.threads)) advance(group_, geometry_.groups);
    }
    return steps_ <= kMaxEnumeratedSteps;
  }

  int64_t work() const { return thread_ + steps_; }

 private:
  // Returns whether it wrapped around.
  static bool advance(Extents& id, const Extents& extents) {
    for (int axis = 0; axis < 3; ++axis) {
      if (++id[axis] < extents[axis]) return false;
      id[axis] = 0;
    }
    return true;
  }

  Bits position_of(Position which, int axis) const {
    return geometry_.position(which, axis, group_, local_);
  }

  Known operate(const ExprNode& node) {
    const Known a = value_of(*node.operands[0]);
    const Known b = node.operands.size() > 1 ? value_of(*node.operands[1]) : Bits{0};
    if (a.is_known && b.is_known)
      return evaluate(node.op(), node.operands[0]->type, a.bits, b.bits);
    // One side of a && b or a || b can decide alone.
    const Bits decisive = node.is(Op::kOr) ? 1 : 0;
    const bool is_logical = node.type.is_bool() && (node.is(Op::kAnd) || node.is(Op::kOr));
    return is_logical && (a.is(decisive) || b.is(decisive)) ? Known(decisive) : Known();
  }

  // An argument is specialised only once a thread needs it.
  Known read(VarId id) {
    if (!values_[id].is_known && slice_.kernel->is_parameter(id))
      values_[id] = static_cast<Bits>(launch_.scalar(id).specialise());
    return values_[id];
  }

  Known value_of(const ExprNode& node) {
    if (node.type.is_float() || node.type.is_pointer()) return {};
    switch (node.kind) {
      case ExprKind::kConstant: return node.bits();
      case ExprKind::kVariable: return read(node.variable());
      case ExprKind::kPosition: return position_of(node.position(), node.axis());
      case ExprKind::kConvert:
      case ExprKind::kBitcast: {
        const Known value = value_of(*node.operands[0]);
        if (!value.is_known) return value;
        return evaluate_conversion(node.operands[0]->type, node.type, value.bits);
      }
      case ExprKind::kSelect: {
        const Known test = value_of(*node.operands[0]);
        return test.is_known ? value_of(*node.operands[test.is(0) ? 2 : 1]) : test;
      }
      case ExprKind::kOperation: return operate(node);
      case ExprKind::kLibrary: return value_of(*node.operands.back());
      case ExprKind::kPacked:
      case ExprKind::kAssembly: return {};
      case ExprKind::kArray:
      case ExprKind::kOffset:
      case ExprKind::kMath: break;  // Never integers.
    }
    return {};
  }

  void set_written(const Slice::Node& node, Known value) {
    for (const VarId id : node.written) values_[id] = value;
  }

  void count_step() { stopped_ = ++steps_ > kMaxEnumeratedSteps || stopped_; }

  // Runs a body that data may skip. What it writes is unknown afterwards.
  void walk_possibly(const Slice::Node& node, int side) {
    ++possible_depth_;
    if (const Jump jump = walk(node.bodies[side]); jump != kGoOn) possible_jumps_.push_back(jump);
    --possible_depth_;
    set_written(node, {});
  }

  Jump branch(const Slice::Node& node, const Expr& condition) {
    const Known test = value_of(*condition);
    if (test.is_known) return walk(node.bodies[test.is(0) ? 1 : 0]);
    walk_possibly(node, 0);
    walk_possibly(node, 1);
    return kGoOn;
  }

  Jump loop(const Slice::Node& node, const Expr& condition) {
    const size_t jumps_before = possible_jumps_.size();
    while (possible_jumps_.size() == jumps_before) {
      const Known test = value_of(*condition);
      if (!test.is_known) break;
      if (test.is(0) || stopped_) return kGoOn;
      count_step();
      if (const Jump jump = walk(node.bodies[0]); jump != kGoOn) return jump;
    }
    // Data decides how long it goes on. With its variables unknown, one iteration stands for all.
    set_written(node, {});
    walk_possibly(node, 0);
    return kGoOn;
  }

  Jump block(const Slice::Node& node, Label label) {
    Jump jump = walk(node.bodies[0]);
    if (jump == label) jump = kGoOn;
    if (std::erase(possible_jumps_, label) == 0) return jump;
    // The thread may have left early, and then it never took `jump`.
    set_written(node, {});
    if (jump != kGoOn) possible_jumps_.push_back(jump);
    return kGoOn;
  }

  Jump access(const Slice::Node& node) {
    if (node.target >= 0 && !stopped_) {
      const Known value = value_of(*node.offset);
      const auto bytes = static_cast<int64_t>(value.bits - origins_[node.target]);
      std::optional<int64_t> offset;
      if (value.is_known && bytes >= -kMaxOffset && bytes <= kMaxOffset) offset = bytes;
      stopped_ = !visitor_({node.target, thread_,
                            static_cast<int64_t>(position_of(Position::kGlobalId, 0)), offset,
                            possible_depth_ == 0 && possible_jumps_.empty()});
      count_step();
    }
    set_written(node, {});
    return kGoOn;
  }

  Jump walk(const std::vector<Slice::Node>& nodes) {
    for (const Slice::Node& node : nodes) {
      const Jump jump = node.stmt->match(
          [&](const Assign& s) {
            values_[s.target] = value_of(*s.value);
            return kGoOn;
          },
          [&](const Load&) { return access(node); }, [&](const Store&) { return access(node); },
          [&](const Atomic&) { return access(node); },
          [&](const Warp&) { return access(node); },  // Its result is data.
          [](const MatrixAccess&) { return kGoOn; }, [](const MatrixMultiply&) { return kGoOn; },
          [](const WarpInstruction&) { return kGoOn; },
          [&](const If& s) { return branch(node, s.condition); },
          [&](const While& s) { return loop(node, s.condition); },
          [&](const Block& s) { return block(node, s.label); },
          [](const Exit& s) { return s.label; }, [](const Return&) { return kReturnLabel; },
          [](const Barrier&) { return kGoOn; }, [](const Fence&) { return kGoOn; });
      if (jump != kGoOn) return jump;
    }
    return kGoOn;
  }

  const Slice& slice_;
  const Launch& launch_;
  const Geometry geometry_;
  absl::FunctionRef<bool(const Visit&)> visitor_;
  std::vector<Known> values_;
  std::vector<Bits> origins_;
  Extents local_ = {};
  Extents group_ = {};
  int64_t thread_ = 0;
  int64_t steps_ = 0;
  bool stopped_ = false;
  int possible_depth_ = 0;
  std::vector<Label> possible_jumps_;  // Those that data may have taken, and whose ends lie ahead.
};

}  // namespace

bool run_slice(const Slice& slice, const Launch& launch, int64_t& budget,
               absl::FunctionRef<bool(const Visit&)> visitor) {
  const Wide rows = launch.global_size(1).specialise() * launch.global_size(2).specialise();
  if (budget <= 0 || (rows != 0 && launch.global_size(0) > kMaxEnumeratedThreads / rows))
    return false;
  Runner runner(slice, launch, visitor);
  const bool finished = runner.run();
  budget -= runner.work();
  return finished;
}

}  // namespace sarek::ir::affine
