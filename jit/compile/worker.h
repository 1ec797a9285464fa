// The thread that proves and compiles while launches run unfused.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "absl/functional/function_ref.h"
#include "ir/support/bounded_cache.h"

namespace sarek::jit {

// Thread-safe. Its thread starts with the first job.
class Worker {
 public:
  using Job = std::function<void()>;

  // Waits for the job that is running, and drops the others.
  ~Worker();

  // Does nothing if a job with that key is waiting or running, or if too many are. Whoever still
  // needs the result asks again.
  void post(const CacheKey& key, absl::FunctionRef<Job()> make_job);
  // Returns once no job is left.
  void wait();

  // Changes whenever a job has ended.
  uint64_t progress() const { return progress_.load(std::memory_order_acquire); }

 private:
  static constexpr size_t kMaxJobs = 32;

  void run();

  std::atomic<uint64_t> progress_ = 0;
  std::mutex mutex_;  // Guards what follows.
  std::condition_variable changed_;
  std::deque<std::pair<CacheKey, Job>> jobs_;  // The first may be running.
  bool is_closed_ = false;
  std::thread thread_;
};

}  // namespace sarek::jit
