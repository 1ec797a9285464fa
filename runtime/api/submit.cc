// Submitting and preparing a run.
#include <cstring>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "runtime/api/checks.h"
#include "runtime/api/external.h"
#include "runtime/api/run_state.h"
#include "runtime/debug/transcriber.h"
#include "runtime/submission/replayer.h"

namespace sarek {
namespace detail {
namespace {

void transcribe(QueueState& queue, const BoundCommands& commands, const Replayer::Segment& segment,
                absl::FunctionRef<void()> submit) {
  const CommandList& list = commands.list;
  Transcriber& transcriber = *queue.device().transcriber;
  std::vector<const jit::Launch*> launches;
  for (size_t block = segment.first; block < segment.end; ++block) {
    if (commands.command_of(block).kind == Command::Kind::kLaunch)
      launches.push_back(&commands.command_of(block).launch);
  }
  transcriber.note_wait();
  transcriber.note_launches(queue, launches, submit);
  for (uint32_t slot = 0; segment.end == list.steps.size() && slot < list.slots.size(); ++slot) {
    if (list.slots[slot].temporary) transcriber.note_discard(commands.slot(slot));
  }
  transcriber.note_wait();
}

void run_external_block(QueueState& queue, const BoundCommands& commands, size_t block) {
  const CommandList::Step& step = commands.list.steps[block];
  absl::InlinedVector<ViewUse, 8> uses;
  for (size_t id = 0; id < step.uses.size(); ++id) {
    uses.push_back({{commands.slot(step.uses[id].slot).storage,
                     commands.command_of(block).launch.views[id].bytes},
                    step.uses[id].writes});
  }
  run_external(queue, {step.declared, uses}, step.callback);
}

void replay(QueueState& queue, const Run& handle, std::span<const Binding> bindings,
            bool only_prepares) {
  // A callback may drop the caller's handles.
  const std::shared_ptr<QueueState> kept = queue.shared_from_this();
  const std::shared_ptr<RunState> run = Access::state(handle);
  const uint64_t thread = run->holder.load(std::memory_order_relaxed);
  if (thread != RunState::this_thread()) RunState::refuse_holder(thread, "submit");
  const CommandList& list = run->submission.command_list;
  if (list.device.get() != &queue.device())
    fail(ErrorCode::kInvalidArgument, "cannot submit: the submission belongs to another device");

  if (!run->replayer) run->replayer = std::make_unique<Replayer>(list);
  Replayer& replayer = *run->replayer;
  run->holder = thread | RunState::kSubmitting;
  const absl::Cleanup ending = [&] {
    replayer.let_go();
    const bool is_released = (run->holder & RunState::kToBeReleased) != 0;
    run->holder.store(is_released ? RunState::kFree : thread, std::memory_order_release);
  };
  for (const CommandList::EntryRef& entry : list.entries)
    std::memcpy(run->bytes() + entry.at, &entry.value, sizeof(entry.value));
  check(replayer.plan(queue, run->bytes(), bindings, only_prepares));
  for (Replayer::Segment& segment : replayer.segments) {
    if (only_prepares) {
      check(replayer.prepare(queue, segment));
      continue;
    }
    const auto submit = [&] { check(replayer.submit(queue, segment)); };
    list.device->transcriber ? transcribe(queue, replayer.commands, segment, submit) : submit();
    if (segment.end < list.steps.size()) run_external_block(queue, replayer.commands, segment.end);
  }
}

}  // namespace
}  // namespace detail

void Queue::submit(const Run& run, std::span<const Binding> bindings) {
  detail::replay(uncaptured("submit"), run, bindings, false);
}

void Queue::prepare(const Run& run, std::span<const Binding> bindings) {
  detail::replay(uncaptured("prepare"), run, bindings, true);
}

void Queue::submit(const Run& run, std::initializer_list<Binding> bindings) {
  submit(run, std::span(bindings));
}

void Queue::prepare(const Run& run, std::initializer_list<Binding> bindings) {
  prepare(run, std::span(bindings));
}

}  // namespace sarek
