#include "jit/compile/worker.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "jit/compile/exit_gate.h"

namespace sarek::jit {
namespace {

void run_job(const Worker::Job& job) {
  try {
    if (const ExitPass pass; pass.is_valid()) job();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): its launches run unfused.
  }
}

}  // namespace

Worker::~Worker() {
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
  }
  if (thread_.joinable()) thread_.join();
}

void Worker::post(const CacheKey& key, absl::FunctionRef<Job()> make_job) {
  const std::scoped_lock lock(mutex_);
  if (jobs_.size() >= kMaxJobs ||
      std::ranges::count(jobs_, key, &std::pair<CacheKey, Job>::first) != 0)
    return;
  try {
    if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
  } catch (const std::system_error&) {
    return;
  }
  jobs_.emplace_back(key, make_job());
  changed_.notify_all();
}

void Worker::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return jobs_.empty(); });
}

void Worker::run() {
  // Kernels come first, where they share the processor. On Linux this affects only the thread.
  constexpr int kNiceness = 5;
  setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, gettid()) + kNiceness);
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return is_closed_ || !jobs_.empty(); });
    if (is_closed_) return;
    Job job = std::move(jobs_.front().second);
    lock.unlock();
    run_job(std::exchange(job, nullptr));
    lock.lock();
    jobs_.pop_front();
    progress_.fetch_add(1, std::memory_order_release);
    changed_.notify_all();
  }
}

}  // namespace sarek::jit
