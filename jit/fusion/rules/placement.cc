#include "jit/fusion/rules/placement.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace sarek::jit {
namespace {

using ir::Expr;
using ir::Op;
using ir::Position;
using ir::affine::GlobalId;
using ir::affine::Number;

// So that no id overflows.
constexpr int64_t kMaxWeight = int64_t{1} << 31;

// Along an axis that the partition leaves open, the mapped stage follows the base.
std::optional<Placement> from_partition(const Operand& mapped,
                                        const ir::affine::Partition& partition,
                                        bool second_is_base) {
  Placement placement{second_is_base};
  for (const auto& [first, constant, second] : partition.planes) {
    const auto* axis = std::ranges::find(second, 1);
    if (axis == second.end() || std::ranges::count(second, 0) != 2) return std::nullopt;
    placement.weights[axis - second.begin()] = first;
    placement.shifts[axis - second.begin()] = constant;
  }
  const auto& [base_id, mapped_id] = partition.example;
  for (const int axis : {0, 1, 2}) {
    if (placement.weights[axis] != GlobalId{} || mapped.launch().global_size(axis) == 1) continue;
    placement.weights[axis][axis] = 1;
    placement.shifts[axis] = mapped_id[axis] - base_id[axis];
  }
  return placement;
}

void require(ThreadMapping& mapping, Expr condition) {
  mapping.guard = mapping.guard->is_constant()
                      ? std::move(condition)
                      : ir::binary(Op::kAnd, mapping.guard, std::move(condition));
}

class Mapper {
 public:
  Mapper(Composition& composition, const Operand& base, const Operand& mapped,
         const Placement& placement)
      : composition_(composition), base_(base), mapped_(mapped), placement_(placement) {
    for (const int axis : {0, 1, 2}) groups_[axis] = base.launch().groups(axis);
  }

  // Makes room for the mapped stage.
  bool extend_grid() {
    for (const int axis : {0, 1, 2}) {
      if (placement_.mapped_keeps_groups) {
        groups_[axis] = std::max(groups_[axis], mapped_.launch().groups(axis));
      } else if (!make_room_along(axis)) {
        return false;
      }
    }
    composition_.stage.threads = base_.stage->threads;
    for (const int axis : {0, 1, 2}) composition_.stage.groups[axis] = groups_[axis].formula();
    return true;
  }

  ThreadMapping map_in_groups(const Operand& operand) {
    ThreadMapping mapping;
    for (const int axis : {0, 1, 2}) {
      const Expr group = ir::position(Position::kGroupId, axis);
      if (const uint32_t own = operand.stage->threads[axis]; own != size(axis)) {
        const Expr local = ir::position(Position::kLocalId, axis);
        require(mapping, ir::binary(Op::kLt, local, ir::word(own)));
        mapping.positions.size[axis] = ir::word(own);
        mapping.positions.global[axis] = ir::binary(
            Op::kAdd,
            ir::binary(Op::kMul, ir::convert(ir::kU64, group), ir::constant(ir::kU64, own)),
            ir::convert(ir::kU64, local));
      }
      const Number count = operand.launch().groups(axis);
      if (count == groups_[axis]) continue;
      if (padding_[axis] + count < groups_[axis])
        require(mapping,
                ir::binary(Op::kLt, group, pass("end_group", ir::kU32, padding_[axis] + count)));
      if (reads_position(operand.kernel.ir, Position::kGroupCount, axis))
        mapping.positions.count[axis] = composition_.pass("group_count", ir::kU32, count.formula());
      if (padding_[axis] == 0) continue;
      const Expr first = pass("first_group", ir::kU32, padding_[axis]);
      require(mapping, ir::binary(Op::kLe, first, group));
      mapping.positions.group[axis] = ir::binary(Op::kSub, group, first);
      mapping.positions.global[axis] =
          ir::binary(Op::kSub, ir::position(Position::kGlobalId, axis),
                     pass("first_thread", ir::kU64, padding_[axis] * size(axis)));
    }
    return mapping;
  }

  ThreadMapping map_affinely() {
    ThreadMapping mapping;
    for (const int axis : {0, 1, 2}) {
      if (limits_[axis] == 0 || groups_[axis] * size(axis) <= limits_[axis]) continue;
      require(mapping,
              placement_.pins && limits_[axis] == 1
                  ? ir::binary(Op::kEq, fused_id(axis),
                               composition_.pass("edge", ir::kI64, {{}, (*placement_.pins)[axis]}))
                  : ir::binary(Op::kLt, fused_id(axis), pass("width", ir::kI64, limits_[axis])));
    }
    Axes ids;
    for (const int own : {0, 1, 2}) {
      Number shift = placement_.shifts[own];
      ir::affine::Extremes reach{0, 0};
      Expr id = ir::constant(ir::kI64, 0);
      for (const int axis : {0, 1, 2}) {
        const int64_t weight = placement_.weights[own][axis];
        if (weight == 0) continue;
        shift = shift - padding_[axis] * size(axis) * weight;
        const Number count = limits_[axis] != 0 ? limits_[axis] : groups_[axis] * size(axis);
        (weight < 0 ? reach.low : reach.high) += (count - 1) * weight;
        id = ir::binary(Op::kAdd, id,
                        ir::binary(Op::kMul, fused_id(axis), pass("stride", ir::kI64, weight)));
      }
      ids[own] = ir::binary(Op::kAdd, id, pass("shift", ir::kI64, shift));
      const Number count = mapped_.launch().global_size(own);
      if (reach.low + shift < 0)
        require(mapping, ir::binary(Op::kLe, ir::constant(ir::kI64, 0), ids[own]));
      // An edge is short, so one form of its code should suit all sizes.
      if (reach.high + shift >= count || (placement_.pins && count > 1))
        require(mapping, ir::binary(Op::kLt, ids[own], pass("thread_count", ir::kI64, count)));
    }
    mapping.positions = composition_.pass_extents(*mapped_.stage).at(ids, mapped_.stage->threads);
    return mapping;
  }

 private:
  int64_t size(int axis) const { return base_.stage->threads[axis]; }
  static Expr fused_id(int axis) {
    return ir::convert(ir::kI64, ir::position(Position::kGlobalId, axis));
  }
  Expr pass(const char* name, ir::Type type, Number value) {
    return composition_.pass_unless_trivial(name, type, value.formula());
  }

  // The base's axes that make up one of the mapped stage's must be the digits of a mixed-radix
  // number. All but the top one get a limit. The top one gets as many groups as the mapped stage
  // needs, at either end.
  bool make_room_along(int own) {
    const GlobalId& weights = placement_.weights[own];
    std::vector<int> axes;
    for (const int axis : {0, 1, 2}) {
      if (weights[axis] == 0) continue;
      if (std::exchange(limits_[axis], 0) != 1 || std::abs(weights[axis]) > kMaxWeight)
        return false;
      axes.push_back(axis);
    }
    // Both count from the first thread that works.
    const std::optional<ir::affine::Interval>& working = placement_.working[own];
    const Number count =
        working ? working->end - working->begin : mapped_.launch().global_size(own);
    const Number shift = placement_.shifts[own] - (working ? working->begin : 0);
    if (axes.empty()) return count == 1 && shift == 0;
    std::ranges::sort(axes, {}, [&](int axis) { return weights[axis]; });
    if (weights[axes[0]] != 1 && (weights[axes[0]] != -1 || axes.size() > 1)) return false;
    for (size_t i = 0; i + 1 < axes.size(); ++i) {
      const int axis = axes[i];
      if (weights[axes[i + 1]] == weights[axis] || weights[axes[i + 1]] % weights[axis] != 0)
        return false;
      limits_[axis] = weights[axes[i + 1]] / weights[axis];
      groups_[axis] = std::max(groups_[axis], Number(limits_[axis]).divided_upwards_by(size(axis)));
    }
    const int top = axes.back();
    const int64_t weight = weights[top];
    const Number first = weight < 0 ? shift - count + 1 : (shift * -1).divided_by(weight);
    const Number last = weight < 0 ? shift : (count - 1 - shift).divided_by(weight);
    if (first < 0) padding_[top] = (first * -1).divided_upwards_by(size(top));
    if (last >= groups_[top] * size(top)) groups_[top] = last.divided_by(size(top)) + 1;
    groups_[top] += padding_[top];
    return true;
  }

  Composition& composition_;
  const Operand& base_;
  const Operand& mapped_;
  const Placement& placement_;
  // By the base's axis.
  std::array<Number, 3> groups_;
  std::array<Number, 3> padding_;  // The groups in front of the base's first.
  GlobalId limits_ = {1, 1,
                      1};  // The mapped stage runs only below them. 0 for none, 1 while unused.
};

}  // namespace

bool can_be_mapped(const Operand& operand) {
  const ir::Features& features = operand.kernel.features;
  return !features.barrier && !features.shared_memory && !features.warp;
}

std::optional<Placement> choose_placement(const Operand& first, const Operand& second,
                                          const std::optional<ir::affine::Partition>& partition,
                                          bool second_is_base) {
  if (partition) {
    const Operand& mapped = second_is_base ? first : second;
    return can_be_mapped(mapped) ? from_partition(mapped, *partition, second_is_base)
                                 : std::nullopt;
  }
  const bool first_is_flat = first.launch().is_one_dimensional();
  const bool second_is_flat = second.launch().is_one_dimensional();
  const bool can_flatten =
      first_is_flat != second_is_flat && can_be_mapped(first_is_flat ? first : second);
  if (first.stage->threads == second.stage->threads && !can_flatten) return Placement{false, true};

  // More dependences stay within the larger groups.
  const bool second_is_larger =
      ir::product(second.stage->threads) > ir::product(first.stage->threads);
  Placement placement{can_flatten
                          ? first_is_flat
                          : !can_be_mapped(second) || (second_is_larger && can_be_mapped(first))};
  const Operand& base = placement.second_is_base ? second : first;
  const Operand& mapped = placement.second_is_base ? first : second;
  if (!can_be_mapped(mapped)) return std::nullopt;
  ir::Wide stride = 1;
  for (const int axis : {0, 1, 2}) {
    if (!can_flatten) {
      placement.weights[axis][axis] = axis == 0 || mapped.launch().global_size(axis) > 1 ? 1 : 0;
    } else if (base.launch().global_size(axis) > 1) {
      if (stride > kMaxWeight) return std::nullopt;
      placement.weights[0][axis] = static_cast<int64_t>(stride);
      const bool is_top = axis == 2 || (axis == 1 && base.launch().global_size(2) == 1);
      if (!is_top) stride *= base.launch().global_size(axis).specialise();
    }
  }
  return placement;
}

std::optional<Placement> place_in_larger_groups(const Operand& first, const Operand& second) {
  const bool second_is_base =
      ir::product(second.stage->threads) > ir::product(first.stage->threads);
  const Operand& base = second_is_base ? second : first;
  const Operand& mapped = second_is_base ? first : second;
  bool fits = can_be_mapped(mapped) && mapped.stage->threads != base.stage->threads;
  for (const int axis : {0, 1, 2})
    fits = fits && mapped.stage->threads[axis] <= base.stage->threads[axis] &&
           mapped.launch().groups(axis) == base.launch().groups(axis);
  return fits ? std::optional(Placement{second_is_base, true}) : std::nullopt;
}

std::optional<std::array<ThreadMapping, 2>> map_threads(Composition& composition,
                                                        const Operand& first, const Operand& second,
                                                        const Placement& placement) {
  const Operand& base = placement.second_is_base ? second : first;
  const Operand& mapped = placement.second_is_base ? first : second;
  Mapper mapper(composition, base, mapped, placement);
  if (!mapper.extend_grid()) return std::nullopt;
  std::array mappings = {mapper.map_in_groups(base), placement.mapped_keeps_groups
                                                         ? mapper.map_in_groups(mapped)
                                                         : mapper.map_affinely()};
  if (placement.second_is_base) std::swap(mappings[0], mappings[1]);
  for (const ThreadMapping& mapping : mappings) {
    composition.note(mapping.guard);
    composition.note(mapping.positions);
  }
  return mappings;
}

}  // namespace sarek::jit
