#include "runtime/queue_state.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "backends/host/host_device.h"

namespace sarek::detail {
namespace {

constexpr uint64_t kEverything = ~uint64_t{0};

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
    const std::scoped_lock lock(queue_.mutex_);
    queue_.errors_.add(absl::InternalError(absl::StrCat("the decision callback threw: ", what)),
                       DeferredErrors::kNoStep);
  }

  QueueState& queue_;
};

QueueState::QueueState(std::shared_ptr<DeviceState> device,
                       std::unique_ptr<backends::Stream> stream, const QueueOptions& options)
    : device_(std::move(device)),
      capacity_(device_->policy.environment().disables(policy::Item::kWindow) ? 0 : options.window),
      max_delay_(std::min<std::chrono::microseconds>(options.max_delay, std::chrono::hours(24))),
      issuer_(*device_->engine, std::move(stream)) {}

uint64_t QueueState::follow_earlier_uses(const jit::View& view, bool writes) {
  uint64_t own = 0;
  for (const auto& use : Allocation::of(view).dependencies(view.bytes, writes)) {
    if (use.queue.get() == this) {
      own = std::max(own, use.position);
    } else if (use.queue->complete_position_ < use.position || use.queue->has_errors_) {
      follow(use);
    }
  }
  return own;
}

void QueueState::follow(const Allocation::Dependency& other) {
  const Token token = other.queue->token_through(other.position);
  const Lock lock(*this);
  // Where the device cannot be made to wait, the host does.
  if (token && !issuer_.stream().follow(*token).ok()) token->wait().IgnoreError();
  const auto known = std::ranges::find(followed_, other.queue, &Allocation::Dependency::queue);
  if (known == followed_.end()) {
    followed_.push_back(other);
  } else {
    known->position = std::max(known->position, other.position);
  }
}

void QueueState::inherit_errors() {
  std::vector<Allocation::Dependency> followed;
  {
    const Lock lock(*this);
    followed.swap(followed_);
  }
  for (const auto& [queue, position] : followed) {
    absl::Status error;
    bool is_over = false;
    {
      const Lock lock(*queue);
      queue->retire(nullptr);
      error = queue->errors_.through(position);
      is_over = queue->complete_position_ >= position;
    }
    const Lock lock(*this);
    if (!error.ok()) {
      errors_.add(
          {error.code(), absl::StrCat("this depends on another queue, where ", error.message())},
          window_.last_position());
    } else if (!is_over) {
      followed_.push_back({queue, position});
    }
  }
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
    Allocation::of(view).record_use(self, window_.last_position() + 1, view.bytes, writes);
  });
  ++statistics_.submitted;
  add(std::move(launch));
}

void QueueState::discard(jit::View view) {
  follow_earlier_uses(view, true);
  const Lock lock(*this);
  Allocation::of(view).record_use(shared_from_this(), window_.last_position() + 1, view.bytes,
                                  true);
  add(Window::Discard{std::move(view)});
}

absl::StatusOr<QueueState::Token> QueueState::transfer(const Use& use, HostSide host) {
  const uint64_t position = follow_earlier_uses(use.view, use.writes);
  const Lock lock(*this);
  issue_through(position);
  const absl::Status status = use.writes ? issuer_.write(use.view, std::move(host))
                                         : issuer_.read(use.view, std::move(host));
  if (!status.ok()) {
    issuer_.drain();  // A part of it may be under way, and the caller will take its range back.
    return status;
  }
  add_finished_step({&use, 1});
  return issuer_.end_batch();
}

absl::Status QueueState::external(std::span<const Use> uses,
                                  absl::FunctionRef<void(void*)> callback) {
  uint64_t position = 0;
  for (const Use& use : uses)
    position = std::max(position, follow_earlier_uses(use.view, use.writes));
  const auto hold_all = [&] {
    absl::Status status;
    for (const Use& use : uses) status.Update(issuer_.use(use.view).status());
    return status;
  };
  absl::StatusOr<void*> stream;
  {
    const Lock lock(*this);
    issue_through(position);
    stream = issuer_.stream().share();
    if (absl::Status status = stream.ok() ? hold_all() : stream.status(); !status.ok())
      return status;
  }
  absl::Status status = device_->engine->device->call_out([&] { callback(*stream); });
  const Lock lock(*this);
  status.Update(hold_all());  // The callback may have ended the batch that held them.
  add_finished_step(uses);
  issuer_.flush();
  return status;
}

absl::Status QueueState::hand_out(const jit::View& view) {
  const uint64_t position = follow_earlier_uses(view, true);
  Token token;
  {
    const Lock lock(*this);
    issue_through(position);
    if (const auto memory = issuer_.use(view); !memory.ok()) return memory.status();
    token = issuer_.end_batch();
  }
  return wait(token);
}

QueueState::Token QueueState::token_through(uint64_t position) {
  const Lock lock(*this);
  issue_through(position);
  return issuer_.token_through(position);
}

void QueueState::flush() {
  const Lock lock(*this);
  issue_through(kEverything);
  retire(nullptr);
}

QueueState::Token QueueState::end_batch(bool timed) {
  const Lock lock(*this);
  issue_through(kEverything);
  return issuer_.end_batch(timed);
}

absl::StatusOr<void*> QueueState::share_stream() {
  const Lock lock(*this);
  issue_through(kEverything);
  return issuer_.stream().share();
}

absl::Status QueueState::wait(const Token& token) {
  if (token) token->wait().IgnoreError();  // Retiring it reports the fault, once.
  inherit_errors();
  const Lock lock(*this);
  retire(token.get());
  has_errors_ = false;
  return errors_.take();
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
  const Token last = end_batch(false);
  last->wait().IgnoreError();
  const Lock lock(*this);
  retire(last.get());
  followed_.clear();  // Two queues may have followed each other.
}

void QueueState::add(Window::Step step) {
  if (window_.empty() && capacity_ != 0) waiting_since_ = Clock::now();
  window_.push(std::move(step));
  issuer_.advance_to(window_.removed_position());
  while (window_.size() > capacity_) {
    issue_group();
    waiting_since_ = Clock::now();  // The device has work.
  }
  // Whatever issues the rest of the window will flush.
  if (window_.empty()) issuer_.flush();
  arm_timer();
}

// The step is on the stream already. This gives it a position, for others to wait for.
void QueueState::add_finished_step(std::span<const Use> uses) {
  for (const auto& [view, writes] : uses) {
    Allocation::of(view).record_use(shared_from_this(), window_.last_position() + 1, view.bytes,
                                    writes);
  }
  window_.push(Window::Discard{});
  issuer_.advance_to(window_.removed_position());
}

void QueueState::issue_through(uint64_t position) {
  while (!window_.empty() && window_.removed_position() < position) issue_group();
  issuer_.flush();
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
        errors_.add({status.code(), absl::StrCat("'", launch->kernel->ir.name,
                                                 "' did not run: ", status.message())},
                    window_.removed_position() + 1);
        has_errors_ = true;
      }
    }
  }
  if (group.refusal) unpublished_.push_back(*std::move(group.refusal));
  window_.remove_launches(group.members.size());
  issuer_.advance_to(window_.removed_position());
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

void QueueState::retire(const backends::Token* awaited) {
  issuer_.retire(awaited);
  for (const auto& [status, position] : issuer_.take_faults()) {
    errors_.add(status, position);
    has_errors_ = true;
  }
  complete_position_ = issuer_.complete_position();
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
