// Decides which launches become one, and makes that one: policy first, then the prover.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "jit/verdict_cache.h"
#include "policy/explain.h"
#include "policy/policy.h"

namespace sarek::jit {

// Collects decisions for the caller to publish. Null when nobody listens.
using Log = std::vector<policy::Decision>*;

// The first launches of a sequence, which may run as one.
struct Group {
  absl::InlinedVector<const Launch*, 8> members;
  // For each member after the first: its verdict, and the grants that its joining rests on.
  absl::InlinedVector<std::shared_ptr<const Verdict>, 8> verdicts;
  absl::InlinedVector<std::string, 8> grants;
  // Against the next launch. Null if there is none, or if no proof was needed to keep it out.
  std::shared_ptr<const Verdict> boundary;
  std::optional<policy::Decision> refusal;  // Of the next launch. Only for a log.

  // Whether its launches, whose values have changed, would still be grouped so under the same
  // policy. `launches` starts with the members. Allocates nothing.
  bool holds(Members launches, bool have_views_changed) const;
};

// Where a fused kernel's arguments come from.
struct FusedKernel {
  std::shared_ptr<const Kernel> kernel;
  std::vector<ParameterSource> sources;

  // Makes `launch` the one that replaces the group. A second time, that allocates nothing.
  void bind(const Group& group, Launch& launch) const;
};

// One per device. Thread-safe.
class Fuser {
 public:
  // Longer chains gain little, and take long to compile.
  static constexpr size_t kMaxMembers = 32;
  // One more than fits, so that there is a reason for the end of a chain.
  static constexpr size_t kLookahead = kMaxMembers + 1;

  Fuser(std::shared_ptr<Engine> engine, policy::Policy& policy, policy::Backend backend);

  const policy::Backend& backend() const { return backend_; }

  // `launches` is not empty.
  Group next_group(Members launches, bool explains);

  // The kernel that replaces a group of several. Null if that combination has failed before.
  // `is_dead(member, parameter)` tells whether nothing after the group can see what is stored
  // there.
  std::shared_ptr<const FusedKernel> fuse(const Group& group,
                                          absl::FunctionRef<bool(size_t, ir::VarId)> is_dead,
                                          Log log);

  // The group's fused launch could not be built, or was not accepted. It is not tried again.
  void record_failure(const Group& group, const absl::Status& cause, Log log);

  // Has `observer` called with each fused kernel that is made from now on, under a lock.
  void observe(std::function<void(const ir::Kernel&)> observer);

 private:
  // Why no proof can join these two. Empty if one may.
  std::string obstacle(const Kernel& previous, const Kernel& next) const;
  bool fits(Members members, const EpiloguePlan& plan) const;
  std::shared_ptr<const FusedKernel> fused_kernel(Members members, const EpiloguePlan& plan,
                                                  const RemovedStores& removed);

  const std::shared_ptr<Engine> engine_;
  policy::Policy& policy_;
  const policy::Backend backend_;
  VerdictCache verdicts_;
  std::mutex mutex_;  // Guards what follows.
  BoundedCache<std::shared_ptr<const FusedKernel>> kernels_{512};
  BoundedCache<std::string> failures_{4096};
  std::function<void(const ir::Kernel&)> observer_;
};

}  // namespace sarek::jit
