#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace sarek::backends::cpu {

// Persistent workers that help the calling thread through a range, in the default float mode.
// Each thread starts with the same share of every range, so that it finds its data of the launch
// before in its own cache. It then helps with the others'. Thread-safe.
class ThreadPool {
 public:
  using Work = absl::FunctionRef<void(uint64_t first, uint64_t last)>;

  // `threads` counts the caller. Workers start with the first range that is shared.
  explicit ThreadPool(int threads) : threads_(threads), shares_(threads) {}
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  // Covers [0, count) in pieces of at least `grain`, but for a share's last, and returns when all
  // are done. While the pool is busy with another caller's range, this one runs on its own thread.
  // A worker asks `can_help` before it takes any piece.
  void run(uint64_t count, uint64_t grain, Work work, absl::FunctionRef<bool()> can_help);

  // While `function` runs, a worker that is awake stays so through pauses of some milliseconds.
  void keep_awake(absl::FunctionRef<void()> function);

 private:
  struct Job {
    Work work;
    absl::FunctionRef<bool()> can_help;
    uint64_t grain;
    int shares;
  };
  struct alignas(64) Share {
    std::atomic<uint64_t> next = 0;
    uint64_t end = 0;
  };

  void start_workers();
  void await_change(const std::atomic<uint32_t>& value, uint32_t old) const;
  void serve(int thread);
  void drain(const Job& job, int thread);

  const int threads_;
  std::mutex owner_;           // Held by the caller whose job is posted.
  std::vector<Share> shares_;  // Of the job that is posted.
  std::vector<std::thread> workers_;
  std::atomic<Job*> job_ = nullptr;
  std::atomic<uint32_t> posts_ = 0;
  std::atomic<uint32_t> helpers_ = 0;  // Workers that may be looking at the job.
  std::atomic<uint32_t> bursts_ = 0;
  std::atomic<bool> stopping_ = false;
};

}  // namespace sarek::backends::cpu
