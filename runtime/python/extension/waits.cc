#include "runtime/python/extension/waits.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "sarek/queue.h"

namespace sarek::python {
namespace {

using namespace std::chrono_literals;

// Between two looks for a signal.
constexpr auto kSignalInterval = 20ms;
// About what it costs to sleep and be woken.
constexpr auto kSpinTime = 10us;

// The CPU device runs kernels on the thread that waits for them, and nothing can stop one. So the
// main thread has a helper wait in its place, which it can leave behind.
struct Helper {
  std::mutex mutex;
  std::condition_variable changed;
  std::atomic<bool> is_busy = false;
  bool is_abandoned = false;
  std::function<void()> work;
  std::exception_ptr thrown;
};

struct Dropped {
  PyObject* object;
  Dropped* next;
};

// Only the main thread uses the first, and it is never destroyed, since its thread never ends.
std::shared_ptr<Helper>* idle_helper = nullptr;
std::atomic<int> abandoned_helpers = 0;
unsigned long main_thread_id = 0;
int forks = 0;
std::atomic<Dropped*> dropped = nullptr;  // It has no lock that a fork could leave taken.

// It does not yield, since on a busy machine that costs a whole time slice.
void spin_until(const std::atomic<bool>& flag, bool value) {
  const auto end = std::chrono::steady_clock::now() + kSpinTime;
  while (flag != value && std::chrono::steady_clock::now() < end) continue;
}

void serve(const std::shared_ptr<Helper>& helper) {
  for (bool is_abandoned = false; !is_abandoned;) {
    spin_until(helper->is_busy, true);
    std::unique_lock lock(helper->mutex);
    helper->changed.wait(lock, [&] { return helper->is_busy.load(); });
    lock.unlock();
    try {
      std::exchange(helper->work, nullptr)();
    } catch (...) {
      helper->thrown = std::current_exception();
    }
    lock.lock();
    is_abandoned = helper->is_abandoned;
    helper->is_busy = false;
    lock.unlock();
    helper->changed.notify_one();
  }
  --abandoned_helpers;
}

// A signal's handler may wait too, and then gets another.
std::shared_ptr<Helper> take_helper() {
  if (*idle_helper) return std::move(*idle_helper);
  auto helper = std::make_shared<Helper>();
  std::thread(serve, helper).detach();
  return helper;
}

bool wait_a_while(Helper& helper) {
  const WithoutGil released;
  spin_until(helper.is_busy, false);
  if (!helper.is_busy) return true;
  std::unique_lock lock(helper.mutex);
  return helper.changed.wait_for(lock, kSignalInterval, [&] { return !helper.is_busy; });
}

// The idle one gets nothing to do but end.
void dismiss(Helper& helper) {
  const std::lock_guard lock(helper.mutex);
  ++abandoned_helpers;
  helper.is_abandoned = true;
  if (!helper.is_busy) helper.work = [] {};
  helper.is_busy = true;
  helper.changed.notify_one();
}

void run_on_helper(std::function<void()> work) {
  std::shared_ptr<Helper> helper = take_helper();
  helper->work = std::move(work);
  {
    const std::lock_guard lock(helper->mutex);
    helper->is_busy = true;
  }
  helper->changed.notify_one();
  while (!wait_a_while(*helper)) {
    if (PyErr_CheckSignals() == 0) continue;
    dismiss(*helper);
    throw nb::python_error();
  }
  const std::exception_ptr thrown = std::exchange(helper->thrown, nullptr);
  if (*idle_helper) dismiss(**idle_helper);
  *idle_helper = std::move(helper);
  if (thrown) std::rethrow_exception(thrown);
}

// Work that the user has interrupted may never end.
void skip_interrupted_work_at_exit() {
  if (abandoned_helpers != 0) abandon_work_at_exit();
}

void forget_parents_threads() {
  ++forks;
  main_thread_id = PyThread_get_thread_ident();
  idle_helper = new std::shared_ptr<Helper>();
  abandoned_helpers = 0;
}

}  // namespace

WithoutGil::~WithoutGil() {
  try {
    PyEval_RestoreThread(thread_);
  } catch (...) {
    // Python has called pthread_exit, whose unwinding would terminate the process here.
    while (true) pause();
  }
}

void run_interruptibly(std::function<void()> work) {
  if (PyThread_get_thread_ident() == main_thread_id) {
    run_on_helper(std::move(work));
  } else {
    const WithoutGil released;
    std::exchange(work, nullptr)();
  }
  release_held();
}

std::shared_ptr<void> hold(nb::handle object) {
  return {new Dropped{object.inc_ref().ptr(), nullptr}, [](Dropped* entry) {
            entry->next = dropped;
            while (!dropped.compare_exchange_weak(entry->next, entry)) continue;
          }};
}

void release_held() {
  if (dropped.load(std::memory_order_relaxed) == nullptr) return;
  for (Dropped* next = dropped.exchange(nullptr); next != nullptr;) {
    const std::unique_ptr<Dropped> entry(std::exchange(next, next->next));
    Py_DECREF(entry->object);
  }
}

void prepare_waits(unsigned long main_thread) {
  main_thread_id = main_thread;
  idle_helper = new std::shared_ptr<Helper>();
  pthread_atfork(nullptr, nullptr, forget_parents_threads);
  Py_AtExit(skip_interrupted_work_at_exit);
}

int fork_count() { return forks; }

}  // namespace sarek::python
