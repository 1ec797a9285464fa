// Decides which launches become one: policy first, then the verdict cache, then the rules.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "jit/compile/worker.h"
#include "jit/fusion/group_memo.h"
#include "policy/explain.h"
#include "policy/policy.h"

namespace sarek::jit {

// The first launch of a sequence, and those that may run with it as one.
struct Group {
  // Longer chains gain little, and take long to compile.
  static constexpr size_t kMaxMembers = 32;
  // How many launches its later members may move past.
  static constexpr size_t kMaxPassed = 4;
  // One more than that needs, so that there is a reason for its end.
  static constexpr size_t kLookahead = kMaxMembers + kMaxPassed + 1;

  // A launch that stays behind. The members from `members_before` on come later in the sequence.
  struct Outsider {
    const Launch* launch;
    size_t members_before;
    std::shared_ptr<const Verdict> refusal;  // Null if no proof was needed.
  };

  absl::InlinedVector<const Launch*, kLookahead> members;
  uint64_t places = 1;  // A bit for each member, by its place in the sequence.
  // For each member after the first: its verdict, and for a log the grants that it rests on.
  absl::InlinedVector<std::shared_ptr<const Verdict>, 8> verdicts = {};
  absl::InlinedVector<std::string, 8> grants = {};
  absl::InlinedVector<Outsider, kMaxPassed + 1> outsiders = {};
  std::optional<policy::Decision> refusal = std::nullopt;  // Of the first outsider. Only for a log.
  // Its proofs are under way. Meanwhile the members, which are all that were offered, run as they
  // are.
  bool is_pending = false;
  GroupMemo::Entry* memo = nullptr;

  bool can_fuse() const { return !verdicts.empty(); }
  // Whether its launches, whose values have changed, may still be grouped so under the same policy,
  // and the refusals stand. Allocates nothing.
  bool holds(bool have_views_changed) const;
};

// Thread-safe.
class Grouper {
 public:
  Grouper(LazyKernels& lazy_kernels, policy::Policy& policy, policy::Backend backend)
      : lazy_kernels_(lazy_kernels), policy_(policy), backend_(std::move(backend)) {}

  const policy::Backend& backend() const { return backend_; }

  // `launches` is not empty. Proofs are left to `worker`, unless that is null.
  Group next_group(Members launches, bool explains, Worker* worker);
  // The same for a group that is issued at once: no decisions, no outsiders, only the last verdict.
  Group recall_group(Members launches, GroupMemo& memo, Worker* worker);

 private:
  Group leave_to(Worker& worker, Members launches, const Group& known);

  LazyKernels& lazy_kernels_;
  policy::Policy& policy_;
  const policy::Backend backend_;
  VerdictCache verdicts_;
};

// Copies that keep no storage alive, for a job that only compares their views.
class Snapshot {
 public:
  explicit Snapshot(Members originals);

  std::vector<const Launch*> launches() const;

 private:
  std::vector<Launch> copies_;
};

}  // namespace sarek::jit
