// The thread and group rules. The two bodies are first written one after the other, each with its
// thread mapping. The dependences are then analysed in that very kernel, so however the placement
// was guessed, what is proved is what runs.
#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/analysis/convergence.h"
#include "ir/fold.h"
#include "ir/passes/returned_threads.h"
#include "jit/fusion/rules/rules.h"
#include "jit/fusion/stage/cost.h"

namespace sarek::jit {
namespace {

using ir::affine::Footprint;
using ir::affine::Footprints;
using ir::affine::Scope;
using Pair = std::pair<const Footprint*, const Footprint*>;

// The conflicting accesses of two stages, each in its own launch.
struct Conflicts {
  Conflicts(const Operand& first, const Operand& second)
      : earlier(first.footprints(first.in_conflict_with(second))),
        later(second.footprints(second.in_conflict_with(first))) {
    for (const Footprint& b : later.all) {
      for (const Footprint& a : earlier.all) {
        if (first.may_conflict(*a.access, second, *b.access)) pairs.emplace_back(&a, &b);
      }
    }
  }

  const Footprints earlier;
  const Footprints later;
  std::vector<Pair> pairs;
};

// What a barrier between the two bodies must order.
enum class Between : uint8_t { kNothing, kSharedMemory, kAllMemory };

StagePtr write_in_sequence(Composition composition, const std::array<ThreadMapping, 2>& mappings,
                           Between between) {
  composition.note(static_cast<uint64_t>(between));
  composition.stage.demands.with_barriers += between != Between::kNothing ? 1 : 0;
  return std::move(composition).finish([=](Inliner& inliner) {
    ir::Body body = {{ir::If{mappings[0].guard, inliner.copy(0, {mappings[0].positions}), {}}}};
    if (between != Between::kNothing) body.push_back({ir::Barrier{between == Between::kAllMemory}});
    body.push_back({ir::If{mappings[1].guard, inliner.copy(1, {mappings[1].positions, true}), {}}});
    return body;
  });
}

// The dependences from the first operand to the second, in the kernel that has both.
class CrossDependences {
 public:
  CrossDependences(const Operand& both, size_t first_parameters)
      : both_(both),
        boundary_(first_parameters),
        footprints_(both.footprints(crossing_accesses())) {}

  // The closest that the ends of all dependences stay together, with the reason.
  Joint judge(const Sharing& sharing) {
    for (const Footprint& footprint : footprints_.all) {
      // Fusing could hide the fault from the interpreter.
      if (footprint.certainly_leaves_its_view())
        return {nullptr, Rule::kThread, both_.describe(*footprint.access) + " leaves its buffer"};
    }
    Joint joint{both_.stage, Rule::kHorizontal, "no dependence joins them, and they share threads"};
    for (const Footprint& later : footprints_.all) {
      for (const Footprint& earlier : footprints_.all) {
        if (!crosses(*earlier.access, *later.access)) continue;
        if (!weigh(earlier, later, sharing, joint)) return joint;
      }
    }
    return joint;
  }

  bool has_specialised = false;  // Whether the judgement took more than the quick tests.

 private:
  bool crosses(const ir::Access& earlier, const ir::Access& later) const {
    return earlier.parameter < boundary_ && later.parameter >= boundary_ &&
           both_.may_conflict(earlier, both_, later);
  }

  std::vector<const ir::Access*> crossing_accesses() const {
    std::vector<const ir::Access*> accesses;
    for (const ir::Access& own : both_.kernel.accesses) {
      const auto meets = [&](const ir::Access& other) {
        return crosses(own, other) || crosses(other, own);
      };
      if (std::ranges::any_of(both_.kernel.accesses, meets)) accesses.push_back(&own);
    }
    return accesses;
  }

  // Returns false once `joint` is a refusal. A barrier costs less than a proof for each value, so
  // the quick tests for both rules come before isl.
  bool weigh(const Footprint& earlier, const Footprint& later, const Sharing& sharing,
             Joint& joint) {
    const bool tries_thread = sharing.by_thread && joint.rule != Rule::kGroup;
    const auto in_thread = [&] {
      return (joint.link && !later.access->reads) ||
             settle(earlier, later, Rule::kThread, " only within one thread", joint);
    };
    const auto in_group = [&] {
      return joint.rule == Rule::kGroup ||
             settle(earlier, later, Rule::kGroup,
                    " only within one group, and a barrier goes between", joint);
    };
    if (tries_thread && !may_meet(earlier, later, Scope::kBetweenThreads)) return in_thread();
    if (sharing.by_group && !may_meet(earlier, later, Scope::kBetweenGroups)) return in_group();
    has_specialised = true;
    // Threads of different groups are different threads, so this order refuses soonest.
    const Scope scope = sharing.by_group ? Scope::kBetweenGroups : Scope::kBetweenThreads;
    const std::optional<ir::affine::Collision> collision = find_collision(earlier, later, scope);
    if (!collision) {
      const bool leaves_thread =
          sharing.by_group &&
          (!tries_thread || find_collision(earlier, later, Scope::kBetweenThreads));
      return leaves_thread ? in_group() : in_thread();
    }
    Conflict conflict =
        describe_collision(both_, *earlier.access, both_, *later.access, *collision, scope);
    joint = {nullptr, sharing.by_thread ? Rule::kThread : Rule::kGroup, conflict.detail};
    joint.conflict = std::move(conflict);
    return false;
  }

  bool settle(const Footprint& earlier, const Footprint& later, Rule rule, const char* where,
              Joint& joint) const {
    joint = {both_.stage, rule,
             absl::StrCat(both_.describe(*later.access), " meets ", both_.describe(*earlier.access),
                          where),
             both_.stage->arguments[earlier.access->parameter]};
    return true;
  }

  const Operand& both_;
  const size_t boundary_;
  const Footprints footprints_;
};

}  // namespace

std::string object_to_going_first(const Operand& first) {
  // As an exit, its return would no longer count as arriving.
  if (ir::contains<ir::Return>(first.kernel.ir.body) && ir::may_miss_a_barrier(first.kernel.ir))
    return first.kernel.ir.name + " has threads that return while others go on to a barrier";
  // The others would wait for a lane that has gone on to the second kernel, instead of ending.
  if (const auto partial = first.kernel.features.warp
                               ? ir::Convergence(first.kernel.ir, first.stage->threads).partial
                               : std::nullopt)
    return absl::StrCat(first.kernel.ir.name,
                        " has a warp operation that only some lanes may reach", first.at(*partial));
  return "";
}

Joint share_threads(ProofContext& proof, const StagePtr& first, const StagePtr& second,
                    const Sharing& sharing) {
  const Operand& a = proof.operand(first);
  const Operand& b = proof.operand(second);
  const auto refuse = [](std::string reason) {
    return Joint{nullptr, Rule::kThread, std::move(reason)};
  };
  if (std::string why = object_to_going_first(a); !why.empty()) return refuse(std::move(why));
  const std::optional<Placement> placement =
      sharing.placement ? sharing.placement
                        : choose_placement(a, b, sharing.partition, sharing.second_is_base);
  if (!placement) return refuse("each needs its own groups, and those differ in shape");
  Composition composition(proof.lazy_kernels, Writing::kSharing, std::array{first, second});
  const std::optional<std::array<ThreadMapping, 2>> mappings =
      map_threads(composition, a, b, *placement);
  if (!mappings) return refuse("no affine map pairs their threads");
  const bool guards_barrier = (a.kernel.features.barrier && !(*mappings)[0].guard->is_constant()) ||
                              (b.kernel.features.barrier && !(*mappings)[1].guard->is_constant());
  const Between least =
      composition.overlay(std::array{first, second}) ? Between::kSharedMemory : Between::kNothing;
  if (std::string why = object_to_sharing(proof, composition.stage, *first, *second, guards_barrier,
                                          placement->pins.has_value());
      !why.empty())
    return refuse(std::move(why));

  const Operand& both = proof.operand(write_in_sequence(composition, *mappings, least));
  CrossDependences dependences(both, first->arguments.size());
  Joint joint = dependences.judge(sharing);
  if (!joint.stage) return joint;
  if (joint.rule == Rule::kGroup)
    joint.stage = write_in_sequence(std::move(composition), *mappings, Between::kAllMemory);
  if (sharing.partition) joint.reason += ", once their threads are placed by an affine partition";
  joint.stage = forward_values(proof, joint.stage, dependences.has_specialised);
  return joint;
}

std::optional<ir::affine::Partition> find_partition(ProofContext& proof, const StagePtr& base,
                                                    const StagePtr& mapped) {
  const Conflicts conflicts(proof.operand(base), proof.operand(mapped));
  const auto is_affine = [](const Pair& pair) {
    return pair.first->site.offset && pair.second->site.offset;
  };
  if (!std::ranges::all_of(conflicts.pairs, is_affine)) return std::nullopt;
  return ir::affine::find_partition(conflicts.pairs);
}

bool may_depend(ProofContext& proof, const StagePtr& first, const StagePtr& second) {
  const Conflicts conflicts(proof.operand(first), proof.operand(second));
  return std::ranges::any_of(conflicts.pairs, [](const Pair& pair) {
    return may_meet(*pair.first, *pair.second, Scope::kAnywhere);
  });
}

std::optional<Conflict> find_dependence(ProofContext& proof, const StagePtr& first,
                                        const StagePtr& second) {
  const Operand& a = proof.operand(first);
  const Operand& b = proof.operand(second);
  const Conflicts conflicts(a, b);
  for (const auto& [earlier, later] : conflicts.pairs) {
    if (const auto collision = find_collision(*earlier, *later, Scope::kAnywhere))
      return describe_collision(a, *earlier->access, b, *later->access, *collision,
                                Scope::kAnywhere);
  }
  return std::nullopt;
}

}  // namespace sarek::jit
