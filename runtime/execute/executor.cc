#include "runtime/execute/executor.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"
#include "policy/trace.h"

namespace sarek::detail {
namespace {

// A recording that has failed may work later, but trying is dear.
constexpr int kRunsBetweenRecordings = 64;

uint64_t all_members(const PlanNode& node) {
  return (uint64_t{1} << node.group.members.size()) - 1;
}

bool runs_in_rounds(const PlanNode& node) {
  return std::ranges::any_of(
      node.steps, [](const PlanNode::Step& step) { return step.kernel->grid_form.has_value(); });
}

void count_issue(const PlanNode& node, QueueStatistics& counts) {
  counts.issued += node.fusion ? 1 : node.steps.size();
  counts.fused += node.fusion ? 1 : 0;
}

}  // namespace

absl::Status compile(PlanNode& node, size_t& failed) {
  for (failed = 0; node.needs_code && failed < node.steps.size(); ++failed) {
    const absl::StatusOr<jit::Runnable> runnable =
        jit::make_runnable(node.launch_of(node.steps[failed]));
    if (!runnable.ok()) return runnable.status();
    node.dispatches[failed].code = runnable->code;
    node.dispatches[failed].geometry = runnable->geometry;
  }
  node.needs_code = false;
  return absl::OkStatus();
}

void explain(DeviceState& device, PlanNode& node, jit::Decisions& decisions) {
  const uint64_t audience = device.explainer.generation() + 1;
  if (!device.explainer.has_audience() || std::exchange(node.explained_to, audience) == audience)
    return;
  if (node.unfused) {
    decisions.push_back(*node.unfused);
  } else if (node.fusion) {
    jit::explain_fusion(device.fuser, node.group, *node.fusion, decisions);
  }
  if (!node.refusal) return;
  // The other modes promise not to stall, unless the user has asked to be told.
  const bool may_prove = (!device.fuser.is_in_background && !device.engine->is_frozen()) ||
                         device.policy.environment().explains();
  decisions.push_back(may_prove ? node.refusal_with_remedy(device.fuser.remedies)
                                : node.refusal->decision);
}

absl::Status Executor::pack(PlanNode& node, bool runs_next, Storages folded) {
  for (size_t i = 0; node.needs_packing && i < node.steps.size(); ++i) {
    PlanNode::Step& step = node.steps[i];
    const jit::Launch& launch = node.launch_of(step);
    // Members that run one by one may depend on each other.
    if (absl::Status status = stream.provide(launch, runs_next && (node.fusion || i == 0), folded);
        !status.ok())
      return status;
    stream.pack(launch, step.parameters, step.bindings);
  }
  node.needs_packing &= !folded.empty();
  return absl::OkStatus();
}

void Executor::report_refusal(const jit::Launch& launch, const absl::Status& cause) {
  report.errors.push_back({{cause.code(), absl::StrCat("'", launch.kernel->ir.name,
                                                       "' did not run: ", cause.message())},
                           stream.position() + 1});
}

void Executor::run_alone(jit::Members members, size_t member) {
  const jit::Launch& launch = *members[member];
  // Its compilation is no part of its time.
  if (profile && !launch.kernel->grid_form) jit::make_runnable(launch).IgnoreError();
  absl::Status status;
  if (!profiled(members, static_cast<int>(member),
                [&] { return (status = stream.issue(launch)).ok(); }))
    return report_refusal(launch, status);
  ++report.counts.issued;
}

void Executor::run_timed(const std::shared_ptr<jit::Trial>& trial, bool is_fused,
                         absl::FunctionRef<void()> work) {
  stopwatch_.time([&] { return work(), true; },
                  [this, trial, is_fused](double seconds) {
                    device_.fuser.trials.record(*trial, is_fused, seconds);
                  });
}

void Executor::run_members(const PlanNode& node, uint64_t members) {
  for (; members != 0; members &= members - 1) {
    run_alone(node.group.members, std::countr_zero(members));
    if (marks.lies_within_fusion()) marks.end_member();
  }
}

void Executor::record_failure(PlanNode& node, const absl::Status& cause) {
  jit::Fuser::Offer offer = device_.fuser.record_failure(node.group.members, cause);
  report.counts.fallbacks += offer.has_just_failed ? 1 : 0;
  node.unfused = jit::explain_unfused(node.group, std::move(offer.reason));
  node.explained_to = 0;
}

// The device has taken the steps before this one, and has refused this one.
void Executor::fall_back(PlanNode& node, size_t first_step, absl::Status cause) {
  stream.clear_instead();
  report.counts.issued += node.fusion ? std::min<size_t>(first_step, 1) : first_step;
  const PlanNode::Step& refused = node.steps[first_step];
  if (refused.fused) {
    record_failure(node, cause);
    run_members(node, refused.members);
  } else {
    report_refusal(node.launch_of(refused), cause);
  }
  for (const PlanNode::Step& step : std::span(node.steps).subspan(first_step + 1))
    run_members(node, step.members);
}

void Executor::run_steps(const std::shared_ptr<PlanNode>& node) {
  const policy::Span span("launch", node->steps.front().kernel->ir.name);
  size_t accepted = 0;
  absl::Status status;
  profiled(node->group.members, Profile::Sample::kTogether,
           [&] { return (status = stream.raw().submit_all(node->dispatches, accepted)).ok(); });
  if (!stream.is_synchronous()) {
    stream.hold(node);
    for (const PlanNode::Step& step : node->steps) stream.suspect(step.kernel->ir.name);
  }
  if (!status.ok()) return fall_back(*node, accepted, std::move(status));
  stream.confirm_overwrites();
  count_issue(*node, report.counts);
}

bool Executor::are_settled(Nodes nodes) const {
  return std::ranges::all_of(nodes, [&](const std::shared_ptr<PlanNode>& node) {
    if (runs_in_rounds(*node)) return false;
    return !node->fusion || (!node->is_on_trial() && !node->unfused &&
                             (!device_.verify || node->fusion->is_verified));
  });
}

void Executor::run(const std::shared_ptr<PlanNode>& node) {
  const auto run_unfused = [&] { run_members(*node, all_members(*node)); };
  if (node->fusion && device_.verify && !node->fusion->is_verified) {
    if (const absl::Status status = device_.verify(stream, *node); !status.ok())
      record_failure(*node, status);
  }
  if (node->fusion ? node->unfused.has_value()
                   : marks.lies_within_fusion() || runs_in_rounds(*node))
    return run_unfused();
  if (profile && (!node->fusion || profile->wants_apart(node->group.members))) return run_unfused();
  const jit::Trial::Round round = node->is_on_trial()
                                      ? node->trial->next(jit::thread_count_of(node->group.members))
                                      : jit::Trial::Round{true, false};
  if (!round.is_fused)
    return round.is_timed ? run_timed(node->trial, false, run_unfused) : run_unfused();
  if (node->needs_code || node->needs_packing) {
    size_t failed = 0;
    absl::Status status = compile(*node, failed);
    const bool lacks_fused_code = !status.ok() && node->steps[failed].fused;
    if (status.ok()) status = pack(*node, true);
    if (!status.ok()) {
      stream.clear_instead();
      if (lacks_fused_code) record_failure(*node, status);
      return run_unfused();  // Each then reports its own error.
    }
  }
  if (!round.is_timed) return run_steps(node);
  run_timed(node->trial, true, [&] { run_steps(node); });
}

void Executor::note_issue(const Plan& plan, PlanNode& node) {
  if (profile && !node.group.members.empty()) {
    profile->losses.note_node(node, plan.graph);
    profile->losses.note_launches(node.group);
  }
  if (device_.on_group && !node.group.members.empty())
    device_.on_group(node.group, node.fusion != nullptr);
  if (device_.explainer.has_audience()) explain(device_, node, report.decisions);
}

// Memory that nothing else holds goes now, and not once the whole plan has run.
void Executor::release(Command& command) {
  command.is_issued = true;
  jit::Launch& launch = command.launch;
  if (!stream.is_synchronous() && command.kind == Command::Kind::kLaunch) {
    for (jit::View& view : launch.views) {
      if (view.storage) stream.hold(std::move(view.storage));
    }
    if (launch.reached) stream.hold(std::move(launch.reached));
  }
  launch.views.clear();
  launch.reached = nullptr;
  launch.kernel = nullptr;
}

// A discard goes once no command is left in front of it.
void Executor::advance() {
  for (; !pending_.empty(); pending_ = pending_.subspan(1)) {
    Command& first = *pending_.front();
    if (!first.is_issued && first.does_work()) break;
    if (!first.is_issued) release(first);
  }
  stream.advance_to(pending_.empty() ? horizon_
                                     : std::min(horizon_, pending_.front()->position - 1));
  if (!marks.empty()) marks.stamp();
}

void Executor::complete(Command& command) {
  Completion& completion = *command.completion;
  marks.end_fusion();
  if (profile)
    profile->losses.note_gap(command.kind == Command::Kind::kAccess ? Losses::Gap::kTransfer
                                                                    : Losses::Gap::kOther);
  command.is_issued = true;  // Even if the action throws.
  if (const auto action = std::exchange(completion.action, nullptr))
    completion.status = action(*this, command);
  release(command);
  advance();
  // A part of a transfer may be under way, and its caller will take the range back.
  if (completion.fencing == Completion::Fencing::kPlain && !completion.status.ok())
    return stream.drain();
  const bool is_timed = completion.fencing == Completion::Fencing::kTimed;
  if (is_timed || (completion.fencing == Completion::Fencing::kPlain && !stream.is_synchronous()))
    completion.fence = stream.end_epoch(is_timed);
}

void Executor::note_fusion(DependenceGraph::Commands commands, Nodes nodes) {
  std::vector<uint64_t> positions;
  for (const std::shared_ptr<PlanNode>& node : nodes) {
    for (const uint32_t index : node->commands) positions.push_back(commands[index]->position);
  }
  marks.begin_fusion(std::move(positions));
}

void Executor::issue_as_it_is(Command& command) {
  if (command.is_issued) return;
  if (command.completion) return complete(command);
  if (command.kind == Command::Kind::kLaunch) {
    command.is_issued = true;
    const jit::Launch* const launch = &command.launch;
    run_alone({&launch, 1}, 0);
    if (profile) profile->losses.note_launches({{launch}});
    if (device_.on_group) device_.on_group({{launch}}, false);
    release(command);
    stream.count_step();
  }
  advance();
}

void Executor::issue(DependenceGraph::Commands commands, const PlanScope& scope, uint64_t horizon,
                     uint64_t releases) {
  pending_ = commands;
  horizon_ = horizon;
  const bool is_alone =
      scope.end == 1 || (scope.due == 1 && commands.front()->kind != Command::Kind::kLaunch);
  if (is_alone) return issue_as_it_is(*commands.front());
  const std::shared_ptr<Plan> plan = plans_.find(commands, scope, false);
  if (!plan) {
    return stream.raw().in_one_burst([&] {
      for (Command* command : commands.first(scope.due)) issue_as_it_is(*command);
    });
  }
  plan->graph.update_allocations(releases);
  report.counts.fallbacks += plan->revalidate(false);
  stream.raw().in_one_burst([&] {
    const Nodes nodes = plan->nodes();
    for (size_t i = 0, done = 0; i < nodes.size(); ++i) {
      const std::shared_ptr<PlanNode>& node = nodes[i];
      if (node->steps.empty()) {
        complete(*commands[node->commands.front()]);
        continue;
      }
      if (i >= done) {
        if (const PlanBands::Placed* placed = marks.empty() ? nullptr : plan->bands().at(node))
          note_fusion(commands,
                      nodes.subspan(i, std::min<size_t>(placed->band->count, nodes.size() - i)));
        const size_t in_band = run_band(*plan, nodes.subspan(i));
        if (in_band == 0 && !marks.empty()) note_fusion(commands, nodes.subspan(i, 1));
        done = i + std::max<size_t>(in_band, 1);
        for (const std::shared_ptr<PlanNode>& own : nodes.subspan(i, done - i)) {
          for (const uint32_t index : own->commands) commands[index]->is_issued = true;
        }
        // What it may reach through pointers is no part of a plan.
        const jit::Launch* const head = &commands[node->commands.front()]->launch;
        if (in_band == 0) head->reached ? run_alone({&head, 1}, 0) : run(node);
      }
      note_issue(*plan, *node);
      for (const uint32_t index : node->commands) release(*commands[index]);
      advance();
      stream.count_step();
    }
  });
  advance();
}

// Both forms of a fusion that is on trial get their storage.
absl::Status Executor::pack_all(Nodes nodes) {
  for (const std::shared_ptr<PlanNode>& node : nodes) {
    // Another stream may have cleared the memory.
    node->needs_packing |= std::exchange(node->packed_for, stream.stream_id) != stream.stream_id;
    if (!node->needs_packing) continue;
    for (size_t member = 0; node->is_on_trial() && member < node->group.members.size(); ++member) {
      if (absl::Status status = stream.provide(*node->group.members[member], false); !status.ok())
        return status;
    }
    if (absl::Status status = pack(*node, false); !status.ok()) return status;
  }
  return absl::OkStatus();
}

void Executor::record(Nodes nodes, Replay& replay) {
  replay.runs_until_recording = kRunsBetweenRecordings;
  replay.recording = nullptr;
  if (std::unique_ptr<backends::Recording> made = stream.raw().record(replay.dispatches)) {
    // Its code and its device must outlive it.
    replay.recording = {made.release(), [kept = Plan::Nodes(nodes.begin(), nodes.end())](
                                            backends::Recording* old) { delete old; }};
  }
}

// Returns whether the nodes can run as a recording, and has their dispatches ready if so.
bool Executor::gather(const Plan& plan, Nodes nodes, Replay& replay) {
  if (std::exchange(replay.plan_version, plan.version()) != plan.version()) {
    replay.recording = nullptr;
    replay.runs_until_recording = 1;  // It pays only for a plan that comes back.
  }
  // A recording would hide its launches.
  if (stream.is_synchronous() || !are_settled(nodes) || profile || policy::is_tracing())
    return false;
  replay.dispatches.clear();
  for (const std::shared_ptr<PlanNode>& node : nodes)
    replay.dispatches.insert(replay.dispatches.end(), node->dispatches.begin(),
                             node->dispatches.end());
  return true;
}

absl::Status Executor::prepare(const Plan& plan, Nodes nodes, Replay& replay) {
  if (absl::Status status = pack_all(nodes); !status.ok()) return status;
  if (gather(plan, nodes, replay) && !replay.recording) record(nodes, replay);
  return absl::OkStatus();
}

// Returns how many of the nodes it has dealt with.
size_t Executor::run_recording(Nodes nodes, Replay& replay) {
  const absl::StatusOr<size_t> accepted = stream.raw().replay(*replay.recording, replay.dispatches);
  stream.hold(replay.recording);
  if (!accepted.ok()) {
    report.errors.push_back(
        {{accepted.status().code(),
          absl::StrCat("a submission may not have run: ", accepted.status().message())},
         stream.position() + 1});
  }
  size_t left = accepted.value_or(replay.dispatches.size());
  if (!accepted.ok() || left < replay.dispatches.size()) replay.recording = nullptr;
  size_t done = 0;
  for (; left != 0; ++done) {
    PlanNode& node = *nodes[done];
    const size_t own = std::min(left, node.steps.size());
    for (const PlanNode::Step& step : node.steps) stream.suspect(step.kernel->ir.name);
    count_issue(node, report.counts);
    for (const PlanNode::Step& step : std::span(node.steps).subspan(own)) {
      report.counts.issued -= node.fusion ? 0 : 1;
      run_members(node, step.members);
    }
    left -= own;
  }
  return done;
}

absl::Status Executor::submit(const Plan& plan, Nodes nodes, Replay& replay) {
  if (absl::Status status = pack_all(nodes); !status.ok()) return status;
  const policy::Span span("submit", "submission");
  size_t done = 0;
  if (gather(plan, nodes, replay)) {
    if (replay.recording ? replay.recording->is_worn_out() : replay.runs_until_recording-- == 0)
      record(nodes, replay);
    if (replay.recording) done = run_recording(nodes, replay);
  }
  stream.raw().in_one_burst([&] {
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (i >= done) done = i + run_band(plan, nodes.subspan(i));
      if (i >= done) run(nodes[i]);
      report.counts.submitted += nodes[i]->commands.size();
      note_issue(plan, *nodes[i]);
    }
  });
  return absl::OkStatus();
}

void Executor::finish() {
  stream.drain();
  stopwatch_.collect();
  if (profile) profile->write();
}

void Executor::end_turn() {
  stream.is_synchronous() ? stream.settle() : stream.flush();
  stopwatch_.collect();
  if (profile) profile->write_if_due();
  if (!stream.has_faults()) return;
  for (EpochStream::Fault& fault : stream.take_faults()) report.errors.push_back(std::move(fault));
}

}  // namespace sarek::detail
