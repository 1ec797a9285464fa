// The launches of a group as a proof sees them. Whatever it reads through here becomes part of its
// guard. Beyond that it may rely only on their shape, as verdict_cache.h has it.
#pragma once

#include <map>
#include <string>

#include "ir/affine/dependence.h"
#include "ir/affine/prover.h"
#include "jit/fusion/stage/stage.h"

namespace sarek::jit {

class ProofContext;

// A stage, launched.
class Operand {
 public:
  Operand(ProofContext& proof, StagePtr of);
  Operand(const Operand&) = delete;
  Operand& operator=(const Operand&) = delete;

  const ir::affine::Launch& launch() const { return prover.launch(); }
  const View& view(const ir::Access& access) const;
  // Of a parameter's view, in its allocation.
  ir::affine::Stretch bytes(ir::VarId parameter) const;
  ir::affine::Footprints footprints(std::span<const ir::Access* const> accesses) const {
    return {kernel.ir, launch(), accesses, [&](ir::VarId id) { return bytes(id); }};
  }
  ir::affine::Footprints footprints() const;  // Of all its accesses.
  // Whether the views overlap, and one of the accesses writes.
  bool may_conflict(const ir::Access& own, const Operand& other, const ir::Access& theirs) const {
    return (own.writes || theirs.writes) && view(own).overlaps(other.view(theirs));
  }

  // Its accesses that may so conflict with one of `other`'s.
  std::vector<const ir::Access*> in_conflict_with(const Operand& other) const;

  // " (file:line)", or nothing.
  std::string at(ir::Location location) const;
  // The member whose access it is.
  const Launch& owner_of(const ir::Access& access) const;
  // "scale's store to 'out' (file:line)"
  std::string describe(const ir::Access& access) const;

  const StagePtr stage;
  const Kernel& kernel;
  ir::affine::Prover prover;

 private:
  ProofContext& proof_;
};

class ProofContext {
 public:
  ProofContext(LazyKernels& kernels, Members launches, bool keeps_all_stores)
      : lazy_kernels(kernels), members(launches), keeps_stores(keeps_all_stores) {}

  // It remembers its answers.
  Operand& operand(const StagePtr& stage) {
    return operands_.try_emplace(stage.get(), *this, stage).first->second;
  }

  ir::affine::Number read(ir::affine::Input input, const void* family = nullptr) {
    return tracker_.read(input, InputsOf{members}(input), family);
  }
  ir::affine::Number number_of(const ir::affine::Formula& formula) {
    return ir::affine::Number::of(formula, [&](ir::affine::Input input) { return read(input); });
  }
  // Of all groups together. It stops counting at about 2^60.
  ir::affine::Number group_count(const GroupCounts& groups);

  ir::affine::Guard guard() const { return tracker_.guard(); }

  LazyKernels& lazy_kernels;
  Members members;  // More may be added.
  const bool keeps_stores;

 private:
  ir::affine::Tracker tracker_;
  std::map<const Stage*, Operand> operands_;
};

// `scope` is where the collision was looked for.
Conflict describe_collision(const Operand& first, const ir::Access& earlier, const Operand& second,
                            const ir::Access& later, const ir::affine::Collision& collision,
                            ir::affine::Scope scope);

// Whether it is proved that no two of its threads conflict.
bool threads_are_independent(const Operand& operand);

}  // namespace sarek::jit
