// A queue's scheduler: when steps leave the window, in which groups, and after what.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "runtime/deferred_errors.h"
#include "runtime/issuer.h"
#include "runtime/state.h"
#include "runtime/window.h"

namespace sarek::detail {

// Thread-safe. A thread never holds two queues' locks, so queues may wait for each other. It holds
// none while it waits for the device, except to keep from running too far ahead of it.
class QueueState : public std::enable_shared_from_this<QueueState> {
 public:
  using Token = Issuer::Token;

  struct Use {
    jit::View view;
    bool writes;
  };

  QueueState(std::shared_ptr<DeviceState> device, std::unique_ptr<backends::Stream> stream,
             const QueueOptions& options);

  DeviceState& device() const { return *device_; }

  void enqueue(jit::Launch launch);
  void discard(jit::View view);

  // These go straight to the stream, after just the steps that they depend on.
  absl::StatusOr<Token> transfer(const Use& use, HostSide host);
  absl::Status external(std::span<const Use> uses, absl::FunctionRef<void(void*)> callback);
  // Returns once every queue is done with the view, and it has storage.
  absl::Status hand_out(const jit::View& view);

  // Issues the steps up to `position`. The token is null if they are over.
  Token token_through(uint64_t position);
  // These issue everything.
  void flush();
  Token end_batch(bool timed);
  absl::StatusOr<void*> share_stream();

  // Waits, and returns what has gone wrong since the last time that this was reported.
  absl::Status wait(const Token& token);

  uint64_t last_position();
  uint64_t complete_position() const { return complete_position_; }
  QueueStatistics statistics();
  void count_batch(int change);

  // Finishes the work and stops the timer. Nothing is added afterwards.
  void close();

 private:
  using Clock = std::chrono::steady_clock;
  class Lock;

  // Orders the stream after other queues' conflicting uses, and returns the position of this
  // queue's own last one.
  uint64_t follow_earlier_uses(const jit::View& view, bool writes);
  void follow(const Allocation::Dependency& other);
  void inherit_errors();

  // These need the lock.
  void add(Window::Step step);
  void add_finished_step(std::span<const Use> uses);
  void arm_timer();
  void issue_through(uint64_t position);
  void issue_group();
  bool issue_fused(const jit::Group& group, jit::Log log);
  void retire(const backends::Token* awaited);

  void run_timer();

  const std::shared_ptr<DeviceState> device_;
  const size_t capacity_;
  const std::chrono::microseconds max_delay_;
  // These let other queues skip the lock.
  std::atomic<uint64_t> complete_position_ = 0;
  std::atomic<bool> has_errors_ = false;

  std::mutex mutex_;
  Window window_;
  Issuer issuer_;
  QueueStatistics statistics_;
  std::vector<policy::Decision> unpublished_;
  DeferredErrors errors_;
  // Other queues' work that this one has built on. If that fails, so has this.
  std::vector<Allocation::Dependency> followed_;
  int batches_ = 0;
  Clock::time_point waiting_since_;
  bool timer_sleeps_ = false;  // Without a deadline, so that it must be woken.
  bool closed_ = false;
  std::condition_variable timer_wake_;
  std::thread timer_;
};

}  // namespace sarek::detail
