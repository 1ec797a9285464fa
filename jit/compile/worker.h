// The thread that proves and compiles while launches run unfused, the most valuable job first.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <thread>

#include "absl/functional/function_ref.h"
#include "ir/support/bounded_cache.h"
#include "ir/support/mutex.h"

namespace sarek::jit {

// Thread-safe. Its thread starts with the first job. Jobs run under no lock.
class Worker {
 public:
  using Job = std::function<void()>;

  struct Priority {
    bool is_affordable;  // Otherwise the job runs only once somebody waits for it.
    double gain;

    friend auto operator<=>(const Priority&, const Priority&) = default;
  };

  // Waits for the job that is running, and drops the others.
  ~Worker();

  // If a job with that key is waiting or running, that one gains in value instead. If too many are,
  // the least valuable is dropped. Whoever still needs a result asks again after some progress.
  void post(const CacheKey& key, Priority priority, absl::FunctionRef<Job()> make_job);
  bool has(const CacheKey& key);
  bool is_busy() const { return running_ != 0; }
  // Returns once no job is left.
  void wait();

  // For a long job, between its steps: runs the jobs that are worth more than its next step.
  // Returns false if it should end.
  bool yield(Priority next_step);

  // Changes whenever a job, or a step of one, has ended.
  uint64_t progress() const { return progress_.load(std::memory_order_acquire); }

 private:
  static constexpr size_t kMaxJobs = 64;

  struct Posted {
    CacheKey key;
    Priority priority;
    Job job;  // Null while it runs.
  };

  bool is_inherited() const;
  void serve();
  // Returns false if no job that is due is worth more than `least`.
  bool run_best(MutexLock& lock, Priority least) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  std::atomic<pid_t> process_ = 0;  // That has the thread. A forked child gets nothing done.
  std::atomic<uint64_t> progress_ = 0;
  std::atomic<int> running_ = 0;  // A job that yields runs others.
  Mutex mutex_;
  std::condition_variable changed_;
  std::list<Posted> jobs_ ABSL_GUARDED_BY(mutex_);
  int waiters_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;  // Started under the lock.
};

}  // namespace sarek::jit
