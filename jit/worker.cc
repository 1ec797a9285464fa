#include "jit/worker.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <system_error>
#include <utility>

namespace sarek::jit {
namespace {

// Keeps jobs from running while the process destroys the compilers' static objects.
class ExitGate {
 public:
  static ExitGate& of_process() {
    static auto* const gate = new ExitGate;
    return *gate;
  }

  // The main thread's own objects are destroyed before any static one, even one that a job has yet
  // to make. The handler is for other threads that call exit().
  static void install() {
    struct Closer {
      ~Closer() { of_process().close(); }
    };
    if (gettid() == getpid()) {
      thread_local const Closer closer;
    }
    [[maybe_unused]] static const int registered = std::atexit([] { of_process().close(); });
  }

  void run(const Worker::Job& job) {
    std::unique_lock lock(mutex_);
    if (is_closed_) return;
    ++running_;
    lock.unlock();
    try {
      job();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): its launches run unfused.
    }
    lock.lock();
    --running_;
    idle_.notify_all();
  }

 private:
  void close() {
    if (getpid() != process_) return;  // A forked child has no such threads to wait for.
    std::unique_lock lock(mutex_);
    is_closed_ = true;
    idle_.wait(lock, [&] { return running_ == 0; });
  }

  const pid_t process_ = getpid();
  std::mutex mutex_;  // Guards what follows.
  std::condition_variable idle_;
  int running_ = 0;
  bool is_closed_ = false;
};

}  // namespace

Worker::Worker() { ExitGate::install(); }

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
  ExitGate::install();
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
    ExitGate::of_process().run(std::exchange(job, nullptr));
    lock.lock();
    jobs_.pop_front();
    progress_.fetch_add(1, std::memory_order_release);
    changed_.notify_all();
  }
}

}  // namespace sarek::jit
