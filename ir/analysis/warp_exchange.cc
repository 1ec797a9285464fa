#include "ir/analysis/warp_exchange.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <span>
#include <utility>

#include "ir/analysis/unordered_accesses.h"
#include "ir/fold.h"

namespace sarek::ir {
namespace {

constexpr int kMaxIndirections = 3;
// Enough for a step for each lane, or for each bit.
constexpr int kSampledRounds = 34;
// Past so many statements, loops end after two rounds. Past four times as many, the search ends.
constexpr size_t kStepBudget = 20'000;

// Each array and each parameter has a range of addresses, whose number stands above these bits.
constexpr int kRangeShift = 40;
constexpr Bits kSharedBit = Bits{1} << 63;

using LaneMask = uint32_t;

struct LaneValues {
  std::array<Bits, kWarpSize> bits = {};
  bool is_sampled = false;  // Another group, or a launch with other numbers, may well have others.
  bool is_loaded = false;   // They are made up, too.
};

template <typename Function>
void for_each_lane(LaneMask lanes, const Function& function) {
  for (; lanes != 0; lanes &= lanes - 1) function(std::countr_zero(lanes));
}

// Equal seeds give equal values, and others hardly ever do.
Bits sample_from(Bits seed, Type type) {
  for (int round = 0; round < 2; ++round) {
    seed = (seed + 1) * 0x9e3779b97f4a7c15;
    seed ^= seed >> 29;
  }
  if (type.is_pointer()) return seed & ~kSharedBit;
  return type.is_float() ? from_double(type, static_cast<double>(seed % 4096) / 4096)
                         : wrap(type, seed);
}

// The functions that strides are computed with.
std::optional<Bits> power_or_logarithm(const ExprNode& node, Bits first, Bits second) {
  const double x = to_double(node.type, first);
  if (node.math() == Math::kExp2) return from_double(node.type, std::exp2(x));
  if (node.math() == Math::kLog2) return from_double(node.type, std::log2(x));
  if (node.math() != Math::kPow) return std::nullopt;
  return from_double(node.type, std::pow(x, to_double(node.type, second)));
}

class ExchangeSearch {
 public:
  ExchangeSearch(const Kernel& kernel, const Geometry& geometry, std::span<const Bits> scalars,
                 std::span<const Stmt* const> accesses, const Liveness& slice)
      : kernel_(kernel),
        geometry_(geometry),
        scalars_(scalars),
        watched_(accesses.begin(), accesses.end()),
        unreached_(watched_),
        slice_(slice) {}

  bool finds_one() {
    const auto warps =
        static_cast<uint32_t>((product(geometry_.threads) + kWarpSize - 1) / kWarpSize);
    // First as the samples lead, and then steered for as long as that reaches more.
    for (size_t before = SIZE_MAX; !is_over() && (sought_.empty() || unreached_.size() < before);) {
      before = sought_.empty() ? SIZE_MAX : unreached_.size();
      // The first and the last warp are the ones that kernels tend to single out.
      for (uint32_t turn = 0; turn < warps && !must_stop() && (turn < 2 || !is_over()); ++turn)
        run_warp(turn == 0 ? 0 : warps - turn);
      sought_ = unreached_;
    }
    return is_found_ || finished_warps_ == 0;
  }

 private:
  struct Toucher {
    LaneMask loads = 0;
    LaneMask stores = 0;
    LaneMask atomics = 0;
  };

  bool must_stop() const { return is_found_ || steps_ > 4 * kStepBudget; }
  bool is_over() const { return must_stop() || unreached_.empty(); }

  void run_warp(uint32_t warp) {
    first_thread_ = warp * kWarpSize;
    variables_.clear();
    touched_.clear();
    const auto lanes =
        static_cast<int>(std::min<Wide>(kWarpSize, product(geometry_.threads) - first_thread_));
    run(kernel_.body, ~LaneMask{0} >> (kWarpSize - lanes));
    finished_warps_ += must_stop() ? 0 : 1;
  }

  Bits argument(VarId id, Type type) const {
    if (type.is_pointer()) return Bits{id + 1} << kRangeShift;
    return type.is_float() ? from_double(type, 0.5) : wrap(type, scalars_[id]);
  }

  Bits address_of(ArrayId id) const {
    const Array& array = kernel_.arrays[id];
    const Bits range = array.is_dynamic() ? 0 : kernel_.parameters.size() + id + 1;
    // In the middle of its range, since an index may be negative.
    return (array.space == AddressSpace::kShared ? kSharedBit : 0) | (2 * range + 1)
                                                                         << (kRangeShift - 1);
  }

  Bits in_lane(const ExprNode& node, std::span<const LaneValues> operands, int lane) const {
    const auto operand = [&](size_t i) { return i < operands.size() ? operands[i].bits[lane] : 0; };
    switch (node.kind) {
      case ExprKind::kConstant: return node.bits();
      case ExprKind::kVariable:
        return kernel_.is_parameter(node.variable()) ? argument(node.variable(), node.type) : 0;
      case ExprKind::kPosition:
        return geometry_.position(node.position(), node.axis(), {},
                                  coordinates(first_thread_ + lane, geometry_.threads));
      case ExprKind::kArray: return address_of(node.array());
      case ExprKind::kOffset: return operand(0) + operand(1) * node.scale();
      case ExprKind::kConvert:
        return node.type.is_pointer()
                   ? operand(0)
                   : evaluate_conversion(node.operands[0]->type, node.type, operand(0));
      case ExprKind::kBitcast: return wrap(node.type, operand(0));
      case ExprKind::kSelect: return operand(operand(0) != 0 ? 1 : 2);
      case ExprKind::kOperation:
        return evaluate(node.op(), node.operands[0]->type, operand(0), operand(1), operand(2));
      case ExprKind::kMath:
        if (const auto exact = power_or_logarithm(node, operand(0), operand(1))) return *exact;
        break;
      case ExprKind::kLibrary: return operand(operands.size() - 1);
      case ExprKind::kPacked:
      case ExprKind::kAssembly: break;
    }
    return sample_from(operand(0) + 3 * operand(1), node.type);
  }

  LaneValues value_of(const Expr& expr, LaneMask lanes) const {
    const ExprNode& node = *expr;
    if (node.kind == ExprKind::kVariable) {
      if (const auto known = variables_.find(node.variable()); known != variables_.end())
        return known->second;
    }
    LaneValues result;
    result.is_sampled =
        node.kind == ExprKind::kMath || node.kind == ExprKind::kPacked ||
        node.kind == ExprKind::kAssembly ||
        (node.kind == ExprKind::kVariable && kernel_.is_parameter(node.variable())) ||
        (node.kind == ExprKind::kPosition && !node.is(Position::kLocalId) &&
         !node.is(Position::kGroupSize));
    std::vector<LaneValues> operands;
    operands.reserve(node.operands.size());
    for (const Expr& operand : node.operands) {
      result.is_sampled |= operands.emplace_back(value_of(operand, lanes)).is_sampled;
      result.is_loaded |= operands.back().is_loaded;
    }
    for_each_lane(lanes, [&](int lane) { result.bits[lane] = in_lane(node, operands, lane); });
    return result;
  }

  void assign(VarId id, const LaneValues& value, LaneMask lanes) {
    LaneValues& held = variables_[id];
    held.is_sampled |= value.is_sampled || sampled_branches_ > 0;
    held.is_loaded |= value.is_loaded;
    for_each_lane(lanes, [&](int lane) { held.bits[lane] = value.bits[lane]; });
  }

  // A private array that only ever gets constants is a table, and the same in each thread.
  bool is_threads_own(const ExprNode& root) {
    if (root.type.space != AddressSpace::kPrivate) return false;
    if (root.kind != ExprKind::kArray) return true;
    const auto [known, is_new] = holds_variables_.try_emplace(root.array());
    if (!is_new) return known->second;
    return known->second = any_of<Stmt>(kernel_.body, [&](const Stmt& stmt) {
             const auto* store = stmt.as<Store>();
             if (store == nullptr || store->value->is_constant()) return false;
             const ExprNode& other = *root_of(store->address);
             return other.kind == ExprKind::kArray && other.array() == root.array();
           });
  }

  // What memory or another lane gives. An integer that all lanes load from one address may be a
  // width, or one of a table of strides, so it is a warp's or a part of that. Others may be
  // indices, so neighbours give a permutation of the lanes.
  void assign_sample(const Stmt& stmt, VarId id, LaneMask lanes) {
    const Type type = kernel_.variables[id].type;
    const auto* load = stmt.as<Load>();
    const bool is_by_address = load != nullptr && !is_threads_own(*root_of(load->address));
    const bool is_lane = stmt.is<Warp>() && !meets_warp(stmt);
    LaneValues value = is_by_address ? value_of(load->address, lanes) : LaneValues{};
    value.is_sampled = value.is_loaded = !is_lane;
    const Bits first = value.bits[std::countr_zero(lanes)];
    bool is_uniform = true;
    for_each_lane(lanes, [&](int lane) { is_uniform &= value.bits[lane] == first; });
    for_each_lane(lanes, [&](int lane) {
      Bits& bits = value.bits[lane];
      if (is_lane) {
        bits = lane;
      } else if (is_by_address && type.is_integer()) {
        const Bits element = bits / type.size();
        bits = is_uniform ? std::max(1, int{kWarpSize} >> element % 8) : (element + 1) % kWarpSize;
      } else {
        bits = sample_from(is_by_address ? bits : steps_ * kWarpSize + lane, type);
      }
    });
    assign(id, value, lanes);
  }

  void touch(const Stmt& stmt, LaneMask lanes) {
    unreached_.erase(&stmt);
    const LaneValues address = value_of(*parts_of(stmt).address, lanes);
    const bool is_buffer = (address.bits[std::countr_zero(lanes)] & kSharedBit) == 0;
    // Graph algorithms follow links through volatile buffers, and expect any order.
    if (is_buffer && (!is_volatile(stmt) || address.is_loaded)) return;
    is_found_ |= is_volatile(stmt) && address.is_loaded;
    const auto for_each_byte = [&](const auto& function) {
      for_each_lane(lanes, [&](int lane) {
        for (int byte = 0; byte < accessed_type(stmt).size(); ++byte)
          function(touched_[address.bits[lane] + byte], LaneMask{1} << lane);
      });
    };
    for_each_byte([&](const Toucher& earlier, LaneMask own) {
      // Two scatters meet only because their indices are made up.
      const bool scatters = stmt.is<Store>() && address.is_loaded;
      const LaneMask rivals = (scatters ? 0 : earlier.stores) |
                              (stmt.is<Load>() ? 0 : earlier.loads) |
                              (stmt.is<Atomic>() ? 0 : earlier.atomics);
      is_found_ |= (rivals & ~own) != 0;
    });
    for_each_byte([&](Toucher& now, LaneMask own) {
      (stmt.is<Load>() ? now.loads : stmt.is<Store>() ? now.stores : now.atomics) |= own;
    });
  }

  bool holds_sought(const Body& body) const {
    return !sought_.empty() &&
           any_of<Stmt>(body, [&](const Stmt& stmt) { return sought_.contains(&stmt); });
  }

  static LaneMask lanes_where(const LaneValues& condition, LaneMask lanes) {
    LaneMask result = 0;
    for_each_lane(lanes, [&](int lane) { result |= (condition.bits[lane] & 1) << lane; });
    return result;
  }

  // Other samples would not change the parts of a conjunction that have none.
  LaneMask may_pass(const Expr& condition, LaneMask lanes) const {
    if (condition->is(Op::kAnd))
      return may_pass(condition->operands[1], may_pass(condition->operands[0], lanes));
    const LaneValues value = value_of(condition, lanes);
    return value.is_sampled ? lanes : lanes_where(value, lanes);
  }

  // Towards the accesses that are sought, or else away from a jump that may skip them.
  LaneMask steered(const If& branch, LaneMask taking, LaneMask lanes) const {
    if (holds_sought(branch.then_body)) return may_pass(branch.condition, lanes);
    if (holds_sought(branch.else_body)) return 0;
    const auto jumps = [](const Body& arm) {
      return !arm.empty() && (arm.back().is<Exit>() || arm.back().is<Return>());
    };
    if (jumps(branch.then_body) == jumps(branch.else_body)) return taking;
    return jumps(branch.then_body) ? 0 : lanes;
  }

  LaneMask run_branch(const If& branch, LaneMask lanes) {
    const LaneValues condition = value_of(branch.condition, lanes);
    LaneMask taking = lanes_where(condition, lanes);
    if (condition.is_sampled && !sought_.empty() && (taking == 0 || taking == lanes))
      taking = steered(branch, taking, lanes);
    sampled_branches_ += condition.is_sampled ? 1 : 0;
    const LaneMask after_then = run(branch.then_body, taking);
    const LaneMask after_else = run(branch.else_body, lanes & ~taking);
    sampled_branches_ -= condition.is_sampled ? 1 : 0;
    return after_then | after_else;
  }

  LaneMask run_loop(const While& loop, LaneMask lanes) {
    LaneMask done = 0;
    for (int round = 0; lanes != 0 && !must_stop(); ++round) {
      const LaneValues condition = value_of(loop.condition, lanes);
      LaneMask looping = lanes_where(condition, lanes);
      if (round == 0 && looping == 0 && condition.is_sampled && holds_sought(loop.body))
        looping = lanes;
      const bool is_counted = !condition.is_sampled && !loop.condition->is_constant();
      if (round >= (steps_ > kStepBudget ? 2 : is_counted ? INT32_MAX : kSampledRounds)) break;
      done |= lanes & ~looping;
      ++steps_;
      lanes = run(loop.body, looping);
    }
    return done | lanes;
  }

  // Returns the lanes that reach the end.
  LaneMask run(const Body& body, LaneMask lanes) {
    for (const Stmt& stmt : body) {
      if (lanes == 0 || must_stop()) break;
      if (!slice_.needed(stmt)) continue;
      ++steps_;
      if (const auto* assignment = stmt.as<Assign>()) {
        assign(assignment->target, value_of(assignment->value, lanes), lanes);
      } else if (const auto* branch = stmt.as<If>()) {
        lanes = run_branch(*branch, lanes);
      } else if (const auto* loop = stmt.as<While>()) {
        lanes = run_loop(*loop, lanes);
      } else if (const auto* block = stmt.as<Block>()) {
        lanes = run(block->body, lanes);
        lanes |= std::exchange(exited_[block->label], 0);
      } else if (stmt.is<Exit>() || stmt.is<Return>()) {
        if (stmt.is<Exit>()) exited_[stmt.as<Exit>()->label] |= lanes;
        lanes = 0;
      } else {
        if (orders_lanes(stmt)) touched_.clear();
        if (watched_.contains(&stmt)) touch(stmt, lanes);
        if (const VarId* target = parts_of(stmt).target) assign_sample(stmt, *target, lanes);
      }
    }
    return lanes;
  }

  const Kernel& kernel_;
  const Geometry geometry_;
  const std::span<const Bits> scalars_;
  const absl::flat_hash_set<const Stmt*> watched_;
  absl::flat_hash_set<const Stmt*> unreached_;
  absl::flat_hash_set<const Stmt*> sought_;  // What was unreached when this pass began.
  const Liveness& slice_;
  absl::flat_hash_map<ArrayId, bool> holds_variables_;
  size_t steps_ = 0;
  int finished_warps_ = 0;
  bool is_found_ = false;
  // Of the warp that is running.
  uint32_t first_thread_ = 0;
  int sampled_branches_ = 0;  // That it is within.
  absl::flat_hash_map<VarId, LaneValues> variables_;
  absl::flat_hash_map<Label, LaneMask> exited_;
  absl::flat_hash_map<Bits, Toucher> touched_;  // By byte, since the lanes last met.
};

}  // namespace

WarpExchanges::WarpExchanges(const Kernel& kernel)
    : kernel_(kernel), accesses_(UnorderedAccesses(kernel).all) {
  if (accesses_.empty()) return;
  std::vector<const Stmt*> goals = accesses_;
  for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
    if (orders_lanes(stmt)) goals.push_back(&stmt);
  });
  int rounds = 0;
  // A sample depends on its address, so the loads that the slice needs are goals too.
  for (size_t known = 0; std::exchange(known, goals.size()) != goals.size();) {
    const Liveness so_far = Liveness::of_accesses(kernel.body, goals, true);
    const absl::flat_hash_set<const Stmt*> seen(goals.begin(), goals.end());
    for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
      if (stmt.is<Load>() && so_far.needed(stmt) && !seen.contains(&stmt)) goals.push_back(&stmt);
    });
    if (++rounds == kMaxIndirections) break;
  }
  const Liveness& slice = slice_.emplace(Liveness::of_accesses(kernel.body, goals, true));
  slice.live_into(kernel.body).for_each([&](VarId id) {
    const Type type = kernel.variables[id].type;
    if (kernel.is_parameter(id) && !type.is_pointer() && !type.is_float())
      deciding_parameters.push_back(id);
  });
  for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
    if (!slice.needed(stmt)) return;
    for_each_operand(stmt, [&](const Expr& operand) {
      depends_on_grid |= any_of<ExprNode>(
          operand, [](const ExprNode& node) { return node.is(Position::kGroupCount); });
    });
  });
}

bool WarpExchanges::occur(const Geometry& geometry, std::span<const Bits> scalars) const {
  return slice_ && product(geometry.threads) > 1 &&
         ExchangeSearch(kernel_, geometry, scalars, accesses_, *slice_).finds_one();
}

}  // namespace sarek::ir
