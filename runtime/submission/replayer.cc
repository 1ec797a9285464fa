#include "runtime/submission/replayer.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"

namespace sarek::detail {
namespace {

constexpr size_t kPlansPerGeneration = 4;

// An empty step, which other queues' uses of that memory are ordered with.
absl::Status use_all_that_escaped(QueueState& queue) {
  std::vector<ViewUse> uses;
  for (jit::View& view : queue.device().addresses.escaped())
    uses.push_back({std::move(view), true});
  return queue.submit(uses, {}, [&](Executor& executor) {
    absl::Status status;
    for (const ViewUse& use : uses) status.Update(executor.stream.use(use.view).status());
    return status;
  });
}

}  // namespace

Replayer::Replayer(const CommandList& list)
    : commands(list),
      device_(*list.device),
      plans_(device_.fuser, kPlansPerGeneration * (commands.commands().size() + 2)) {
  for (size_t first = 0, end = 0; end <= list.steps.size(); ++end) {
    if (end < list.steps.size() && list.steps[end].layout->kind != BlockKind::kExternal) continue;
    segments.push_back(make_segment(std::exchange(first, end + 1), end));
  }
}

Replayer::Segment Replayer::make_segment(size_t first, size_t end) const {
  Segment segment{first, end};
  segment.storage = std::make_shared<std::vector<std::shared_ptr<jit::Storage>>>();
  std::map<uint32_t, bool> written;
  for (const CommandList::Step& step : std::span(commands.list.steps).subspan(first, end - first)) {
    for (const auto& [slot, reads, writes] : step.uses) {
      if (slot != CommandList::kNoSlot) written[slot] |= writes;
    }
    for (const LogParameter& log : step.logs) {
      if (std::ranges::count(segment.logs, log.channel, &LogParameter::channel) == 0)
        segment.logs.push_back(log);
    }
  }
  for (const auto& [slot, writes] : written) {
    const bool is_bound = slot < commands.list.declared_slots;
    segment.uses.push_back({is_bound ? jit::View() : commands.slot(slot), writes});
    if (is_bound) segment.bound_slots.push_back(slot);
    if (!is_bound) segment.storage->push_back(commands.slot(slot).storage);
  }
  return segment;
}

// Each round that fails rules out one fusion.
absl::Status Replayer::compile_plan(Executor::Report& report, bool prepares) {
  for (bool is_compiled = false; !is_compiled;) {
    report.counts.fallbacks += plan_->revalidate(prepares);
    is_compiled = true;
    if (version_ == plan_->version() && clock_ == plan_->graph.clock()) break;
    for (const std::shared_ptr<PlanNode>& node : plan_->nodes()) {
      size_t failed = 0;
      const absl::Status status = node->needs_code ? compile(*node, failed) : absl::OkStatus();
      if (status.ok()) continue;
      const PlanNode::Step& step = node->steps[failed];
      if (!step.fused)
        return {status.code(),
                absl::StrCat("cannot submit '", step.kernel->ir.name, "': ", status.message())};
      report.counts.fallbacks +=
          device_.fuser.record_failure(node->group.members, status).has_just_failed ? 1 : 0;
      plan_->forget();
      is_compiled = false;
      break;
    }
  }
  version_ = plan_->version();
  clock_ = plan_->graph.clock();
  return absl::OkStatus();
}

absl::Status Replayer::plan(QueueState& queue, const std::byte* bytes,
                            std::span<const Binding> bindings, bool prepares) {
  const CommandList& list = commands.list;
  if (absl::Status status = commands.update(bytes, bindings, queue); !status.ok()) return status;
  for (const size_t block : list.escaping_steps) {
    const CommandList::Step& step = list.steps[block];
    for (size_t id = 0; id < step.uses.size(); ++id) {
      if (step.layout->kernel->uses[id].escapes && step.uses[id].slot != CommandList::kNoSlot)
        device_.addresses.note_escape(commands.slot(step.uses[id].slot));
    }
  }
  const DependenceGraph::Commands all = commands.commands();
  if (commands.is_rebound || !plan_->graph.update(all, commands.changed)) {
    const auto count = static_cast<uint32_t>(all.size());
    plan_ = plans_.find(all, {.due = count, .end = count, .may_fuse = list.may_fuse}, true);
  }
  commands.is_rebound = false;
  commands.changed.clear();
  plan_->graph.update_allocations(0);

  Executor::Report report;
  absl::Status status = compile_plan(report, prepares);
  for (size_t i = 0; prepares && status.ok() && i < plan_->nodes().size(); ++i) {
    PlanNode& node = *plan_->nodes()[i];
    explain(device_, node, report.decisions);
    // So that nothing is left to compile for a trial, or when a fusion stops holding.
    for (const jit::Launch* member : node.group.members) jit::make_runnable(*member).IgnoreError();
  }
  if (report.counts.fallbacks != 0 || !report.decisions.empty())
    queue.add_report(std::move(report));
  return status;
}

// Nothing moves past an external block, so the nodes are in the order of the segments.
Executor::Nodes Replayer::nodes_of(const Segment& segment) const {
  const auto first_from = [&](size_t block) {
    const uint32_t index =
        block < commands.list.steps.size() ? commands.index_of(block) : DependenceGraph::kNone;
    return std::ranges::lower_bound(plan_->nodes(), index, {},
                                    [](const auto& node) { return node->commands.front(); });
  };
  return {first_from(segment.first), first_from(segment.end)};
}

absl::Status Replayer::prepare(QueueState& queue, Segment& segment) {
  const Executor::Nodes nodes = nodes_of(segment);
  if (nodes.empty()) return absl::OkStatus();
  return queue.submit(
      {}, {}, [&](Executor& executor) { return executor.prepare(*plan_, nodes, segment.replay); });
}

absl::Status Replayer::submit(QueueState& queue, Segment& segment) {
  const Executor::Nodes nodes = nodes_of(segment);
  if (nodes.empty()) return absl::OkStatus();
  for (size_t i = 0; i < segment.bound_slots.size(); ++i)
    segment.uses[i].view = commands.slot(segment.bound_slots[i]).unowned();
  const bool reaches_anywhere = commands.list.may_reach_anywhere;
  absl::Status status = reaches_anywhere ? use_all_that_escaped(queue) : absl::OkStatus();
  if (!status.ok()) return status;
  status = queue.submit(segment.uses, segment.logs, [&](Executor& executor) {
    absl::Status issued = executor.submit(*plan_, nodes, segment.replay);
    // Only now, because making storage can end an epoch.
    executor.stream.hold(segment.storage);
    for (const uint32_t slot : segment.bound_slots)
      executor.stream.hold(commands.slot(slot).storage);
    executor.stream.count_step(nodes.size());
    return issued;
  });
  return status.ok() && reaches_anywhere ? use_all_that_escaped(queue) : status;
}

}  // namespace sarek::detail
