#include "jit/fusion/rule_selection.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "jit/fusion/rules/rules.h"
#include "jit/fusion/stage/cost.h"
#include "jit/fusion/stage/occupancy.h"

namespace sarek::jit {
namespace {

using policy::Item;

void append(ir::affine::Guard& to, const ir::affine::Guard& more) {
  to.insert(to.end(), more.begin(), more.end());
}

template <typename Predicate>
bool any_member(const Stage& stage, const Predicate& holds) {
  for (uint64_t rest = stage.members; rest != 0; rest &= rest - 1) {
    if (holds(static_cast<uint32_t>(std::countr_zero(rest)))) return true;
  }
  return false;
}

// Its members are over only when the whole launch is, so nothing can follow them in their threads.
bool has_last_group(const StagePtr& stage) {
  return stage->derivation.writing == Writing::kLastGroup;
}

bool reads_as_constant(const Launch& reader, const Launch& writer) {
  for (size_t read = 0; read < reader.views.size(); ++read) {
    if (reader.kernel->ir.variables[read].type.space != ir::AddressSpace::kConstant) continue;
    for (size_t written = 0; written < writer.views.size(); ++written) {
      if (writer.kernel->uses[written].writes && writer.views[written].overlaps(reader.views[read]))
        return true;
    }
  }
  return false;
}

}  // namespace

const std::array<RuleSelection::Row, RuleSelection::kRowCount> RuleSelection::kRules = {{
    {Item::kEpilogue, &RuleSelection::follow_as_epilogue, true, "; as an epilogue, "},
    {Item::kThread, &RuleSelection::follow_by_placement, false, ""},  // And the group rule.
    {Item::kPrologue, &RuleSelection::follow_by_recomputing, false, "; as a prologue, "},
    {Item::kBoundary, &RuleSelection::follow_at_boundary, false, "; as a boundary, "},
    {Item::kEpilogue, &RuleSelection::follow_by_elements, false, "; as an epilogue, "},
    {Item::kPrologue, &RuleSelection::follow_in_each_group, false,
     "; as a prologue in each group, "},
    {Item::kPrologue, &RuleSelection::follow_by_scratchpad, false,
     "; as a prologue in shared memory, "},
    {Item::kLastGroup, &RuleSelection::follow_in_last_group, false, "; in the last group, "},
}};

const char* name_of(Rule rule) {
  switch (rule) {
    case Rule::kEpilogue: return "epilogue";
    case Rule::kThread: return "thread";
    case Rule::kGroup: return "group";
    case Rule::kPrologue: return "prologue";
    case Rule::kBoundary: return "boundary";
    case Rule::kHorizontal: return "horizontal";
    case Rule::kLastGroup: break;
  }
  return "last-group";
}

// A fusion is right whatever other rules would have said, so it takes only its own guard.
std::pair<Finding, ir::affine::Guard> RuleSelection::join(const Finding* earlier, Members members,
                                                          bool may_share) {
  members_ = members;
  may_share_ = may_share;
  next_ = stage_of(members, members.size() - 1);
  needed_.clear();
  others_.clear();
  dependence_.reset();
  refusals_ = {};
  premise_.clear();
  failures_.clear();
  repeated_ = nullptr;
  earlier_ = earlier != nullptr ? earlier->clusters : std::vector{stage_of(members, 0)};
  for (const StagePtr& whole : earlier_) {
    const std::vector<StagePtr> operands = taken_apart(whole, Writing::kGroupPrologue);
    if (operands.size() > 1) repeated_ = operands.front();
    const StagePtr& cluster = operands.back();
    const auto conflicts = [&](uint32_t member) {
      return may_conflict(*members[member], *members.back());
    };
    (any_member(*cluster, conflicts) ? needed_ : others_).push_back(cluster);
  }
  Finding finding = decide();
  if (!finding.clusters.empty()) {
    if (earlier != nullptr) finding.equal_arguments = earlier->equal_arguments;
    find_equal_arguments(*proof_, *finding.clusters.back(), finding.equal_arguments);
  }
  append(premise_, !finding.clusters.empty() ? proof_->guard() : failures_);
  return {std::move(finding), std::move(premise_)};
}

// `rule` gives the cluster that replaces those that are needed.
bool RuleSelection::attempt(Attempt rule) {
  if (!proof_)
    proof_ = std::make_unique<ProofContext>(lazy_kernels_, members_, !allows(Item::kTemporaries));
  proof_->members = members_;
  last_ = rule(*proof_);
  if (last_.stage) {
    clusters_ = others_;
    clusters_.push_back(last_.stage);
    std::string why = repeated_ ? repeat_in_clusters(clusters_) : "";
    if (why.empty()) why = object_to_demands(*lazy_kernels_.engine, clusters_.back()->demands);
    if (why.empty() && clusters_.size() > 1) why = object_to_ranges(*proof_, clusters_);
    if (why.empty()) why = object_to_occupancy(*proof_, *clusters_.back());
    if (why.empty()) return true;
    last_ = {nullptr, last_.rule, std::move(why)};
  }
  append(failures_, proof_->guard());
  proof_.reset();
  return false;
}

// The cluster of the member that came first after the producer makes its stores.
std::string RuleSelection::repeat_in_clusters(std::vector<StagePtr>& clusters) {
  for (StagePtr& cluster : clusters) {
    const auto known = std::ranges::find_if(earlier_, [&](const StagePtr& whole) {
      return taken_apart(whole, Writing::kGroupPrologue).back() == cluster;
    });
    if (known != earlier_.end()) {
      cluster = *known;
      continue;
    }
    if (!may_share_) return "they may not share threads";
    const bool keeps_stores = (cluster->members >> std::bit_width(repeated_->members) & 1) != 0;
    Joint joint = recompute_in_each_group(*proof_, repeated_, cluster, keeps_stores);
    if (!joint.stage) return joint.reason;
    cluster = joint.stage;
    if (last_.reason.empty()) last_ = std::move(joint);
  }
  return "";
}

bool RuleSelection::may_use_scratchpads() const {
  return allows(Item::kScratchpad) && gains_from_scratchpads(*lazy_kernels_.engine);
}

bool RuleSelection::follow_in_each_group() {
  last_ = {nullptr, Rule::kPrologue, ""};
  if (!may_use_scratchpads() || repeated_ || needed_.size() > 1 || !others_.empty()) return false;
  const bool follows = attempt([&](ProofContext& proof) {
    if (proof.group_count(needed_.front()->groups) == 1 && proof.group_count(next_->groups) > 1)
      repeated_ = needed_.front();
    return Joint{repeated_ ? next_ : nullptr, Rule::kPrologue, ""};
  });
  repeated_ = nullptr;
  return follows;
}

Finding RuleSelection::decide() {
  for (const Launch* member : {members_.front(), members_.back()}) {
    if (std::string why = object_to_size(*member->kernel); !why.empty())
      return {{}, needed_.empty() ? Rule::kHorizontal : Rule::kThread, std::move(why)};
  }
  const auto joined = [&] {
    return Finding{std::move(clusters_), last_.rule, std::move(last_.reason), last_.link};
  };
  // Views are often enough, and the epilogue's questions are the cheapest. Asking isl whether there
  // is a dependence at all comes last, since it is slow and specialises what it reads.
  const auto may_follow = [&] { return !needed_.empty() && may_share_ && !is_read_as_constant(); };
  for (const Rigour rigour : {Rigour::kViews, Rigour::kQuickTests, Rigour::kExact}) {
    if (needed_.size() == 1 && refusals_[kPlacementRow].conflict) break;
    const bool is_new = rigour == Rigour::kViews || drop_independent_clusters(rigour);
    if (needed_.empty())
      return stand_apart() ? joined() : Finding{{}, Rule::kHorizontal, std::move(last_.reason)};
    if (!may_follow()) continue;
    for (size_t rule = 0; rule < kRules.size(); ++rule) {
      const Row& row = kRules[rule];
      const bool is_due =
          row.is_quick ? is_new
                       : rigour == Rigour::kQuickTests || (rigour == Rigour::kExact && is_new);
      const bool is_allowed =
          allows(row.item) || (row.item == Item::kThread && allows(Item::kGroup));
      if (!is_due || !is_allowed) continue;
      if ((this->*row.apply)()) return joined();
      refusals_[rule] = last_;
    }
  }
  if (!may_share_) return {{}, Rule::kEpilogue, ""};
  return refusal(may_follow() ? refusals_[kPlacementRow].reason
                              : "one of them takes it for constant memory");
}

// The dependence comes first, with what the thread rule made of it.
Finding RuleSelection::refusal(const std::string& obstacle) const {
  const Joint& placement = refusals_[kPlacementRow];
  const Conflict conflict = placement.conflict.value_or(dependence_.value_or(Conflict{}));
  const std::string but = placement.conflict || obstacle.empty() ? "" : ", but " + obstacle;
  std::string detail = conflict.detail + but;
  for (size_t rule = 0; rule < kRules.size(); ++rule) {
    const std::string& own = refusals_[rule].reason;
    if (!own.empty() && own != placement.reason)
      absl::StrAppend(&detail, kRules[rule].preface, own);
  }
  return {{}, Rule::kThread,     conflict.summary + but, conflict.earlier,
          {}, std::move(detail), conflict.places};
}

bool RuleSelection::follow_as_epilogue() { return follow(join_as_epilogue); }
bool RuleSelection::follow_by_elements() { return follow(join_elements_as_epilogue); }
bool RuleSelection::follow_by_recomputing() { return follow(recompute_producer); }

bool RuleSelection::follow_at_boundary() {
  return follow([&](ProofContext& proof, const StagePtr& first, const StagePtr& second) {
    return fold_boundary(proof, first, second, allows(Item::kGroup));
  });
}

bool RuleSelection::follow_by_scratchpad() {
  last_ = {nullptr, Rule::kPrologue, ""};
  return may_use_scratchpads() && follow(recompute_with_halo);
}

// Grid-stride loops stay as they are: they have fewer groups to count, and the consumer keeps to
// one.
bool RuleSelection::follow_in_last_group() {
  return attempt([&](ProofContext& proof) {
    const auto suits = [&](const StagePtr& cluster) {
      return suits_last_group(proof, *cluster, *next_);
    };
    if (std::ranges::none_of(needed_, suits)) return Joint{nullptr, Rule::kLastGroup, ""};
    const Joint producer =
        needed_.size() == 1 ? Joint{needed_.front(), Rule::kLastGroup, ""} : merge_needed(proof);
    return producer.stage ? finish_in_last_group(proof, producer.stage, next_)
                          : Joint{nullptr, Rule::kLastGroup, ""};
  });
}

// Returns whether there were any.
bool RuleSelection::drop_independent_clusters(Rigour rigour) {
  const size_t before = others_.size();
  std::erase_if(needed_, [&](const StagePtr& cluster) {
    ProofContext proof = fresh_proof();
    const bool depends = any_member(*cluster, [&](uint32_t member) {
      if (!may_conflict(*members_[member], *members_.back())) return false;
      if (rigour == Rigour::kQuickTests)
        return may_depend(proof, stage_of(members_, member), next_);
      const std::optional<Conflict> found =
          find_dependence(proof, stage_of(members_, member), next_);
      if (found) dependence_ = found;
      return found.has_value();
    });
    append(depends ? failures_ : premise_, proof.guard());
    if (!depends) others_.push_back(cluster);
    return !depends;
  });
  return others_.size() > before;
}

StagePtr RuleSelection::flattened(ProofContext& proof, const StagePtr& stage) const {
  return may_share_ && allows(Item::kThread) ? flatten_grid_stride(proof, stage) : stage;
}

bool RuleSelection::stand_apart() {
  last_ = {nullptr, Rule::kHorizontal,
           "they are independent, and SAREK_OPT_DISABLE lists 'horizontal'"};
  if (!allows(Item::kHorizontal)) return false;
  const bool is_beside = attempt([&](ProofContext& proof) {
    // A grid-stride launch has few threads, however much work it has.
    const auto is_large = [&](const StagePtr& stage) {
      return !is_small(proof, *flattened(proof, stage));
    };
    if (is_large(next_) || (members_.size() == 2 && is_large(others_.front())))
      return Joint{nullptr, Rule::kHorizontal,
                   "they are independent, but a launch this large gains nothing from company"};
    return Joint{next_, Rule::kHorizontal,
                 "no dependence joins them, and each keeps its own groups"};
  });
  if (is_beside || others_.size() > 1 || !may_share_ || has_last_group(others_.front()))
    return is_beside;

  Joint refusal = last_;
  const StagePtr only = others_.front();
  others_.clear();
  return attempt([&](ProofContext& proof) {
    const StagePtr first = flattened(proof, only);
    const StagePtr second = flattened(proof, next_);
    if (!is_worth_pairing(proof, *first, *second)) return refusal;
    Joint joint = share_threads(proof, first, second, {.by_group = false});
    return joint.stage ? Joint{joint.stage, Rule::kHorizontal,
                               "no dependence joins them, and they share threads"}
                       : refusal;
  });
}

// Independent clusters first share threads, so that the next launch has one producer.
Joint RuleSelection::merge_needed(ProofContext& proof) const {
  const auto refuse = [](std::string reason) {
    return Joint{nullptr, Rule::kThread, std::move(reason)};
  };
  if (std::ranges::any_of(needed_, &Stage::needs_dead_stores))
    return refuse("that would keep a producer which is only recomputed");
  if (std::ranges::any_of(needed_, has_last_group))
    return refuse("only a launch of one group can follow one that runs in a last group");
  Joint merged{flattened(proof, needed_.front()), Rule::kThread, ""};
  for (const StagePtr& cluster : std::span(needed_).subspan(1)) {
    if (std::string why = object_to_merging(proof, *merged.stage, *cluster); !why.empty())
      return refuse(std::move(why));
    merged = share_threads(proof, merged.stage, flattened(proof, cluster), {.by_group = false});
    if (!merged.stage) break;
  }
  return merged;
}

bool RuleSelection::follow(
    absl::FunctionRef<Joint(ProofContext&, const StagePtr&, const StagePtr&)> rule) {
  return attempt([&](ProofContext& proof) {
    const Joint producer = merge_needed(proof);
    return producer.stage ? rule(proof, producer.stage, flattened(proof, next_)) : producer;
  });
}

bool RuleSelection::follow_by_placement() {
  Sharing sharing{allows(Item::kThread), allows(Item::kGroup)};
  if (follow([&](ProofContext& proof, const StagePtr& first, const StagePtr& second) {
        return share_threads(proof, first, second, sharing);
      }))
    return true;
  const Joint plain = last_;
  if (follow([&](ProofContext& proof, const StagePtr& first, const StagePtr& second) {
        Sharing in_groups = sharing;
        in_groups.placement = place_in_larger_groups(proof.operand(first), proof.operand(second));
        return in_groups.placement ? share_threads(proof, first, second, in_groups) : plain;
      }))
    return true;
  for (const bool second_is_base : {false, true}) {
    if (!sharing.by_thread) break;
    // The partition is only a guess, so what it specialises is no part of a fusion's guard.
    sharing.second_is_base = second_is_base;
    follow([&](ProofContext& proof, const StagePtr& first, const StagePtr& second) {
      sharing.partition =
          find_partition(proof, second_is_base ? second : first, second_is_base ? first : second);
      return Joint{nullptr, Rule::kThread, ""};
    });
    if (sharing.partition &&
        follow([&](ProofContext& proof, const StagePtr& first, const StagePtr& second) {
          return share_threads(proof, first, second, sharing);
        }))
      return true;
  }
  last_ = plain;
  return false;
}

// A device may cache constant memory for the whole of a launch.
bool RuleSelection::is_read_as_constant() const {
  return std::ranges::any_of(members_.first(members_.size() - 1), [&](const Launch* member) {
    return reads_as_constant(*member, *members_.back()) ||
           reads_as_constant(*members_.back(), *member);
  });
}

}  // namespace sarek::jit
