#include "jit/compile/exit_gate.h"

#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "ir/support/critical_section.h"
#include "ir/support/mutex.h"
#include "ir/support/process.h"
#include "ir/support/weak_set.h"

namespace sarek::jit {

class ExitGate {
 public:
  // A forked child has none of its parent's threads to wait for, so it gets a gate of its own.
  static ExitGate& of_process() {
    static std::atomic<ExitGate*> current = new ExitGate;
    ExitGate* gate = current;
    if (gate->process_.is_this_one()) return *gate;
    auto fresh = std::make_unique<ExitGate>();
    fresh->parents_ = gate;
    return current.compare_exchange_strong(gate, fresh.get()) ? *fresh.release() : *gate;
  }

  // The main thread's own objects are destroyed before any static one. Other threads that call
  // exit() get a handler, which is renewed because it precedes only the objects that exist by then.
  static void install() {
    struct Closer {
      ~Closer() { of_process().close(); }
    };
    if (gettid() == getpid()) {
      thread_local const Closer closer;
    }
    constexpr int kMaxHandlers = 64;
    if (static std::atomic<int> handlers = 0; handlers < kMaxHandlers && !of_process().is_closed_) {
      ++handlers;
      std::atexit([] { of_process().close(); });
    }
  }

  void add(std::weak_ptr<Unfinished> work) {
    const MutexLock lock(mutex_);
    unfinished_.add(std::move(work));
  }

  bool enter() {
    const MutexLock lock(mutex_);
    if (is_closed_) return false;
    ++passes_;
    ++own_passes;
    return true;
  }

  void leave() {
    install();
    const MutexLock lock(mutex_);
    --passes_;
    --own_passes;
    idle_.notify_all();
  }

  std::atomic<bool> abandons_work = false;

 private:
  void close() {
    if (own_passes != 0) return;  // A compiler is exiting, and would wait for itself.
    MutexLock lock(mutex_);
    std::vector<std::shared_ptr<Unfinished>> all = std::exchange(unfinished_, {}).living();
    lock.unlock();
    if (abandons_work || CriticalSection::is_entered() || InCallback::is_any_on_this_thread())
      all.clear();
    const auto finish_all = [&] {
      for (const std::shared_ptr<Unfinished>& work : std::exchange(all, {}))
        work->finish_before_exit();
    };
    try {
      // The compilers' objects of this thread may be gone already.
      if (!all.empty()) std::thread(finish_all).join();
    } catch (const std::system_error&) {
      finish_all();
    }
    lock.lock();
    is_closed_ = true;
    while (passes_ != 0) idle_.wait(lock.native());
  }

  static inline thread_local int own_passes = 0;

  const OwningProcess process_;
  const ExitGate* parents_ = nullptr;  // Its lock may be held for good, so it is only kept.
  std::atomic<bool> is_closed_ = false;
  Mutex mutex_;  // Also guards the closing.
  std::condition_variable idle_;
  int passes_ ABSL_GUARDED_BY(mutex_) = 0;
  WeakSet<Unfinished> unfinished_ ABSL_GUARDED_BY(mutex_);
};

namespace {

// The main thread may never call the library itself.
[[gnu::constructor]] void install_at_load() { ExitGate::install(); }

}  // namespace

void finish_at_exit(std::weak_ptr<Unfinished> work) {
  ExitGate::install();
  ExitGate::of_process().add(std::move(work));
}

void abandon_work_at_exit() { ExitGate::of_process().abandons_work = true; }

ExitPass::ExitPass() : gate_(&ExitGate::of_process()) {
  if (!gate_->enter()) gate_ = nullptr;
}

ExitPass::~ExitPass() {
  if (gate_ != nullptr) gate_->leave();
}

}  // namespace sarek::jit
