// Each of OpenCL's queues is one of Sarek's, also if it may run out of order. That only lets a
// command pass those which a user event holds back. Thread-safe.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "runtime/compat/opencl/context.h"
#include "runtime/compat/opencl/watcher.h"

namespace sarek::opencl {

class Event;

// The host's clock, in nanoseconds. Profiling tells all times by it.
cl_ulong profiling_time();

class CommandQueue final : public ObjectOf<cl_command_queue, CL_INVALID_COMMAND_QUEUE> {
 public:
  CommandQueue(Context& owner, cl_command_queue_properties its_flags,
               std::vector<cl_queue_properties> given);
  ~CommandQueue() override;

  // Calls `callback` once all that the context's queues have been given so far is done: at once, if
  // it is. Otherwise it comes by itself, and before the finish() that completes that work returns.
  static void after_all_work(Context& context, std::function<void()> callback);

  bool is_profiled() const { return (flags & CL_QUEUE_PROFILING_ENABLE) != 0; }
  bool is_in_order() const { return (flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0; }

  // Commands are numbered as Sarek gets them.
  uint64_t next_number() { return submitted_.fetch_add(1, std::memory_order_relaxed) + 1; }
  // The program has seen that one complete, so it may take all before it to be. But a read issues
  // only what it depends on, so whoever asks about another must make that true.
  void promise(uint64_t number);
  bool has_promised(uint64_t number) const { return number <= promised_; }

  // With profiling: the marks around a command, which is submitted at about `now`.
  sarek::Event mark_start(cl_ulong now);
  sarek::Event mark_end(uint64_t number, cl_ulong now);

  // Tells the program why a call has failed. Sarek reports a fault once, for a whole queue. So it
  // fails each command so far that was not known to be complete.
  void report(const Error& error);
  bool has_failed(uint64_t number) const {
    return number > sound_through_ && number <= failed_through_;
  }

  // Waits for the commands that are held back, too.
  void finish();

  const Ref<Context> context;
  const cl_command_queue_properties flags;
  const std::vector<cl_queue_properties> properties;
  Queue own;
  Watcher watcher;
  // With profiling: one moment, by the device's clock and by the host's.
  std::optional<sarek::Event> origin;
  cl_ulong origin_time = 0;

  // With the context's mutex: the commands that are held back, in their order, and the last barrier
  // among them.
  std::map<uint64_t, Event*> held;
  uint64_t held_so_far = 0;
  Event* held_barrier = nullptr;
  uint64_t last_to_follow_all = 0;  // The place of the last that waits for all before it.

 private:
  class Share;

  std::deque<std::weak_ptr<Share>> shares_;  // With the context's mutex.
  std::atomic<uint64_t> sound_through_ = 0;
  std::atomic<uint64_t> failed_through_ = 0;
  std::atomic<uint64_t> submitted_ = 0;
  std::atomic<uint64_t> promised_ = 0;
  std::atomic<uint64_t> finished_ = 0;
  std::mutex mark_mutex_;  // For the rest.
  std::optional<sarek::Event> last_mark_;
  uint64_t last_marked_ = 0;
  cl_ulong last_marked_at_ = 0;
};

}  // namespace sarek::opencl
