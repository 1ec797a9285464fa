// Launches that become one, and how one more joins them: the policy is asked first, then the
// verdict cache, then the rules.
#pragma once

#include <optional>
#include <string>

#include "jit/fusion/verdict_cache.h"
#include "policy/policy.h"

namespace sarek::jit {

class Fuser;

// It refers to its launches.
struct FusionGroup {
  // Longer chains gain little, and take long to compile.
  static constexpr size_t kMaxMembers = 32;

  absl::InlinedVector<const Launch*, 4> members;
  absl::InlinedVector<VerdictPtr, 3> verdicts = {};  // For each member after the first.
};

// Such a kernel may depend on more than its views say, so nothing joins it or moves past it.
inline bool stands_alone(const Kernel& kernel) {
  return kernel.may_reach_anywhere() || kernel.features.talk_between_groups;
}

// Grows one fusion group. Not thread-safe.
class GroupBuilder {
 public:
  struct Outcome {
    enum class Kind : uint8_t {
      kJoined,
      kRefused,
      kClosed,     // No later launch may join, either.
      kNewShape,   // There is no verdict.
      kNewValues,  // The same, though there are verdicts for other values.
      kRestart,    // The members have new verdicts, so the group must be built again.
    };

    Kind kind;
    VerdictPtr verdict = nullptr;
    std::string reason = {};      // Of a refusal, unless the verdict has one.
    bool is_unpromising = false;  // Of a miss: all other values have been refused.
    const char* remedy = "";

    bool is_miss() const { return kind == Kind::kNewShape || kind == Kind::kNewValues; }
  };

  GroupBuilder(Fuser& fuser, const Launch& head) : group{{&head}}, fuser_(fuser) {}

  // Adds the launch if a verdict in memory says so.
  Outcome look_up(const Launch& next);
  // These two are for a launch that look_up() has just missed. The first gives nothing if the disk
  // has no verdict either.
  std::optional<Outcome> load(const Launch& next);
  Outcome prove(const Launch& next);

  FusionGroup group;

 private:
  Outcome settle(const Launch& next, VerdictPtr verdict);

  Fuser& fuser_;
  std::optional<RuleSelection> rules_;
  policy::Permission sharing_;  // A group holds a grant if all its neighbouring pairs do.
  policy::Permission for_next_;
};

// Copies of a group's launches that keep no storage alive, for a job that only compares views.
class GroupSnapshot {
 public:
  explicit GroupSnapshot(const FusionGroup& original);

  // It refers to this snapshot.
  FusionGroup group() const;

 private:
  std::vector<Launch> copies_;
  decltype(FusionGroup::verdicts) verdicts_;
};

}  // namespace sarek::jit
