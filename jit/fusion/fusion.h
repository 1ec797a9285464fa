// The kernel that replaces a group, and what users are told of it.
#pragma once

#include <memory>
#include <vector>

#include "jit/fusion/grouper.h"
#include "jit/fusion/trial.h"

namespace sarek::jit {

// Whether nothing after the group can see what a member stores through a parameter.
using IsDead = absl::FunctionRef<bool(size_t member, ir::VarId parameter)>;

struct Fusion {
  struct Verification {
    std::vector<Argument> unseen;  // The members' views whose bytes may differ.
    std::atomic<bool> is_over = false;
  };

  std::shared_ptr<const Kernel> kernel;
  StagePtr stage;
  std::vector<StagePtr> parts;   // Its clusters, while each member still had its own parameters.
  std::vector<uint32_t> floats;  // The parameters that take one.
  std::shared_ptr<Trial> trial = nullptr;                // Null if it is not to be timed.
  std::shared_ptr<Verification> verification = nullptr;  // Null unless SAREK_VERIFY asks for one.

  bool awaits_verification() const { return verification && !verification->is_over; }

  // Borrowed storage lives only as long as the members keep it.
  enum class Storage : uint8_t { kShared, kBorrowed };

  // Makes `launch` the one that replaces the members. A second time, that allocates nothing.
  void bind(Members members, Launch& launch, Storage storage = Storage::kShared) const;
  // For a launch that was bound to members that differ only in floats and dynamic shared memory.
  void refresh(Members members, Launch& launch) const;
  // Whether both have the same kernel, with the same members' arguments.
  bool is_like(const Fusion& other) const;
  // One decision for each member after the first.
  void explain(const Group& group, std::vector<policy::Decision>& log) const;
};

// Leaves out the stores that nobody can see, and puts the clusters side by side.
Fusion make_fusion(LazyKernels& lazy_kernels, const Finding& finding, Members members,
                   IsDead is_dead);

}  // namespace sarek::jit
