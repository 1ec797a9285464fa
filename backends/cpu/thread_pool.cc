#include "backends/cpu/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "backends/host/host_device.h"

namespace sarek::backends::cpu {
namespace {

// Launches come in bursts, and waking a sleeping thread costs as much as a small launch.
constexpr std::chrono::microseconds kSpinTime{200};
// Within a burst. A longer pause is a compilation, or a launch that waking adds nothing to.
constexpr std::chrono::milliseconds kYieldTime{5};

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

}  // namespace

ThreadPool::~ThreadPool() {
  stopping_ = true;
  ++posts_;
  posts_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::start_workers() {
  try {
    while (std::ssize(workers_) < threads_ - 1)
      workers_.emplace_back(
          [this, thread = static_cast<int>(workers_.size()) + 1] { serve(thread); });
  } catch (const std::system_error&) {
    return;  // The work gets done with fewer threads.
  }
}

// Pieces shrink as a share runs out: long ones stream well, and short ones even out the end.
void ThreadPool::drain(const Job& job, int thread) {
  for (int turn = 0; turn < job.shares; ++turn) {
    auto& [next, end] = shares_[(thread + turn) % job.shares];
    uint64_t first = next.load(std::memory_order_relaxed);
    while (first < end) {
      const uint64_t size = std::min(end - first, std::max(job.grain, (end - first) / 2));
      if (!next.compare_exchange_weak(first, first + size, std::memory_order_relaxed)) continue;
      job.work(first, first + size);
      first = next.load(std::memory_order_relaxed);
    }
  }
}

void ThreadPool::await_change(const std::atomic<uint32_t>& value, uint32_t old) const {
  const auto start = std::chrono::steady_clock::now();
  while (value.load() == old) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited <= kSpinTime) {
      relax();
    } else if (waited <= kYieldTime && bursts_.load(std::memory_order_relaxed) != 0) {
      std::this_thread::yield();
    } else {
      return value.wait(old);
    }
  }
}

void ThreadPool::keep_awake(absl::FunctionRef<void()> function) {
  ++bursts_;
  const absl::Cleanup ending = [this] { --bursts_; };
  function();
}

void ThreadPool::serve(int thread) {
  const DefaultFloatMode mode;
  while (true) {
    const uint32_t seen = posts_.load();
    if (stopping_) return;
    // Announced before the job is read, so that its owner waits for whoever saw it.
    ++helpers_;
    if (Job* job = job_.load(); job != nullptr && job->can_help()) drain(*job, thread);
    if (--helpers_ == 0) helpers_.notify_one();
    await_change(posts_, seen);
  }
}

void ThreadPool::run(uint64_t count, uint64_t grain, Work work,
                     absl::FunctionRef<bool()> can_help) {
  if (count <= grain || threads_ == 1) return work(0, count);
  const std::unique_lock lock(owner_, std::try_to_lock);
  if (!lock) return work(0, count);
  start_workers();
  Job job{work, can_help, grain,
          static_cast<int>(std::min<uint64_t>(threads_, (count - 1) / grain + 1))};
  const auto start_of = [&](uint64_t share) {
    return count / job.shares * share + std::min(share, count % job.shares);
  };
  for (int share = 0; share < job.shares; ++share) {
    shares_[share].next.store(start_of(share), std::memory_order_relaxed);
    shares_[share].end = start_of(share + 1);
  }
  job_ = &job;
  ++posts_;
  posts_.notify_all();
  drain(job, 0);
  job_ = nullptr;
  for (uint32_t busy = helpers_; busy != 0; busy = helpers_) await_change(helpers_, busy);
}

}  // namespace sarek::backends::cpu
