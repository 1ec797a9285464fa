// Each device has one schedule mutex. It guards the windows and timelines of all its queues, and
// the uses of all its allocations, so that a command takes its place among all of those at once.
#pragma once

#include <condition_variable>
#include <mutex>

#include "absl/base/thread_annotations.h"
#include "absl/cleanup/cleanup.h"
#include "ir/support/critical_section.h"

// What it guards lies in many objects, so the thread-safety analysis is told of just one.
#define SAREK_SCHEDULED ABSL_GUARDED_BY(::sarek::detail::any_schedule_mutex)
#define SAREK_NEEDS_SCHEDULE ABSL_EXCLUSIVE_LOCKS_REQUIRED(::sarek::detail::any_schedule_mutex)

namespace sarek::detail {

struct ABSL_LOCKABLE AnyScheduleMutex{};
inline AnyScheduleMutex any_schedule_mutex;

// Callbacks that become due while it lives run once it is gone.
class ABSL_SCOPED_LOCKABLE ScheduleLock {
 public:
  explicit ScheduleLock(std::mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(any_schedule_mutex)
      : lock_(mutex) {}
  ~ScheduleLock() ABSL_UNLOCK_FUNCTION() = default;
  ScheduleLock(const ScheduleLock&) = delete;
  ScheduleLock& operator=(const ScheduleLock&) = delete;

  // These let go of the mutex meanwhile.
  void without(const auto& function) {
    lock_.unlock();
    const absl::Cleanup locking = [&] { lock_.lock(); };
    function();
  }
  // For the program's own code.
  void outside(const auto& function) {
    without([&] { section_.leave_for(function); });
  }
  // Returns false, without letting go, if there are none.
  bool run_due_callbacks() {
    if (!section_.has_due_calls()) return false;
    outside([] {});
    return true;
  }
  void wait(std::condition_variable& change) { change.wait(lock_); }
  void wait_until(std::condition_variable& change, auto time) { change.wait_until(lock_, time); }

 private:
  CriticalSection section_;
  std::unique_lock<std::mutex> lock_;
};

}  // namespace sarek::detail
