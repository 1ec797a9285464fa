#include "jit/compile/worker.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "ir/support/interruption.h"
#include "jit/compile/exit_gate.h"

namespace sarek::jit {
namespace {

void run_job(const Worker::Job& job) {
  const Interruption at_exit([] { return !ExitPass().is_valid(); });
  try {
    if (const ExitPass pass; pass.is_valid()) job();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): its launches run unfused.
  }
}

}  // namespace

Worker::~Worker() {
  {
    const MutexLock lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
  }
  if (thread_.joinable()) thread_.join();
}

bool Worker::is_inherited() const { return process_ != 0 && process_ != getpid(); }

bool Worker::has(const CacheKey& key) {
  const MutexLock lock(mutex_);
  return std::ranges::count(jobs_, key, &Posted::key) != 0;
}

void Worker::post(const CacheKey& key, Priority priority, absl::FunctionRef<Job()> make_job) {
  if (is_inherited()) return;
  {
    const MutexLock lock(mutex_);
    if (const auto known = std::ranges::find(jobs_, key, &Posted::key); known != jobs_.end()) {
      known->priority = {known->priority.is_affordable || priority.is_affordable,
                         known->priority.gain + priority.gain};
      return changed_.notify_all();
    }
  }
  Job job = make_job();
  const MutexLock lock(mutex_);
  try {
    if (!thread_.joinable()) thread_ = std::thread([this] { serve(); });
  } catch (const std::system_error&) {
    return;
  }
  process_ = getpid();
  jobs_.push_back({key, priority, std::move(job)});
  if (jobs_.size() > kMaxJobs) {
    const auto least = std::ranges::min_element(
        jobs_, {}, [](const Posted& posted) { return std::pair(!posted.job, posted.priority); });
    job = std::move(least->job);  // It goes after the lock.
    jobs_.erase(least);
  }
  changed_.notify_all();
}

void Worker::wait() {
  if (is_inherited()) return;
  MutexLock lock(mutex_);
  ++waiters_;
  changed_.notify_all();
  while (!jobs_.empty()) changed_.wait(lock.native());
  --waiters_;
}

bool Worker::run_best(MutexLock& lock, Priority least) ABSL_NO_THREAD_SAFETY_ANALYSIS {
  const auto best = std::ranges::max_element(
      jobs_, {}, [](const Posted& posted) { return std::pair(!!posted.job, posted.priority); });
  if (is_closed_ || best == jobs_.end() || !best->job || best->priority <= least ||
      (!best->priority.is_affordable && waiters_ == 0))
    return false;
  Job job = std::exchange(best->job, nullptr);
  ++running_;
  lock.unlock();
  run_job(std::exchange(job, nullptr));
  lock.lock();
  --running_;
  jobs_.erase(best);
  progress_.fetch_add(1, std::memory_order_release);
  changed_.notify_all();
  return true;
}

bool Worker::yield(Priority next_step) {
  progress_.fetch_add(1, std::memory_order_release);
  if (!ExitPass().is_valid()) return false;
  MutexLock lock(mutex_);
  while (run_best(lock, next_step)) continue;
  return !is_closed_;
}

void Worker::serve() {
  // Kernels come first, where they share the processor. On Linux this affects only the thread.
  constexpr int kNiceness = 5;
  setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, gettid()) + kNiceness);
  MutexLock lock(mutex_);
  while (!is_closed_) {
    if (!run_best(lock, {false, -1})) changed_.wait(lock.native());
  }
}

}  // namespace sarek::jit
