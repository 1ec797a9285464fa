#include "runtime/queue_state.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "backends/host/host_device.h"

namespace sarek::detail {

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
    const std::scoped_lock lock(queue_.mutex_);
    queue_.defer(absl::InternalError(absl::StrCat("the decision callback threw: ", what)));
  }

  QueueState& queue_;
};

QueueState::QueueState(std::shared_ptr<DeviceState> device, const QueueOptions& options)
    : device_(std::move(device)),
      capacity_(device_->policy.environment().disables(policy::Item::kWindow) ? 0 : options.window),
      max_delay_(std::min<std::chrono::microseconds>(options.max_delay, std::chrono::hours(24))),
      issuer_(value_or_throw(device_->engine->device->create_stream())) {}

uint64_t QueueState::follow_earlier_uses(const jit::View& view, bool writes) {
  uint64_t own = 0;
  for (const auto& [queue, position] : Allocation::of(view).dependencies(writes)) {
    if (queue.get() == this) {
      own = position;
    } else {
      queue->settle(position);
    }
  }
  return own;
}

void QueueState::settle(uint64_t position) {
  if (complete_position_ >= position) return;
  const Lock lock(*this);
  issue_through(position);
  wait_for_device();
}

void QueueState::enqueue(jit::Launch launch) {
  const auto for_each_use = [&](const auto& function) {
    for (size_t id = 0; id < launch.views.size(); ++id) {
      const jit::Kernel::Use use = launch.kernel->uses[id];
      if (launch.views[id].storage && (use.reads || use.writes))
        function(launch.views[id], use.writes);
    }
  };
  for_each_use([&](const jit::View& view, bool writes) { follow_earlier_uses(view, writes); });
  const std::shared_ptr<QueueState> self = shared_from_this();
  const Lock lock(*this);
  for_each_use([&](const jit::View& view, bool writes) {
    Allocation::of(view).record_use(self, window_.last_position() + 1, writes);
  });
  ++statistics_.submitted;
  add(std::move(launch));
}

void QueueState::discard(jit::View view) {
  follow_earlier_uses(view, true);
  const Lock lock(*this);
  Allocation::of(view).record_use(shared_from_this(), window_.last_position() + 1, true);
  add(Window::Discard{std::move(view)});
}

absl::Status QueueState::upload(const jit::View& to, std::span<const std::byte> bytes) {
  const uint64_t position = follow_earlier_uses(to, true);
  const Lock lock(*this);
  issue_through(position);
  absl::Status status = issuer_.write(to, bytes);
  // An upload has no position for other queues to wait for.
  wait_for_device();
  return status;
}

absl::Status QueueState::read(const jit::View& from, std::span<std::byte> bytes) {
  const uint64_t position = follow_earlier_uses(from, false);
  const Lock lock(*this);
  issue_through(position);
  wait_for_device();
  return first_error_.ok() ? issuer_.read(from, bytes) : take_error();
}

bool QueueState::issue(uint64_t position) {
  const Lock lock(*this);
  issue_through(position);
  return complete_position_ >= position || issuer_.is_idle();
}

absl::Status QueueState::finish(uint64_t position) {
  settle(position);
  const Lock lock(*this);
  return take_error();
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
  {
    const Lock lock(*this);
    closed_ = true;
    timer_wake_.notify_one();
  }
  if (timer_.joinable()) timer_.join();
  settle(kEverything);
}

void QueueState::add(Window::Step step) {
  if (window_.empty() && capacity_ != 0) waiting_since_ = Clock::now();
  window_.push(std::move(step));
  while (window_.size() > capacity_) {
    issue_group();
    waiting_since_ = Clock::now();  // The device has work.
  }
  arm_timer();
}

void QueueState::issue_through(uint64_t position) {
  while (!window_.empty() && window_.removed_position() < position) issue_group();
}

void QueueState::issue_group() {
  const jit::Log log = device_->explainer.has_audience() ? &unpublished_ : nullptr;
  // One more than fits, so that there is a reason for the end of a chain.
  const Window::Launches launches = window_.first_launches(jit::Fuser::kMaxMembers + 1);
  jit::Group group = device_->fuser.next_group(launches, log != nullptr);
  if (group.members.size() == 1 || !issue_fused(group, log)) {
    for (const jit::Launch* launch : group.members) {
      const absl::Status status = issuer_.issue(*launch);
      if (status.ok()) {
        ++statistics_.issued;
      } else {
        defer({status.code(),
               absl::StrCat("'", launch->kernel->ir.name, "' did not run: ", status.message())});
      }
    }
  }
  if (group.refusal) unpublished_.push_back(*std::move(group.refusal));
  window_.remove_launches(group.members.size());
}

// Returns false if nothing has run.
bool QueueState::issue_fused(const jit::Group& group, jit::Log log) {
  const auto is_dead = [&](size_t member, ir::VarId parameter) {
    return window_.is_dead(group.members[member]->views[parameter], member, group.members.size());
  };
  const size_t logged = unpublished_.size();
  const backends::DefaultFloatMode mode;  // For folding constants.
  const std::optional<jit::Launch> fused = device_->fuser.fuse(group, is_dead, log);
  if (!fused) return false;
  if (const absl::Status status = issuer_.issue(*fused); !status.ok()) {
    unpublished_.resize(logged);
    device_->fuser.record_failure(group, status, log);
    ++statistics_.fallbacks;
    return false;
  }
  ++statistics_.issued;
  ++statistics_.fused;
  return true;
}

void QueueState::wait_for_device() {
  defer(issuer_.wait());
  complete_position_ = window_.removed_position();
}

void QueueState::defer(const absl::Status& error) {
  if (!error.ok() && !first_error_.ok()) ++later_errors_;
  first_error_.Update(error);
}

absl::Status QueueState::take_error() {
  absl::Status error = std::exchange(first_error_, absl::OkStatus());
  if (later_errors_ == 0) return error;
  return {error.code(), absl::StrCat(error.message(), " (and ", std::exchange(later_errors_, 0),
                                     " more after it)")};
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

void QueueState::run_timer() {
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
