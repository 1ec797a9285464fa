// Chooses the rule by which a launch joins a group.
#pragma once

#include "jit/fusion/stage/proof_context.h"
#include "policy/environment.h"

namespace sarek::jit {

// What a group has become with its last member, or why that may not join.
struct Finding {
  // No dependence joins two of them, so they can lie side by side. Empty for a refusal.
  std::vector<StagePtr> clusters;
  Rule rule;
  std::string reason;  // Empty if it is the policy's.
  // The earlier member's parameter that joins them, or that keeps them apart.
  std::optional<Argument> link = std::nullopt;
  EqualArguments equal_arguments = {};
  // Of a refusal: what each rule made of it, and the lines of the two accesses.
  std::string detail = {};
  std::array<std::string, 2> places = {};
};

const char* name_of(Rule rule);

// For the members of one fusion group, in their order.
class RuleSelection {
 public:
  RuleSelection(LazyKernels& lazy_kernels, const policy::Environment& environment)
      : lazy_kernels_(lazy_kernels), environment_(environment) {}

  // `earlier` is the finding on the last member but one, if there are more than two. Unless
  // `may_share` holds, no two members share a thread. Also gives the finding's guard.
  std::pair<Finding, ir::affine::Guard> join(const Finding* earlier, Members members,
                                             bool may_share);

 private:
  using Attempt = absl::FunctionRef<Joint(ProofContext&)>;
  enum class Rigour : uint8_t { kViews, kQuickTests, kExact };

  struct Row {
    policy::Item item;  // That switches it off.
    // Makes the launch follow the clusters that it depends on.
    bool (RuleSelection::*apply)();
    bool is_quick;        // Its questions are cheaper than asking whether there is a dependence.
    const char* preface;  // Of its part in a refusal.
  };
  // In the order in which they are tried.
  static constexpr size_t kRowCount = 8;
  static constexpr size_t kPlacementRow = 1;
  static const std::array<Row, kRowCount> kRules;

  bool allows(policy::Item item) const { return !environment_.disables(item); }
  ProofContext fresh_proof() const {
    return {lazy_kernels_, members_, !allows(policy::Item::kTemporaries)};
  }
  bool attempt(Attempt rule);

  Finding decide();
  bool drop_independent_clusters(Rigour rigour);
  bool stand_apart();
  bool follow(absl::FunctionRef<Joint(ProofContext&, const StagePtr&, const StagePtr&)> rule);
  bool follow_as_epilogue();
  bool follow_by_placement();
  bool follow_by_recomputing();
  bool follow_at_boundary();
  bool follow_by_elements();
  bool may_use_scratchpads() const;
  bool follow_in_each_group();
  bool follow_by_scratchpad();
  bool follow_in_last_group();
  Joint merge_needed(ProofContext& proof) const;
  std::string repeat_in_clusters(std::vector<StagePtr>& clusters);
  Finding refusal(const std::string& obstacle) const;
  StagePtr flattened(ProofContext& proof, const StagePtr& stage) const;
  bool is_read_as_constant() const;

  LazyKernels& lazy_kernels_;
  const policy::Environment& environment_;
  // Kept while attempts succeed, for the answers that it remembers.
  std::unique_ptr<ProofContext> proof_;

  // These are about the launch at hand.
  Members members_;
  bool may_share_ = false;
  StagePtr next_;
  std::vector<StagePtr> needed_;  // The clusters that it may depend on.
  std::vector<StagePtr> others_;
  std::vector<StagePtr> clusters_;  // Of the attempt that has succeeded.
  // A producer that the clusters recompute in each group. The rules see them without it.
  StagePtr repeated_;
  std::vector<StagePtr> earlier_;
  // The parts of a refusal.
  std::optional<Conflict> dependence_;
  std::array<Joint, kRowCount> refusals_;  // By row.
  Joint last_;                             // Of the last attempt.
  ir::affine::Guard premise_;              // Under which `others_` are independent of it.
  ir::affine::Guard failures_;             // Under which the attempts so far fail.
};

}  // namespace sarek::jit
