// One step of a plan: a command alone, or a fusion group, with all that its choice depended on.
#pragma once

#include <algorithm>
#include <bit>
#include <optional>
#include <string>
#include <vector>

#include "jit/fusion/fuser.h"
#include "policy/explain.h"

namespace sarek::detail {

// Its group points into its plan's graph. It owns the code that it runs, so a device's epoch can
// hold it in place of that.
struct PlanNode {
  // A launch that was offered to the group. The verdict is null where no proof had a say.
  struct Candidate {
    uint32_t command;
    bool has_joined;
    jit::VerdictPtr verdict;
    bool is_worth_asking_again = false;  // With new values.
  };

  // Why the group ends where it does.
  struct Refusal {
    policy::Decision decision;
    // The first candidate that did not join, and the verdict on it. Either may be null.
    const jit::Launch* launch = nullptr;
    jit::VerdictPtr verdict = nullptr;
    size_t members = 0;  // That the group had by then.
  };

  // One launch for the device.
  struct Step {
    uint64_t members;                    // A bit for each.
    std::unique_ptr<jit::Launch> fused;  // Null for a member that runs as it is.
    std::shared_ptr<const jit::Kernel> kernel;
    std::vector<std::byte> parameters = {};
    std::vector<backends::Binding> bindings = {};
  };

  // What was decided. A trial may have left out the last that have joined.
  absl::InlinedVector<uint32_t, 4> commands;
  jit::FusionGroup group;  // Empty unless they are launches.
  std::vector<Candidate> candidates;
  bool is_closed = false;  // No further candidate was looked at.
  jit::DeadStores dead;
  std::shared_ptr<const jit::Fusion> fusion;  // Null if the members run one by one.
  std::shared_ptr<jit::Trial> trial;
  std::vector<Step> steps;
  std::shared_ptr<PlanNode> unfused_form;  // Once it has been needed.

  // When it is to be decided again, besides when a guard fails.
  bool is_provisional = false;  // Something was missing, so after progress.
  bool is_cut_short = false;    // By a trial, so after progress.
  bool is_stale = false;        // A guard has failed that it needs only to be the best choice.
  uint64_t progress = 0;
  uint64_t checked_at = 0;  // The graph's clock.

  // For explanations.
  std::optional<Refusal> refusal;
  std::optional<policy::Decision> unfused;  // Why launches that may be fused are not.
  uint64_t explained_to = 0;

  // For the executor.
  std::vector<backends::Dispatch> dispatches;  // By step.
  bool needs_code = true;
  bool needs_packing = true;
  uint64_t packed_for = 0;  // In a submission, the id of the stream.

  const jit::Launch& launch_of(const Step& step) const {
    return step.fused ? *step.fused : *group.members[std::countr_zero(step.members)];
  }
  // Then either can take the other's place in a partition.
  bool groups_alike(const PlanNode& other) const {
    const auto are_alike = [](const Candidate& a, const Candidate& b) {
      return a.command == b.command && a.has_joined == b.has_joined;
    };
    return commands == other.commands &&
           std::ranges::equal(candidates, other.candidates, are_alike);
  }
  // It has a refusal. Looking for a remedy may take proofs.
  policy::Decision refusal_with_remedy(jit::Remedies& remedies) const {
    auto [decision, launch, verdict, members] = refusal.value();
    if (verdict && members <= group.members.size())
      decision.remedy =
          remedies.find(jit::Members(group.members).first(members), *launch, *verdict);
    return decision;
  }
  bool is_on_trial() const { return trial && trial->state() != jit::Trial::State::kWon; }
};

}  // namespace sarek::detail
