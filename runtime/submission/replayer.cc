#include "runtime/submission/replayer.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "runtime/api/external.h"
#include "runtime/api/run_state.h"
#include "runtime/debug/transcriber.h"

namespace sarek {
namespace detail {
namespace {

constexpr size_t kMaxPlans = 8;

// An empty step, which other queues' uses of that memory are ordered with.
void use_all_that_escaped(QueueState& queue) {
  std::vector<QueueState::Use> uses;
  for (jit::View& view : queue.device().natives.escaped()) uses.push_back({std::move(view), true});
  check(queue.take_turn(uses, [&](QueueState::Turn& turn) {
    for (const QueueState::Use& use : uses) turn.executor().hold(use.view.storage);
    return absl::OkStatus();
  }));
}

void transcribe(QueueState& queue, const BoundCommands& sequence, const Segment& segment,
                absl::FunctionRef<void()> submit) {
  const CommandList& command_list = sequence.command_list;
  Transcriber& transcriber = *queue.device().transcriber;
  std::vector<const jit::Launch*> launches;
  for (size_t block = segment.first(); block < segment.end(); ++block) {
    if (sequence[block].kernel != nullptr) launches.push_back(&sequence[block].launch);
  }
  transcriber.note_wait();
  transcriber.note_launches(queue, launches, submit);
  for (uint32_t slot = 0;
       segment.end() == command_list.steps.size() && slot < command_list.slots.size(); ++slot) {
    if (command_list.slots[slot].temporary) transcriber.note_discard(sequence.slot(slot));
  }
  transcriber.note_wait();
}

void replay(Replayer::Goal goal, QueueState& queue, const Run& handle,
            std::span<const Binding> bindings) {
  // A callback may drop the caller's handles.
  const std::shared_ptr<QueueState> kept = queue.shared_from_this();
  const std::shared_ptr<RunState> run = Access::state(handle);
  const uint64_t thread = run->holder.load(std::memory_order_relaxed);
  if (thread != RunState::this_thread()) RunState::refuse_holder(thread, "submit");
  const CommandList& command_list = run->submission.command_list;
  if (command_list.device.get() != &queue.device())
    fail(ErrorCode::kInvalidArgument, "cannot submit: the submission belongs to another device");

  run->holder = thread | RunState::kSubmitting;
  const absl::Cleanup ending = [&] {
    const bool is_released = (run->holder & RunState::kToBeReleased) != 0;
    run->holder.store(is_released ? RunState::kFree : thread, std::memory_order_release);
  };
  for (const CommandList::Entry& entry : command_list.entries)
    std::memcpy(run->bytes() + entry.at, &entry.value, sizeof(entry.value));
  if (!run->replayer) run->replayer = std::make_unique<Replayer>(command_list);
  run->replayer->replay(goal, queue, run->bytes(), bindings);
}

}  // namespace

Replayer::Plan& Replayer::find_plan(jit::Log log, Segment::Patience patience) {
  const DeviceState& device = *sequence_.command_list.device;
  // A new callback is to hear of every decision.
  const uint64_t generation = device.policy.generation() + device.explainer.generation();
  if (std::exchange(generation_, generation) != generation) plans_.clear();

  const auto first_that = [&](size_t among, const auto& suits) {
    const auto end = plans_.begin() + std::min(among, plans_.size());
    const auto found = std::find_if(plans_.begin(), end, [&](const std::unique_ptr<Plan>& plan) {
      return plan->aliasing == sequence_.aliasing() && std::ranges::all_of(plan->segments, suits);
    });
    if (found != end) std::rotate(plans_.begin(), found, found + 1);
    return found != end;
  };
  if (first_that(kMaxPlans, [&](const Segment& segment) { return segment.holds(patience); }) ||
      first_that(1, [&](Segment& segment) { return segment.mend(log, patience); }))
    return *plans_.front();

  auto plan = std::make_unique<Plan>();
  plan->aliasing = sequence_.aliasing();
  const std::vector<CommandList::Step>& steps = sequence_.command_list.steps;
  for (size_t first = 0, end = 0; end <= steps.size(); ++end) {
    if (end < steps.size() && steps[end].layout->kind != BlockKind::kExternal) continue;
    plan->segments.emplace_back(sequence_, std::exchange(first, end + 1), end, log, patience);
  }
  if (plans_.size() == kMaxPlans) plans_.pop_back();
  return **plans_.insert(plans_.begin(), std::move(plan));
}

// Each round that fails rules out one fusion.
Replayer::Plan& Replayer::compiled_plan(QueueState& queue, Segment::Patience patience) {
  std::vector<policy::Decision> decisions;
  const jit::Log log = queue.device().explainer.has_audience() ? &decisions : nullptr;
  while (true) {
    Plan& plan = find_plan(log, patience);
    const bool is_compiled = std::ranges::all_of(
        plan.segments, [&](Segment& segment) { return segment.compile(patience); });
    for (Segment& segment : plan.segments) {
      if (const int failures = segment.take_failures(); failures != 0)
        queue.count_fallbacks(failures);
    }
    if (is_compiled) {
      if (!decisions.empty()) queue.publish(std::move(decisions));
      return plan;
    }
    decisions.clear();
    plans_.erase(plans_.begin());
  }
}

void Replayer::run_external(QueueState& queue, size_t block) {
  const CommandList::Step& step = sequence_.command_list.steps[block];
  const absl::Cleanup ending = [&] { external_uses_.clear(); };
  for (size_t id = 0; id < step.uses.size(); ++id) {
    external_uses_.push_back(
        {{sequence_.slot(step.uses[id].slot).storage, sequence_[block].launch.views[id].bytes},
         step.uses[id].writes});
  }
  detail::run_external(queue, {step.declared, external_uses_}, step.callback);
}

void Replayer::replay(Goal goal, QueueState& queue, const std::byte* bytes,
                      std::span<const Binding> bindings) {
  const absl::Cleanup ending = [&] { sequence_.let_go(); };
  const CommandList& command_list = sequence_.command_list;
  sequence_.update(bytes, bindings);
  for (const size_t block : command_list.escaping_steps) {
    const CommandList::Step& step = command_list.steps[block];
    for (size_t id = 0; id < step.uses.size(); ++id) {
      if (step.layout->kernel->uses[id].escapes && step.uses[id].slot != CommandList::kNoSlot)
        command_list.device->natives.note_escape(sequence_.slot(step.uses[id].slot));
    }
  }
  // Their stores are no longer dead.
  if (!command_list.escaping_steps.empty()) sequence_.update(bytes, bindings);
  const auto patience =
      goal == Goal::kPrepare ? Segment::Patience::kWaits : Segment::Patience::kAsConfigured;
  for (Segment& segment : compiled_plan(queue, patience).segments) {
    if (goal == Goal::kPrepare) {
      segment.compile_members();
      check(segment.prepare(queue));
      continue;
    }
    if (command_list.may_reach_anywhere) use_all_that_escaped(queue);
    const auto submit = [&] { check(segment.submit(queue)); };
    queue.write_logs(command_list.logs, [&] {
      command_list.device->transcriber ? transcribe(queue, sequence_, segment, submit) : submit();
    });
    if (command_list.may_reach_anywhere) use_all_that_escaped(queue);
    if (segment.end() < sequence_.command_list.steps.size()) run_external(queue, segment.end());
  }
}

}  // namespace detail

void Queue::submit(const Run& run, std::span<const Binding> bindings) {
  detail::replay(detail::Replayer::Goal::kSubmit, uncaptured("submit"), run, bindings);
}

void Queue::prepare(const Run& run, std::span<const Binding> bindings) {
  detail::replay(detail::Replayer::Goal::kPrepare, uncaptured("prepare"), run, bindings);
}

void Queue::submit(const Run& run, std::initializer_list<Binding> bindings) {
  submit(run, std::span(bindings));
}

void Queue::prepare(const Run& run, std::initializer_list<Binding> bindings) {
  prepare(run, std::span(bindings));
}

}  // namespace sarek
