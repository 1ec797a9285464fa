#include "runtime/schedule/planner.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "jit/fusion/explain.h"
#include "runtime/schedule/liveness.h"

namespace sarek::detail {
namespace {

using OutcomeKind = jit::GroupBuilder::Outcome::Kind;
using Offer = jit::Fuser::Offer;

constexpr const char* kPutOff = "a proof could cost more time than fusing them would save";

std::pair<const jit::Kernel*, uint64_t> likeness_of(const jit::Launch& launch) {
  return {launch.kernel.get(), static_cast<uint64_t>(launch.geometry.thread_count())};
}

void add_steps(PlanNode& node) {
  const auto add = [&](uint64_t members, const jit::Fusion::Part* part) {
    PlanNode::Step step{members, nullptr, nullptr};
    if (part != nullptr && part->kernel) {
      step.fused = std::make_unique<jit::Launch>();
      part->bind(node.group.members, *step.fused);
    }
    const jit::Launch& launch = node.launch_of(step);
    step.kernel = launch.kernel;
    step.parameters.resize(launch.kernel->layout.size);
    step.bindings.resize(launch.views.size());
    node.dispatches.push_back(
        {nullptr, {}, step.parameters, step.bindings, part != nullptr && !node.steps.empty()});
    node.steps.push_back(std::move(step));
  };
  if (node.fusion) {
    for (const jit::Fusion::Part& part : node.fusion->parts) add(part.members, &part);
  } else {
    for (size_t member = 0; member < node.group.members.size(); ++member)
      add(uint64_t{1} << member, nullptr);
  }
}

}  // namespace

// A verdict rests on those before it, so all are checked from the first launch that has changed.
// Returns false if one that the fusion needs has failed. Any other only makes the node stale.
bool Planner::check_verdicts(PlanNode& node) const {
  std::array<const jit::Launch*, jit::FusionGroup::kMaxMembers + 1> launches;
  size_t count = 0;
  launches[count++] = &graph_.command(node.commands.front()).launch;
  DependenceGraph::Stamps members = graph_.stamps(node.commands.front());
  for (const auto& [command, has_joined, verdict, is_worth_asking_again] : node.candidates) {
    const DependenceGraph::Stamps& own = graph_.stamps(command);
    const DependenceGraph::Stamps all{0, std::max(members.guarded, own.guarded),
                                      std::max(members.views, own.views)};
    launches[count] = &graph_.command(command).launch;
    const bool is_needed = has_joined && node.fusion && count < node.commands.size();
    if (all.guarded > node.checked_at && (is_needed || !node.is_stale) &&
        (verdict
             ? !verdict->check(std::span(launches).first(count + 1), all.views > node.checked_at)
             : is_worth_asking_again)) {
      if (is_needed) return false;
      node.is_stale = true;
    }
    if (!has_joined) continue;
    ++count;
    members = all;
  }
  return true;
}

bool Planner::check_trials(const PlanNode& node) const {
  if (!node.is_cut_short) return !node.trial || node.trial->state() != jit::Trial::State::kLost;
  jit::FusionGroup whole{{node.group.members.front()}};
  for (const auto& [command, has_joined, verdict, is_worth_asking_again] : node.candidates) {
    if (!has_joined) continue;
    whole.members.push_back(&graph_.command(command).launch);
    whole.verdicts.push_back(verdict);
  }
  return fuser_.trials.members_to_fuse(whole.verdicts, whole.members) == node.commands.size();
}

bool Planner::check_dead_stores(const PlanNode& node) const {
  if (!node.fusion || fuser_.keeps_stores || graph_.liveness_clock() <= node.checked_at)
    return true;
  size_t count = 0;
  bool is_same = true;
  find_dead_stores(graph_, scope_, node.commands, [&](uint32_t member, ir::VarId parameter) {
    is_same = is_same && count < node.dead.size() && node.dead[count].is_from({member, parameter});
    ++count;
  });
  return is_same && count == node.dead.size();
}

bool Planner::is_current(PlanNode& node) const {
  if (node.is_stale || (node.is_provisional && mode_ == Mode::kWaits)) return false;
  if (node.progress == progress_) return true;
  if (node.is_provisional || !check_trials(node)) return false;
  node.progress = progress_;
  return true;
}

bool Planner::revalidate(PlanNode& node) const {
  if (node.checked_at == graph_.clock()) return true;
  if (!check_verdicts(node) || !check_dead_stores(node)) return false;
  bool has_changed = false;
  bool is_guarded = false;
  for (const uint32_t command : node.commands) {
    has_changed |= graph_.stamps(command).any > node.checked_at;
    is_guarded |= graph_.stamps(command).guarded > node.checked_at;
  }
  node.needs_packing |= has_changed;
  node.needs_code |= is_guarded;
  for (size_t i = 0; has_changed && i < node.steps.size(); ++i) {
    jit::Launch* fused = node.steps[i].fused.get();
    if (fused == nullptr) continue;
    node.fusion->parts[i].bind(node.group.members, *fused);
    if (is_guarded && mode_ == Mode::kPosts &&
        !fused->kernel->has_code_for(jit::variant_of(*fused)))
      return false;
  }
  node.checked_at = graph_.clock();
  return true;
}

bool Planner::retrace(const PlanNode& node) {
  for (const PlanNode::Candidate& candidate : node.candidates) {
    if (partitioner_.next_candidate(graph_) != candidate.command) return false;
    candidate.has_joined ? partitioner_.accept(candidate.command) : partitioner_.refuse();
  }
  return node.is_closed || !partitioner_.next_candidate(graph_);
}

double Planner::total_time() {
  for (uint32_t index = 0, end = launch_counts_.empty() ? graph_.size() : 0; index < end; ++index) {
    const Command& command = graph_.command(index);
    if (command.kind != Command::Kind::kLaunch) continue;
    total_time_ += jit::estimate_time(command.launch);
    ++launch_counts_[likeness_of(command.launch)];
  }
  return total_time_;
}

// Of the time that all the commands take: what the members from `first` on may save, each time that
// such launches come up.
double Planner::share_of(jit::Members members, size_t first) {
  if (!recurs) return 0;
  const double total = total_time();
  double gain = 0;
  double count = INFINITY;
  for (size_t member = first; member < members.size(); ++member) {
    gain += jit::estimate_gain(members.first(member + 1));
    const auto likeness = likeness_of(*members[member]);
    const auto alike = std::ranges::count(members.subspan(first), likeness,
                                          [](const jit::Launch* one) { return likeness_of(*one); });
    count = std::min(count, static_cast<double>(launch_counts_[likeness]) / alike);
  }
  return gain * count / total;
}

bool Planner::is_within_budget() {
  if (mode_ != Mode::kPosts) return true;
  charge();
  charged_until_ = jit::PlanningBudget::Clock::now();
  return fuser_.planning.allows() || fuser_.planning.allows(total_time());
}

void Planner::charge() {
  if (charged_until_) charged_until_ = fuser_.planning.charge(*charged_until_);
}

// Until it may, it cannot tell what is missing, and so posts nothing.
bool Planner::may_load(PlanNode& node) {
  // However long the rest has taken, each pass gets somewhere.
  constexpr std::chrono::microseconds kLeastTime{500};
  if (is_within_budget()) return true;
  if (!overdrawn_at_) overdrawn_at_ = charged_until_;
  if (*charged_until_ < *overdrawn_at_ + kLeastTime) return true;
  node.is_provisional = is_cold_ = true;
  return false;
}

// The job goes on from this group to the last, since each group's head depends on those before.
void Planner::post_proofs(jit::Worker::Priority priority, const CacheKey& key) {
  fuser_.worker.post(key, priority, [&] {
    return [&fuser = fuser_, graph = graph_, scope = scope_, partitioner = partitioner_,
            mode = priority.is_affordable ? Mode::kProves : Mode::kProvesAll]() mutable {
      Planner planner(fuser, graph, scope, partitioner, mode);
      while (const std::optional<uint32_t> head = partitioner.begin_group(graph)) {
        partitioner.end_group(planner.decide(*head)->commands.size());
        if (planner.must_stop_) break;
      }
    };
  });
}

Planner::Outcome Planner::find_missing_verdict(PlanNode& node, jit::GroupBuilder& builder,
                                               uint32_t candidate, Outcome miss) {
  const jit::Launch& next = graph_.command(candidate).launch;
  // A proof for values that keep moving comes too late, so the rest must not wait for it.
  const auto has_moved = [&](uint32_t command) { return graph_.stamps(command).guarded > 1; };
  const bool moves = miss.kind == OutcomeKind::kNewValues &&
                     (has_moved(candidate) || std::ranges::any_of(node.commands, has_moved));
  if (!moves || mode_ != Mode::kPosts) {
    if (!may_load(node)) return {OutcomeKind::kRefused};
    if (std::optional<Outcome> loaded = builder.load(next)) return *std::move(loaded);
  }
  if (mode_ == Mode::kWaits) return builder.prove(next);
  jit::FusionGroup asked = builder.group;
  asked.members.push_back(&next);
  const double share = share_of(asked.members, asked.members.size() - 1);
  const jit::Worker::Priority priority =
      fuser_.budget.for_proof(asked.members, share, moves,
                              !asked.verdicts.empty() && asked.verdicts.back()->lacks_clusters());
  if (mode_ != Mode::kPosts && !moves && (priority.is_affordable || mode_ == Mode::kProvesAll)) {
    must_stop_ = must_stop_ || !fuser_.worker.yield(priority);
    return must_stop_ ? Outcome{OutcomeKind::kClosed} : builder.prove(next);
  }
  node.is_provisional = true;
  if (mode_ == Mode::kPosts && moves) {
    fuser_.post_moving_proof(asked, priority);
  } else if (mode_ == Mode::kPosts && !is_cold_) {
    CacheKey key = jit::kernel_ids(asked.members);
    key.insert(key.begin(), {0, priority.is_affordable ? 1U : 2U});  // No verdict's id.
    post_proofs(priority, key);
    is_cold_ = priority.is_affordable;
  }
  return {OutcomeKind::kRefused, nullptr, priority.is_affordable ? "" : kPutOff,
          miss.is_unpromising && !priority.is_affordable};
}

bool Planner::grow(PlanNode& node, jit::GroupBuilder& builder) {
  while (const std::optional<uint32_t> candidate = partitioner_.next_candidate(graph_)) {
    const jit::Launch& next = graph_.command(*candidate).launch;
    Outcome outcome = builder.look_up(next);
    const bool is_miss = outcome.is_miss();
    if (is_miss) outcome = find_missing_verdict(node, builder, *candidate, outcome);
    if (outcome.kind == OutcomeKind::kRestart) return false;
    const bool has_joined = outcome.kind == OutcomeKind::kJoined;
    const bool is_first_refusal = !has_joined && node.candidates.size() + 1 == node.commands.size();
    if (is_first_refusal && (outcome.verdict || !outcome.reason.empty()))
      node.refusal = {jit::explain_refusal(builder.group.members, next, outcome), &next,
                      outcome.verdict, builder.group.members.size()};
    const bool asks_again = is_miss && !outcome.verdict && !outcome.is_unpromising;
    node.candidates.push_back({*candidate, has_joined, std::move(outcome.verdict), asks_again});
    node.is_closed = outcome.kind == OutcomeKind::kClosed;
    if (node.is_closed) break;
    if (has_joined) node.commands.push_back(*candidate);
    has_joined ? partitioner_.accept(*candidate) : partitioner_.refuse();
  }
  return true;
}

Offer Planner::ask_for_fusion(PlanNode& node) {
  using Effort = jit::Fuser::Effort;
  if (mode_ == Mode::kWaits) return fuser_.fuse(node.group, node.dead, Effort::kWait, 0);
  Offer offer = fuser_.fuse(node.group, node.dead, Effort::kRecall, 0);
  // A group that may yet grow is not worth loading.
  if (offer.kind != Offer::Kind::kPending || (is_cold_ && node.is_provisional) || !may_load(node))
    return offer;
  return fuser_.fuse(node.group, node.dead, is_cold_ ? Effort::kLookUp : Effort::kPost,
                     share_of(node.group.members, 1));
}

bool Planner::choose_fusion(PlanNode& node, const jit::FusionGroup& whole) {
  node.group = whole;
  const size_t count = fuser_.is_in_background
                           ? fuser_.trials.members_to_fuse(whole.verdicts, whole.members)
                           : whole.members.size();
  if (count < whole.members.size()) {
    node.is_cut_short = jit::Budget::affords_search(whole.members, share_of(whole.members, 1));
    policy::Decision lost = jit::explain_unfused(
        whole, fuser_.trials.of(whole.verdicts, whole.members)->describe_loss());
    if (!node.is_cut_short) {
      node.unfused = std::move(lost);
      return true;
    }
    node.refusal = {std::move(lost)};
    node.commands.resize(count);
    node.group.members.resize(count);
    node.group.verdicts.resize(count - 1);
  }
  if (count == 1) return true;

  if (!fuser_.keeps_stores) {
    find_dead_stores(graph_, scope_, node.commands, [&](uint32_t member, ir::VarId parameter) {
      node.dead.push_back({member, parameter});
    });
  }
  if (mode_ == Mode::kProves || mode_ == Mode::kProvesAll) {
    if (!must_stop_) fuser_.post_build(node.group, node.dead, share_of(node.group.members, 1));
    return true;
  }
  Offer offer = ask_for_fusion(node);
  if (offer.kind == Offer::Kind::kRestart) return false;
  node.is_provisional |= offer.kind == Offer::Kind::kPending;
  if (offer.kind == Offer::Kind::kRefused)
    node.unfused = jit::explain_unfused(node.group, std::move(offer.reason), offer.remedy);
  failures += offer.has_just_failed ? 1 : 0;
  node.fusion = std::move(offer.fusion);
  if (!node.fusion || !fuser_.is_in_background) return true;
  node.trial = fuser_.trials.of(node.group.verdicts, node.group.members);
  // Launches that only share a region cannot lose.
  return node.fusion->has_new_code() || !node.trial->waive() || !node.is_cut_short;
}

const std::shared_ptr<PlanNode>& Planner::unfused_form(PlanNode& node) const {
  if (!node.unfused_form) {
    const auto made = std::make_shared<PlanNode>();
    made->commands = node.commands;
    made->group = node.group;
    add_steps(*made);
    node.unfused_form = made;
  }
  revalidate(*node.unfused_form);
  return node.unfused_form;
}

std::shared_ptr<PlanNode> Planner::decide(uint32_t head) {
  for (;; partitioner_.begin_group(graph_)) {
    auto node = std::make_shared<PlanNode>();
    node->commands.push_back(head);
    node->progress = progress_;
    node->checked_at = graph_.clock();
    if (graph_.command(head).kind != Command::Kind::kLaunch) return node;
    jit::GroupBuilder builder(fuser_, graph_.command(head).launch);
    if (!grow(*node, builder) || !choose_fusion(*node, builder.group)) continue;
    add_steps(*node);
    return node;
  }
}

}  // namespace sarek::detail
