// A queue's scheduler: when steps leave the window, in which groups, and after what.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "runtime/issuer.h"
#include "runtime/state.h"
#include "runtime/window.h"

namespace sarek::detail {

// Thread-safe. A thread never holds two queues' locks, so queues may wait for each other.
class QueueState : public std::enable_shared_from_this<QueueState> {
 public:
  static constexpr uint64_t kEverything = ~uint64_t{0};

  QueueState(std::shared_ptr<DeviceState> device, const QueueOptions& options);

  DeviceState& device() const { return *device_; }

  void enqueue(jit::Launch launch);
  void discard(jit::View view);
  absl::Status upload(const jit::View& to, std::span<const std::byte> bytes);
  absl::Status read(const jit::View& from, std::span<std::byte> bytes);

  // Issues the steps up to `position`, and tells whether the device has finished them.
  bool issue(uint64_t position);
  // The same, and waits. Returns what has gone wrong since the last time that this was reported.
  absl::Status finish(uint64_t position);

  uint64_t last_position();
  QueueStatistics statistics();
  void count_batch(int change);

  // Finishes the work and stops the timer. Nothing is added afterwards.
  void close();

 private:
  using Clock = std::chrono::steady_clock;
  class Lock;

  // Waits for other queues' conflicting uses, and returns the position of this queue's last one.
  uint64_t follow_earlier_uses(const jit::View& view, bool writes);
  void settle(uint64_t position);

  // These need the lock.
  void add(Window::Step step);
  void arm_timer();
  void issue_through(uint64_t position);
  void issue_group();
  bool issue_fused(const jit::Group& group, jit::Log log);
  void wait_for_device();
  void defer(const absl::Status& error);
  absl::Status take_error();

  void run_timer();

  const std::shared_ptr<DeviceState> device_;
  const size_t capacity_;
  const std::chrono::microseconds max_delay_;
  std::atomic<uint64_t> complete_position_ = 0;  // Lets other queues skip the lock.

  std::mutex mutex_;
  Window window_;
  Issuer issuer_;
  QueueStatistics statistics_;
  std::vector<policy::Decision> unpublished_;
  absl::Status first_error_;
  int later_errors_ = 0;
  int batches_ = 0;
  Clock::time_point waiting_since_;
  bool timer_sleeps_ = false;  // Without a deadline, so that it must be woken.
  bool closed_ = false;
  std::condition_variable timer_wake_;
  std::thread timer_;
};

}  // namespace sarek::detail
