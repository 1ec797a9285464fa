// Chooses the rule by which a launch joins a group.
#pragma once

#include "jit/rules/inquiry.h"
#include "policy/environment.h"

namespace sarek::jit {

// What a group has become with its last member, or why that may not join.
struct Finding {
  // No dependence joins two of them, so they can lie side by side. Empty for a refusal.
  std::vector<StagePtr> clusters;
  Rule rule;
  std::string reason;  // Empty if it is the policy's.
  std::optional<Argument> link = std::nullopt;
  Twins twins = {};

  bool joins() const { return !clusters.empty(); }
};

// For the members of one group, in their order.
class Joiner {
 public:
  Joiner(Recipes& recipes, const policy::Environment& environment)
      : recipes_(recipes), environment_(environment) {}

  // `earlier` is the finding on the last member but one, if there are more than two. Unless
  // `may_share` holds, no two members share a thread. Also gives the finding's condition.
  std::pair<Finding, ir::affine::Condition> join(const Finding* earlier, Members members,
                                                 bool may_share);

 private:
  using Attempt = absl::FunctionRef<Joint(Inquiry&)>;
  enum class Rigour : uint8_t { kViews, kQuickTests, kExact };

  bool allows(policy::Item item) const { return !environment_.disables(item); }
  Inquiry fresh_inquiry() const {
    return {recipes_, members_, !allows(policy::Item::kTemporaries)};
  }
  bool attempt(Attempt rule);

  Finding decide();
  bool drop_independent_clusters(Rigour rigour);
  bool stand_apart();
  bool follow(absl::FunctionRef<Joint(Inquiry&, const StagePtr&, const StagePtr&)> rule);
  bool follow_otherwise();
  bool follow_by_placement();
  StagePtr flattened(Inquiry& inquiry, const StagePtr& stage) const;
  bool is_read_as_constant() const;

  Recipes& recipes_;
  const policy::Environment& environment_;
  // Kept while attempts succeed, for the answers that it remembers.
  std::unique_ptr<Inquiry> inquiry_;

  // These are about the launch at hand.
  Members members_;
  bool may_share_ = false;
  StagePtr next_;
  std::vector<StagePtr> needed_;  // The clusters that it may depend on.
  std::vector<StagePtr> others_;
  // The parts of a refusal.
  std::string dependence_;
  Joint placement_;
  std::string epilogue_reason_;
  std::string prologue_reason_;
  Joint last_;                      // Of the last attempt.
  ir::affine::Condition premise_;   // Under which `others_` are independent of it.
  ir::affine::Condition failures_;  // Under which the attempts so far fail.
};

}  // namespace sarek::jit
