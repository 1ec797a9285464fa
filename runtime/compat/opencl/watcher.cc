#include "runtime/compat/opencl/watcher.h"

#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

#include "runtime/compat/opencl/errors.h"

namespace sarek::opencl {
namespace {

constexpr std::chrono::milliseconds kLinger{200};  // An idle thread ends after that.

constinit std::atomic<bool> is_exiting = false;
constinit std::atomic<int> running_callbacks = 0;
constinit std::atomic<int> demands = 0;  // Of the thread that exits.
thread_local bool is_in_callback = false;
thread_local bool runs_exit = false;

// What a callback uses may be destroyed next. One that is running gets a moment, but it may be
// waiting for the thread that exits.
void stop_callbacks() {
  is_exiting = runs_exit = true;
  for (int turn = 0; turn < 1000 && running_callbacks > (is_in_callback ? 1 : 0); ++turn)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

struct Watcher::State {
  std::mutex mutex;
  std::condition_variable added;
  std::deque<std::pair<sarek::Event, Callback>> pending;
  bool has_thread = false;
};

Watcher::Demand::Demand() { demands += runs_exit ? 1 : 0; }
Watcher::Demand::~Demand() { demands -= runs_exit ? 1 : 0; }

Watcher::Watcher() : state_(std::make_shared<State>()) {}

void Watcher::add(sarek::Event event, Callback callback) {
  [[maybe_unused]] static const int registered = std::atexit(stop_callbacks);
  const std::lock_guard lock(state_->mutex);
  if (!state_->has_thread) std::thread(run, state_).detach();
  state_->has_thread = true;
  state_->pending.emplace_back(std::move(event), std::move(callback));
  state_->added.notify_one();
}

void Watcher::run(const std::shared_ptr<State>& state) {
  is_in_callback = true;
  std::unique_lock lock(state->mutex);
  while (state->added.wait_for(lock, kLinger, [&] { return !state->pending.empty(); })) {
    std::optional next = std::move(state->pending.front());
    state->pending.pop_front();
    lock.unlock();
    std::optional<Error> failure;
    serve(
        [&] {
          try {
            next->first.observe();
          } catch (const Error& error) {
            failure = error;
          }
        },
        "the wait for a callback's event");
    // Even letting go of an object may call the program.
    for (++running_callbacks; is_exiting && demands == 0; ++running_callbacks) {
      --running_callbacks;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    serve([&] { next->second(failure ? &*failure : nullptr); }, "a callback");
    next.reset();
    --running_callbacks;
    lock.lock();
  }
  state->has_thread = false;
}

}  // namespace sarek::opencl
