#include "runtime/execute/queue_state.h"

#include <algorithm>
#include <cstdio>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "runtime/debug/transcriber.h"
#include "runtime/debug/verifier.h"

namespace sarek::detail {
namespace {

constexpr uint64_t kEverything = Timeline::kNoStep - 1;

}  // namespace

// Publishes the decisions that were made under it once it is released, so that a callback may use
// the queue.
class QueueState::Lock {
 public:
  explicit Lock(QueueState& queue) : guard(queue.mutex_), queue_(queue) {}
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

  ~Lock() {
    const std::vector<policy::Decision> decisions = std::exchange(queue_.unpublished_, {});
    guard.unlock();
    for (const policy::Decision& decision : decisions) {
      try {
        queue_.device_->explainer.publish(decision);
      } catch (const std::exception& error) {
        report(error.what());
      } catch (...) {
        report("an unknown exception");
      }
    }
  }

  std::unique_lock<std::mutex> guard;

 private:
  void report(const char* what) {
    queue_.timeline_->add_error(
        absl::InternalError(absl::StrCat("the decision callback threw: ", what)),
        Timeline::kNoStep);
  }

  QueueState& queue_;
  const jit::HeldLock held_;
};

QueueState::QueueState(std::shared_ptr<DeviceState> device,
                       std::unique_ptr<backends::Stream> stream, const QueueOptions& options)
    : device_(std::move(device)),
      capacity_(device_->policy.environment().disables(policy::Item::kWindow) ? 0 : options.window),
      max_delay_(std::min<std::chrono::microseconds>(options.max_delay, std::chrono::hours(24))),
      executor_(*device_->engine, std::move(stream)) {}

std::shared_ptr<QueueState> QueueState::make(std::shared_ptr<DeviceState> device,
                                             std::unique_ptr<backends::Stream> stream,
                                             const QueueOptions& options) {
  std::shared_ptr<QueueState> queue(new QueueState(std::move(device), std::move(stream), options));
  queue->timeline_->queue = queue;
  queue->executor_.on_shortage = [own = queue.get()] { drain_queues(own->device(), own); };
  jit::finish_at_exit(queue);
  DeviceState& owner = queue->device();
  const std::scoped_lock lock(owner.queues_mutex);
  std::erase_if(owner.queues, [](const auto& known) { return known.expired(); });
  owner.queues.push_back(queue);
  return queue;
}

void QueueState::drain_queues(DeviceState& device, const QueueState* asking) {
  for (const std::shared_ptr<QueueState>& other : device.live_queues()) {
    if (other.get() == asking) continue;
    if (const std::unique_lock lock(other->mutex_, std::try_to_lock); lock && !other->closed_) {
      other->executor_.drain();
      other->update_ledger();
    }
  }
}

uint64_t QueueState::follow_earlier_uses(const jit::View& view, bool writes) {
  const auto [own, others] = Allocation::of(view).dependencies(*timeline_, view.bytes, writes);
  for (const Timeline::Point& other : others) follow(other);
  return own;
}

void QueueState::follow(const Timeline::Point& other) {
  const std::shared_ptr<QueueState> queue = other.timeline->queue.lock();
  const Fence fence = queue ? queue->token_through(other.position) : nullptr;
  const Lock lock(*this);
  if (fence) executor_.follow(*fence);
  timeline_->build_on(other, window_.last_position() + 1);
}

// A fault becomes known only when its queue looks at its batches.
void QueueState::inherit_errors() {
  for (const Timeline::Point& foundation : timeline_->foundations()) {
    if (const std::shared_ptr<QueueState> queue = foundation.timeline->queue.lock()) {
      queue->await(nullptr);
      queue->read_logs(
          std::min<uint64_t>(foundation.position, foundation.timeline->complete_position));
    }
  }
  timeline_->inherit_errors();
}

void QueueState::record_use(const jit::View& view, bool writes, bool waits) {
  Allocation::of(view).record_use(timeline_, window_.last_position() + 1, view.bytes, writes,
                                  waits);
}

void QueueState::enqueue(jit::Launch&& launch) {
  if (!device_->transcriber) [[likely]]
    return admit(std::move(launch));
  const jit::Launch copy = launch;
  device_->transcriber->note_launches(*this, std::array{&copy}, [&] { admit(std::move(launch)); });
}

void QueueState::admit(jit::Launch&& launch) {
  for (size_t id = 0; launch.kernel->lets_addresses_escape && id < launch.views.size(); ++id) {
    if (launch.views[id].storage && launch.kernel->uses[id].escapes)
      device_->natives.note_escape(launch.views[id]);
  }
  if (launch.kernel->may_reach_anywhere())
    launch.reached = std::make_shared<const std::vector<jit::View>>(device_->natives.escaped());
  const auto for_each_use = [&](const auto& function) {
    for (size_t i = 0; launch.reached && i < launch.reached->size(); ++i)
      function((*launch.reached)[i], true);
    for (size_t id = 0; id < launch.views.size(); ++id) {
      const jit::Kernel::ParameterUse use = launch.kernel->uses[id];
      if (launch.views[id].storage && (use.reads || use.writes))
        function(launch.views[id], use.writes);
    }
  };
  for_each_use([&](const jit::View& view, bool writes) {
    if (!Allocation::of(view).is_used_only_by(*timeline_)) follow_earlier_uses(view, writes);
  });
  const Lock lock(*this);
  for_each_use([&](const jit::View& view, bool writes) { record_use(view, writes, true); });
  ++statistics_.submitted;
  add(std::move(launch));
}

// A log holds one queue's records at a time, so that a failure is that queue's.
void QueueState::write_logs(std::span<const std::shared_ptr<MessageLog>> logs,
                            absl::FunctionRef<void()> launches) {
  if (logs.empty()) return launches();
  const std::scoped_lock lock(device_->logs_mutex);
  const jit::HeldLock held;
  for (const std::shared_ptr<MessageLog>& log : logs) {
    if (const auto other = log->writer.lock(); other && other.get() != this)
      other->read_logs(kEverything);
  }
  const absl::Cleanup note = [&, first = last_position() + 1] {
    for (const std::shared_ptr<MessageLog>& log : logs) {
      if (std::exchange(log->writer, weak_from_this()).lock().get() != this)
        logs_.emplace_back(log, first);
    }
    timeline_->first_unread = logs_.front().second;
  };
  launches();
}

void QueueState::read_logs(uint64_t position) {
  if (timeline_->first_unread > position) return;
  const std::scoped_lock lock(device_->logs_mutex);
  const jit::HeldLock held;
  while (!logs_.empty() && logs_.front().second <= position) {
    const auto [log, first] = logs_.front();
    logs_.erase(logs_.begin());
    log->writer.reset();
    const absl::StatusOr<std::string> text = log->take(*this);
    if (text.ok()) Allocation::of(Access::view(log->buffer)).forget_uses();
    if (!text.ok()) {
      timeline_->add_error(text.status(), Timeline::kNoStep);
    } else if (!log->holds_failures) {
      std::fwrite(text->data(), 1, text->size(), stdout);
      std::fflush(stdout);
    } else if (!text->empty()) {
      timeline_->add_error(absl::AbortedError(text->substr(0, text->find('\n'))), first);
    }
  }
  timeline_->first_unread = logs_.empty() ? Timeline::kNoStep : logs_.front().second;
}

void QueueState::discard(jit::View view) {
  if (device_->transcriber) device_->transcriber->note_discard(view);
  follow_earlier_uses(view, true);
  const Lock lock(*this);
  record_use(view, true, true);
  add(Window::Discard{std::move(view)});
}

absl::StatusOr<QueueState::Fence> QueueState::transfer(const Use& use, const HostSide& host) {
  const uint64_t position = follow_earlier_uses(use.view, use.writes);
  const Lock lock(*this);
  issue_through(position);
  absl::Status status =
      use.writes ? executor_.write(use.view, host) : executor_.read(use.view, host);
  if (!status.ok()) {
    executor_.drain();  // A part of it may be under way, and the caller will take its range back.
    return status;
  }
  add_finished_step({&use, 1});
  return executor_.end_batch();
}

absl::Status QueueState::external(std::span<const Use> uses,
                                  absl::FunctionRef<void(void*)> callback) {
  uint64_t position = 0;
  for (const Use& use : uses)
    position = std::max(position, follow_earlier_uses(use.view, use.writes));
  const auto hold_all = [&] {
    absl::Status status;
    for (const Use& use : uses) status.Update(executor_.use(use.view).status());
    return status;
  };
  absl::StatusOr<void*> stream;
  {
    const Lock lock(*this);
    issue_through(position);
    stream = executor_.stream().share();
    absl::Status status = stream.ok() ? executor_.stream().check_open() : stream.status();
    if (status.ok()) status = hold_all();
    if (!status.ok()) return status;
  }
  absl::Status status = device_->engine->device->call_out([&] { callback(*stream); });
  const Lock lock(*this);
  status.Update(hold_all());  // The callback may have ended the batch that held them.
  add_finished_step(uses);
  executor_.flush();
  if (closed_)
    executor_.drain();  // The callback has destroyed the queue, so nobody else will wait.
  return status;
}

absl::Status QueueState::take_turn(std::span<const Use> uses,
                                   absl::FunctionRef<absl::Status(Turn&)> work) {
  for (const Use& use : uses) follow_earlier_uses(use.view, use.writes);
  const Lock lock(*this);
  if (closed_) return absl::FailedPreconditionError("the queue was destroyed during the submit");
  while (!window_.empty()) issue_group();
  Turn turn(*this);
  absl::Status status = work(turn);
  if (status.ok()) add_finished_step(uses);
  executor_.flush();
  return status;
}

void QueueState::publish(std::vector<policy::Decision> decisions) {
  const Lock lock(*this);
  unpublished_ = std::move(decisions);
}

void QueueState::count_fallbacks(int count) {
  const Lock lock(*this);
  statistics_.fallbacks += count;
}

std::shared_ptr<Recorder> QueueState::locked_recorder() {
  const Lock lock(*this);
  return recorder_;
}

bool QueueState::begin_capture(std::shared_ptr<Recorder> recorder) {
  const Lock lock(*this);
  if (is_captured_.exchange(true)) return false;
  recorder_ = std::move(recorder);
  return true;
}

void QueueState::end_capture() {
  const Lock lock(*this);
  is_captured_ = false;
  recorder_ = nullptr;
}

absl::Status QueueState::hand_out(const jit::View& view) {
  const uint64_t position = follow_earlier_uses(view, true);
  Fence fence;
  {
    const Lock lock(*this);
    issue_through(position);
    if (const auto memory = executor_.use(view); !memory.ok()) return memory.status();
    fence = executor_.end_batch();
  }
  return wait(fence);
}

QueueState::Fence QueueState::token_through(uint64_t position) {
  const Lock lock(*this);
  issue_through(position);
  return executor_.token_through(position);
}

void QueueState::flush() {
  if (device_->transcriber) device_->transcriber->note_wait();
  const Lock lock(*this);
  issue_through(kEverything);
  executor_.retire();
  update_ledger();
}

QueueState::Fence QueueState::end_batch(bool timed) {
  const Lock lock(*this);
  issue_through(kEverything);
  return executor_.end_batch(timed);
}

absl::StatusOr<void*> QueueState::share_stream() {
  const Lock lock(*this);
  issue_through(kEverything);
  return executor_.stream().share();
}

void QueueState::await(const Fence& fence) {
  if (fence) fence->wait().IgnoreError();  // Retiring it reports the fault, once.
  const Lock lock(*this);
  executor_.retire(fence.get());
  update_ledger();
}

absl::Status QueueState::wait(const Fence& fence) {
  if (device_->transcriber) device_->transcriber->note_wait();
  await(fence);
  read_logs(timeline_->complete_position);
  inherit_errors();
  return timeline_->take_error();
}

uint64_t QueueState::last_position() {
  const Lock lock(*this);
  return window_.last_position();
}

QueueStatistics QueueState::statistics() {
  const Lock lock(*this);
  return statistics_;
}

void QueueState::count_batch(int change) {
  const Lock lock(*this);
  batches_ += change;
  waiting_since_ = Clock::now();
  arm_timer();
}

void QueueState::close() {
  read_logs(kEverything);
  {
    const Lock lock(*this);
    closed_ = true;
    timer_wake_.notify_one();
  }
  if (timer_.joinable()) timer_.join();
  await(end_batch(false));
  inherit_errors();
  timeline_->close();
}

void QueueState::finish_before_exit() {
  if (const Lock lock(*this); closed_) return;
  read_logs(kEverything);
  await(end_batch(false));
}

template <typename Step>
void QueueState::add(Step&& step) {
  if (window_.empty() && capacity_ != 0) waiting_since_ = Clock::now();
  window_.push(std::forward<Step>(step));
  executor_.advance_to(window_.removed_position());
  while (window_.size() > capacity_) {
    issue_group();
    waiting_since_ = Clock::now();  // The device has work.
  }
  // Whatever issues the rest of the window will flush.
  if (window_.empty()) executor_.flush();
  arm_timer();
}

// The step is on the stream already. This gives it a position, for others to wait for.
void QueueState::add_finished_step(std::span<const Use> uses) {
  for (const auto& [view, writes] : uses) record_use(view, writes, false);
  window_.keep_place();
  executor_.advance_to(window_.removed_position());
  executor_.count_step();
  update_ledger();
}

void QueueState::issue_through(uint64_t position) {
  const auto is_due = [&] { return !window_.empty() && window_.removed_position() < position; };
  if (is_due()) {
    executor_.stream().in_one_burst([&] {
      while (is_due()) issue_group();
    });
  }
  executor_.flush();
}

void QueueState::issue_group() {
  const jit::Log log = this->log();
  const Window::Launches launches = window_.first_launches(jit::Group::kLookahead);
  jit::Group group = log != nullptr ? device_->fuser.next_group(launches, true)
                                    : device_->fuser.recall_group(launches, memo_);
  const auto is_dead = [&](size_t member, ir::VarId parameter) {
    return window_.is_dead(*group.members[member], parameter, member, group.places);
  };
  const size_t logged = unpublished_.size();
  const jit::Fuser::Offer offer =
      group.can_fuse() ? device_->fuser.fuse(group, is_dead, fused_, log) : jit::Fuser::Offer();
  const jit::Launch* fused = offer.launch;
  if (offer.fusion && !executor_.is_synchronous()) {
    offer.fusion->bind(group.members, fused_);
    fused = &fused_;
  }
  statistics_.fallbacks += offer.has_just_failed ? 1 : 0;
  if (!offer.fusion) {
    issue_members(group);
  } else if (!issue_as_tried(group, *offer.fusion, *fused) && log != nullptr) {
    log->erase(log->begin() + logged, log->end() - 1);  // Only the failure is true.
  }
  for (size_t id = 0; !executor_.is_synchronous() && id < fused_.views.size(); ++id)
    fused_.views[id] = {};
  if (device_->on_group) device_->on_group(group, offer.fusion != nullptr);
  if (group.refusal) unpublished_.push_back(*std::move(group.refusal));
  window_.remove_launches(group.places);
  executor_.advance_to(window_.removed_position());
  executor_.count_step();
  update_ledger();
}

bool QueueState::issue_as_tried(const jit::Group& group, const jit::Fusion& fusion,
                                const jit::Launch& fused) {
  if (fusion.awaits_verification() && !passes_verification(group, fusion, fused)) [[unlikely]] {
    issue_members(group);
    return false;
  }
  const jit::Trial::Turn turn = fusion.trial ? fusion.trial->next(fused.geometry.thread_count())
                                             : jit::Trial::Turn{true, false};
  absl::Status status;
  const auto issue = [&] {
    if (turn.is_fused) status = executor_.issue(fused);
    if (turn.is_fused && status.ok()) {
      ++statistics_.issued;
      ++statistics_.fused;
      return true;
    }
    issue_members(group);
    return false;
  };
  if (turn.is_timed) {
    stopwatch_.time(fusion.trial, issue);
  } else {
    issue();
  }
  if (status.ok()) return true;
  device_->fuser.record_failure(group, status, log());
  ++statistics_.fallbacks;
  return false;
}

bool QueueState::passes_verification(const jit::Group& group, const jit::Fusion& fusion,
                                     const jit::Launch& fused) {
  const absl::Status status = verify_fusion(executor_, group.members, fusion, fused);
  if (status.ok()) return true;
  device_->fuser.record_failure(group, status, log());
  ++statistics_.fallbacks;
  return false;
}

void QueueState::issue_members(const jit::Group& group) {
  for (const jit::Launch* launch : group.members) issue_alone(*launch);
}

void QueueState::issue_alone(const jit::Launch& launch) {
  if (const absl::Status status = executor_.issue(launch); !status.ok())
    return report_refusal(launch, status);
  ++statistics_.issued;
}

void QueueState::report_refusal(const jit::Launch& launch, const absl::Status& cause) {
  report(absl::StrCat("'", launch.kernel->ir.name, "' did not run"), cause);
}

void QueueState::report(absl::string_view what, const absl::Status& cause) {
  timeline_->add_error({cause.code(), absl::StrCat(what, ": ", cause.message())},
                       window_.removed_position() + 1);
}

void QueueState::update_ledger() {
  stopwatch_.collect();
  if (executor_.complete_position() == timeline_->complete_position && !executor_.has_faults())
    return;
  for (const auto& [status, position] : executor_.take_faults())
    timeline_->add_error(status, position);
  timeline_->complete_position = executor_.complete_position();
}

void QueueState::arm_timer() {
  if (window_.empty() || batches_ > 0 || closed_) return;
  if (std::exchange(timer_sleeps_, false)) timer_wake_.notify_one();
  if (timer_.joinable()) return;
  try {
    timer_ = std::thread([this] { run_timer(); });
  } catch (const std::system_error&) {
    issue_through(kEverything);  // Nothing else would, in time.
  }
}

// What is left in the window goes with the next wait.
void QueueState::run_timer() {
  try {
    issue_when_due();
  } catch (const std::exception& error) {
    timeline_->add_error(
        absl::InternalError(absl::StrCat("the queue's thread has stopped: ", error.what())),
        Timeline::kNoStep);
  }
}

void QueueState::issue_when_due() {
  while (true) {
    Lock lock(*this);
    if (closed_) return;
    timer_sleeps_ = window_.empty() || batches_ > 0;
    if (timer_sleeps_) {
      timer_wake_.wait(lock.guard);
    } else if (const Clock::time_point deadline = waiting_since_ + max_delay_;
               Clock::now() < deadline) {
      timer_wake_.wait_until(lock.guard, deadline);
    } else {
      issue_through(kEverything);
    }
  }
}

}  // namespace sarek::detail
