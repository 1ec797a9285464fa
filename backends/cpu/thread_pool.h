#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace sarek::backends::cpu {

// Persistent workers that help the calling thread through a range, in the default float mode.
// Thread-safe.
class ThreadPool {
 public:
  using Work = absl::FunctionRef<void(uint64_t first, uint64_t last)>;

  // `threads` counts the caller. Workers start with the first range that is shared.
  explicit ThreadPool(int threads) : threads_(threads) {}
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  // Covers [0, count) in pieces of at least `grain`, and returns when all are done. While the pool
  // is busy with another caller's range, this one runs on its own thread. A worker asks `can_help`
  // before it takes any piece.
  void run(uint64_t count, uint64_t grain, Work work, absl::FunctionRef<bool()> can_help);

  // While `function` runs, a worker that is awake does not go back to sleep.
  void keep_awake(absl::FunctionRef<void()> function);

 private:
  struct Job {
    Work work;
    absl::FunctionRef<bool()> can_help;
    uint64_t count;
    uint64_t grain;
    std::atomic<uint64_t> next = 0;
  };

  void start_workers();
  void await_change(const std::atomic<uint32_t>& value, uint32_t old) const;
  void serve();
  void drain(Job& job) const;

  const int threads_;
  std::mutex owner_;  // Held by the caller whose job is posted.
  std::vector<std::thread> workers_;
  std::atomic<Job*> job_ = nullptr;
  std::atomic<uint32_t> posts_ = 0;
  std::atomic<uint32_t> helpers_ = 0;  // Workers that may be looking at the job.
  std::atomic<uint32_t> bursts_ = 0;
  std::atomic<bool> stopping_ = false;
};

}  // namespace sarek::backends::cpu
