#include "jit/fusion/stage/cost.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ir/fold.h"
#include "ir/passes/warps.h"
#include "jit/fusion/stage/overlay.h"

namespace sarek::jit {
namespace {

using ir::affine::Number;

// A GPU runs about so many light threads in the time that a launch takes.
constexpr ir::Wide kSmallLaunch = 1 << 19;
// On a processor, a guard in so many threads takes longer than a launch.
constexpr ir::Wide kThreadsWorthALaunch = 1 << 12;
constexpr ir::Wide kMinority = 8;
// Beyond these, compilation is slow. Loops cost the most, and their kernels gain the least.
constexpr size_t kMaxStatements = 4000;
constexpr uint32_t kMaxParameterBytes = 4096;
constexpr int kMaxNestedLoops = 4;
constexpr int kMaxMembersWithLoops = 12;
// Atomics on one address take turns. This many still hide behind the work of their groups.
constexpr ir::Wide kMaxTickets = 1 << 14;
// A store and its load, both from memory, take about as long as these.
constexpr size_t kOperationsPerRoundTrip = 80;
constexpr size_t kCachedLoadsPerRoundTrip = 12;
// To find a scratchpad's cell, fill it and read it.
constexpr size_t kOperationsPerCell = 24;
// Each waits for memory in turn, and this many take as long as a launch.
constexpr ir::Wide kMaxCellsPerThread = 4;

constexpr const char* kTooLarge =
    "the fused kernel would have too many members, statements or parameters";
constexpr const char* kNeedsNoCompany =
    "a launch this large gains nothing from the company of an independent one";
constexpr const char* kSlowBarriers =
    "a barrier would lie behind a branch, which this driver runs slowly";

Number thread_count(ProofContext& proof, const Stage& stage) {
  return proof.group_count(stage.groups) * ir::product(stage.threads);
}

size_t count_operations(const ir::Kernel& kernel) {
  return ir::fold(kernel.body, size_t{0}, [](size_t& count, const ir::ExprNode& node) {
    // A compiler multiplies in place of dividing an integer by a constant.
    const bool divides = (node.is(ir::Op::kDiv) || node.is(ir::Op::kRem)) &&
                         (node.type.is_float() || !node.operands[1]->is_constant());
    const bool is_slow = node.kind == ir::ExprKind::kMath || divides || node.is(ir::Op::kSqrt);
    count += is_slow                                                                       ? 24
             : node.kind == ir::ExprKind::kOperation || node.kind == ir::ExprKind::kPacked ? 1
                                                                                           : 0;
  });
}

size_t count_loads(const Kernel& kernel) {
  return std::ranges::count_if(kernel.accesses, &ir::Access::reads);
}

std::string object_to_loops(const Engine& engine, const Demands& demands) {
  if (!engine.defects().cuts_loops || demands.with_loops < 2) return "";
  return "both have loops, and this driver limits the iterations of all loops in a kernel together";
}

}  // namespace

bool is_small(ProofContext& proof, const Stage& stage) {
  return thread_count(proof, stage) <= kSmallLaunch;
}

std::string object_to_size(const Kernel& member) {
  return member.statement_count > kMaxStatements ? kTooLarge : "";
}

std::string object_to_demands(const Engine& engine, const Demands& demands) {
  const backends::Limits& limits = engine.info().limits;
  if (demands.statements > kMaxStatements ||
      demands.parameter_bytes > std::min(limits.parameter_bytes, kMaxParameterBytes))
    return kTooLarge;
  if (demands.with_loops > (demands.nested_loops > kMaxNestedLoops ? 2 : kMaxMembersWithLoops))
    return "so many loops would take too long to compile";
  if (demands.private_bytes > limits.private_bytes)
    return "together they need too much private memory";
  // Dynamic arrays share one address, and their size is no part of a verdict.
  if (demands.with_dynamic_memory > 0 && demands.with_shared_memory > 1)
    return "both use shared memory, and one of them dynamic shared memory";
  return demands.shared_bytes > std::min(limits.shared_bytes, limits.static_shared_bytes)
             ? "together they need too much shared memory"
             : "";
}

std::string object_to_sharing(ProofContext& proof, const Stage& both, const Stage& first,
                              const Stage& second, bool guards_barrier, bool is_at_edge) {
  const Engine& engine = *proof.lazy_kernels.engine;
  const backends::TargetInfo& target = engine.info();
  if (std::string why = object_to_demands(engine, both.demands); !why.empty()) return why;
  if (std::string why = object_to_loops(engine, both.demands); !why.empty()) return why;
  if (guards_barrier && target.has_slow_conditional_barriers) return kSlowBarriers;
  for (const int axis : {0, 1, 2}) {
    if (proof.number_of(both.groups[axis]) > target.limits.groups[axis])
      return "the fused launch would have too many groups";
  }
  if (both.groups != first.groups || both.threads != first.threads) {
    const Number needed = thread_count(proof, first) + thread_count(proof, second);
    if (thread_count(proof, both) > needed * 2 + ir::product(both.threads) * 4)
      return "most threads of the fused launch would be idle";
  }
  // A processor's vectors and its copy of the code without guards serve only one geometry well.
  const auto has_rows = [](const Stage& stage) {
    return stage.threads[1] > 1 || !stage.groups[1].is(1);
  };
  if (!target.is_gpu && !is_at_edge && has_rows(first) != has_rows(second)) {
    const Number all = thread_count(proof, both);
    if (all > kThreadsWorthALaunch &&
        thread_count(proof, has_rows(first) ? second : first) * kMinority < all)
      return "a short row of threads would slow down the code of a large grid";
  }
  return "";
}

// Two tiled products lose about 5% that way, which is more than an epilogue saves them.
std::string object_to_merging(ProofContext& proof, const Stage& first, const Stage& second) {
  const auto works_on_tiles = [](const Stage& stage) {
    return stage.demands.with_barriers > 0 && stage.demands.with_loops > 0 && stage.threads[1] > 1;
  };
  return !proof.lazy_kernels.engine->info().is_gpu && works_on_tiles(first) &&
                 works_on_tiles(second)
             ? "it needs two tiled launches, which a processor runs faster apart"
             : "";
}

bool is_worth_pairing(ProofContext& proof, const Stage& first, const Stage& second) {
  const auto is_light = [](const Stage& stage) {
    return stage.demands.with_loops + stage.demands.with_barriers == 0;
  };
  bool are_alike = first.threads == second.threads && (is_light(first) || is_light(second));
  for (const int axis : {0, 1, 2})
    are_alike =
        are_alike && proof.number_of(first.groups[axis]) == proof.number_of(second.groups[axis]);
  return are_alike;
}

std::string object_to_ranges(ProofContext& proof, std::span<const StagePtr> stages) {
  const Engine& engine = *proof.lazy_kernels.engine;
  if (engine.info().runs_regions) {
    const auto is_light = [&](const StagePtr& stage) { return is_small(proof, *stage); };
    return std::ranges::all_of(stages, is_light) ? "" : kNeedsNoCompany;
  }
  const ir::Extents shape = common_group_shape(stages);
  const backends::Limits& limits = engine.info().limits;
  const bool emulates_warps =
      engine.info().emulates_warps && std::ranges::any_of(proof.members, [](const Launch* member) {
        return member->kernel->features.warp.has_value();
      });
  if (shape[0] > limits.threads[0] ||
      (emulates_warps && ir::product(shape) > ir::kMaxEmulatedThreads))
    return "their groups do not fit one shape";
  Demands bodies;
  size_t parameter_bytes = 0;
  const std::vector<std::vector<StagePtr>> sorted = sort_by_body(stages);
  for (const std::vector<StagePtr>& alike : sorted) bodies += alike.front()->demands;
  plan_overlay(engine.info(), stages, shape, bodies);
  for (const StagePtr& stage : stages) {
    if (proof.group_count(stage->groups) * ir::product(shape) > kSmallLaunch)
      return kNeedsNoCompany;
    constexpr size_t kGeometryBytes = 16;
    parameter_bytes += stage->demands.parameter_bytes + kGeometryBytes +
                       (stage->threads == shape ? 0 : kGeometryBytes);
  }
  bodies.parameter_bytes = parameter_bytes;
  // A group runs one body, so they can all start their dynamic arrays at one address.
  if (bodies.shared_bytes == 0) bodies.with_dynamic_memory = 0;
  if (std::string why = object_to_demands(engine, bodies); !why.empty()) return why;
  if (sorted.size() == 1) return "";
  if (bodies.with_barriers > 0 && engine.info().has_slow_conditional_barriers) return kSlowBarriers;
  return object_to_loops(engine, bodies);
}

// A processor would do all that work one group after the other.
bool gains_from_scratchpads(const Engine& engine) {
  return engine.info().is_gpu && !engine.info().runs_regions && !engine.defects().cuts_loops;
}

std::string object_to_repeating(ProofContext& proof, const Stage& consumer, int64_t bytes) {
  return bytes > kMaxScratchpadBytes || !is_small(proof, consumer)
             ? "recomputing it in each group would cost more than its launch"
             : "";
}

// Each owned element saves a round trip, and a small launch saves about twice that again.
std::string object_to_halo(ProofContext& proof, const Stage& both, const Kernel& producer,
                           int64_t cells, int64_t owned) {
  if (cells > kMaxCellsPerThread * ir::product(both.threads))
    return "each thread would run too many of the producer's, one after the other";
  const bool saves_much = is_small(proof, both);
  const auto busy =
      static_cast<size_t>((cells + ir::kWarpSize - 1) / ir::kWarpSize * ir::kWarpSize);
  const size_t repeated = busy - owned;
  const size_t saved = owned * (saves_much ? 3 : 1);
  const bool pays = busy * kOperationsPerCell + repeated * count_operations(producer.ir) <=
                        saved * kOperationsPerRoundTrip &&
                    repeated * count_loads(producer) <= saved * kCachedLoadsPerRoundTrip;
  return pays ? "" : "recomputing the halo would cost more than the traffic";
}

bool is_worth_splitting(const ir::Kernel& whole, const ir::Kernel& slice, size_t count) {
  return count_operations(slice) <= count_operations(whole) / count + kOperationsPerRoundTrip;
}

bool is_cheap_to_recompute(const Kernel& producer, size_t times) {
  return !producer.features.loop &&
         count_operations(producer.ir) * times <= kOperationsPerRoundTrip &&
         count_loads(producer) * times <= kCachedLoadsPerRoundTrip;
}

// On a processor a launch costs less than a fence in each group.
bool suits_last_group(ProofContext& proof, const Stage& producer, const Stage& consumer) {
  const backends::TargetInfo& target = proof.lazy_kernels.engine->info();
  return target.is_gpu && target.orders_groups && proof.group_count(consumer.groups) == 1 &&
         proof.group_count(producer.groups) > 1;
}

std::string object_to_last_group(ProofContext& proof, const Stage& producer) {
  return proof.group_count(producer.groups) > kMaxTickets
             ? "counting so many groups would cost more than a launch"
             : "";
}

std::vector<std::vector<StagePtr>> sort_by_body(std::span<const StagePtr> stages) {
  std::vector<std::vector<StagePtr>> bodies;
  for (const StagePtr& stage : stages) {
    const auto body = std::ranges::find_if(bodies, [&](const std::vector<StagePtr>& alike) {
      return alike.front()->lazy_kernel->id == stage->lazy_kernel->id &&
             alike.front()->threads == stage->threads;
    });
    (body != bodies.end() ? *body : bodies.emplace_back()).push_back(stage);
  }
  return bodies;
}

ir::Extents common_group_shape(std::span<const StagePtr> stages) {
  const ir::Extents& first = stages.front()->threads;
  if (std::ranges::all_of(stages, [&](const StagePtr& stage) { return stage->threads == first; }))
    return first;
  ir::Wide largest = 1;
  for (const StagePtr& stage : stages) largest = std::max(largest, ir::product(stage->threads));
  return {static_cast<uint32_t>(largest), 1, 1};
}

}  // namespace sarek::jit
