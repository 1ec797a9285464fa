// The horizontal rule. The fused launch has one row of groups, and each stage a range of them.
// Stages of one kernel and group shape share a body, which picks its arguments by the group's id.
#include <algorithm>
#include <utility>

#include "jit/fusion/rules/rules.h"
#include "jit/fusion/stage/composition.h"
#include "jit/fusion/stage/cost.h"

namespace sarek::jit {
namespace {

using ir::Body;
using ir::Expr;
using ir::Op;
using ir::Position;

struct Range {
  Expr start;
  Axes counts;  // Null where neither the body nor the ids need it.
  Axes sizes;
};

// The ranges from `first` up to `end`.
struct SharedBody {
  size_t first;
  size_t end;
  ir::Extents threads;
  bool is_flat;  // Each of them has one row of groups.
};

struct Table {
  std::vector<Range> ranges;  // By operand.
  std::vector<SharedBody> bodies;
  ir::Extents threads;
};

class Writer {
 public:
  Writer(Inliner& inliner, const Table& table) : inliner_(inliner), table_(table) {}

  Body dispatch(size_t first, size_t end) {
    if (end - first == 1) return write(table_.bodies[first]);
    const size_t middle = (first + end) / 2;
    Body before = dispatch(first, middle);
    return {
        {ir::If{is_before(table_.bodies[middle].first), std::move(before), dispatch(middle, end)}}};
  }

 private:
  Expr is_before(size_t range) const {
    return ir::binary(Op::kLt, ir::position(Position::kGroupId, 0), table_.ranges[range].start);
  }

  Expr pick(size_t first, size_t end, absl::FunctionRef<Expr(size_t)> of) const {
    if (end - first == 1) return of(first);
    const size_t middle = (first + end) / 2;
    return ir::select(is_before(middle), pick(first, middle, of), pick(middle, end, of));
  }

  Body write(const SharedBody& shared) {
    Body out;
    const auto look_up = [&](const std::string& name, absl::FunctionRef<Expr(size_t)> of) {
      if (!of(shared.first) || shared.end - shared.first == 1) return of(shared.first);
      return inliner_.hold(name, pick(shared.first, shared.end, of), out);
    };
    const ir::Kernel& source = inliner_.operand(shared.first).ir;
    std::vector<Expr> arguments;
    arguments.reserve(source.parameters.size());
    for (ir::VarId id = 0; id < source.parameters.size(); ++id)
      arguments.push_back(
          look_up(source.variables[id].name, [&](size_t i) { return inliner_.parameter(i, id); }));

    Positions own;
    for (const int axis : {0, 1, 2}) {
      own.count[axis] =
          look_up("group_count", [&](size_t i) { return table_.ranges[i].counts[axis]; });
      own.size[axis] = table_.ranges[shared.first].sizes[axis];
    }
    const Expr start = look_up("first_group", [&](size_t i) { return table_.ranges[i].start; });
    const Expr group = inliner_.hold(
        "group", ir::binary(Op::kSub, ir::position(Position::kGroupId, 0), start), out);
    own.group = coordinates_of(group, shared.is_flat ? Axes{} : own.count);
    for (const int axis : {0, 1, 2}) own.local[axis] = ir::position(Position::kLocalId, axis);
    if (shared.threads != table_.threads) {
      const auto count = static_cast<uint32_t>(ir::product(shared.threads));
      // A thread that has returned counts as arrived at the barriers.
      if (count < table_.threads[0])
        out.push_back(
            {ir::If{ir::binary(Op::kLe, ir::word(count), own.local[0]), {{ir::Return{}}}, {}}});
      own.local = coordinates_of(own.local[0], shared.threads);
    }
    for (const int axis : {0, 1, 2}) {
      const Expr first = ir::binary(Op::kMul, ir::convert(ir::kU64, own.group[axis]),
                                    ir::constant(ir::kU64, shared.threads[axis]));
      own.global[axis] = ir::binary(Op::kAdd, first, ir::convert(ir::kU64, own.local[axis]));
    }
    ir::append(out, inliner_.copy(shared.first, {own, true, nullptr, arguments}));
    return out;
  }

  Inliner& inliner_;
  const Table& table_;
};

}  // namespace

StagePtr place_side_by_side(LazyKernels& lazy_kernels, std::span<const StagePtr> stages) {
  Table table{{}, {}, common_group_shape(stages)};
  std::vector<StagePtr> operands;
  for (const std::vector<StagePtr>& alike : sort_by_body(stages)) {
    const bool is_flat = std::ranges::all_of(alike, [](const StagePtr& stage) {
      return stage->groups[1].is(1) && stage->groups[2].is(1);
    });
    table.bodies.push_back(
        {operands.size(), operands.size() + alike.size(), alike.front()->threads, is_flat});
    operands.insert(operands.end(), alike.begin(), alike.end());
  }
  Composition composition(lazy_kernels, Writing::kRanges, operands);
  ir::affine::Formula total;
  for (const auto& [first, end, threads, is_flat] : table.bodies) {
    const std::span<const StagePtr> alike = std::span(operands).subspan(first, end - first);
    const ir::Kernel& kernel = alike.front()->kernel().ir;
    composition.note(is_flat ? 1 : 0);
    for (const StagePtr& stage : alike) {
      Range& range = table.ranges.emplace_back();
      range.start =
          table.ranges.size() == 1 ? ir::word(0) : composition.pass("first_group", ir::kU32, total);
      total = total + stage->groups[0] * stage->groups[1] * stage->groups[2];
      for (const int axis : {0, 1, 2}) {
        if (reads_position(kernel, Position::kGroupCount, axis) || !is_flat)
          range.counts[axis] = composition.pass("group_count", ir::kU32, stage->groups[axis]);
        if (stage == alike.front() && threads != table.threads &&
            reads_position(kernel, Position::kGroupSize, axis))
          range.sizes[axis] = composition.pass("group_size", ir::kU32, {{}, threads[axis]});
        composition.note(range.counts[axis]);
        composition.note(uint64_t{threads[axis]} << 32 | table.threads[axis]);
      }
    }
  }
  composition.stage.groups = {total, ir::affine::Formula{{}, 1}, ir::affine::Formula{{}, 1}};
  composition.stage.threads = table.threads;
  composition.stage.demands = {};
  for (const SharedBody& body : table.bodies)
    composition.stage.demands += operands[body.first]->demands;
  composition.overlay(operands);
  return std::move(composition).finish([table = std::move(table)](Inliner& inliner) {
    return Writer(inliner, table).dispatch(0, table.bodies.size());
  });
}

}  // namespace sarek::jit
