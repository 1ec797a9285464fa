// An event is *open* while it is a user event without a status, or its command is held back behind
// one. Sarek gets a command only once nothing open precedes it. So no fusion crosses an open event,
// and none of Sarek's waits can depend on the host. Thread-safe.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/compat/opencl/command_queue.h"

namespace sarek::opencl {

class Event final : public ObjectOf<cl_event, CL_INVALID_EVENT> {
 public:
  struct Callback {
    cl_int status;
    void (*function)(cl_event, cl_int, void*);
    void* user_data;
  };

  explicit Event(Context& owner);                            // A user event.
  Event(CommandQueue& its_queue, cl_command_type its_type);  // Its command has yet to be submitted.
  ~Event() override;

  // Has the work issued, but does not wait for it.
  cl_int poll();
  // Returns its last status.
  cl_int wait();
  cl_int known_status() const { return status_.load(std::memory_order_acquire); }
  bool is_open() const { return known_status() == (queue ? CL_QUEUED : CL_SUBMITTED); }
  cl_ulong time_of(cl_profiling_info moment);
  void add_callback(const Callback& callback);

  // With the context's mutex, for a command's event that nobody else has seen. Some of `blockers`
  // are open. The thread that ends the last of those calls `submit`, which returns the next status.
  void hold(std::span<Event* const> blockers, std::function<cl_int(Event&)> submit);
  // For a command that was never held.
  void set_status(cl_int status) { status_.store(status, std::memory_order_release); }
  // Submits the commands that were waiting only for this user event.
  void set_user_status(cl_int status);

  Context& context;
  const Ref<CommandQueue> queue;  // Null for a user event.
  const cl_command_type type;

  // Whoever submits its command sets these, before its status.
  uint64_t number = 0;
  std::optional<sarek::Event> start;  // With profiling.
  std::optional<sarek::Event> end;
  cl_ulong submitted_at = 0;

 private:
  // The context's mutex guards it.
  struct Gate {
    Ref<Context> context = {};  // A queue keeps that of another event.
    std::vector<Ref<Event>> dependents = {};
    std::vector<Callback> callbacks = {};
    size_t blockers = 0;
    uint64_t place = 0;  // Among its queue's held commands.
    std::function<cl_int(Event&)> submit = nullptr;
  };

  // What has become due as events ceased to be open.
  struct Release {
    std::deque<Ref<Event>> ready;
    std::vector<std::pair<Ref<Event>, Callback>> callbacks;
  };

  cl_int watch(absl::FunctionRef<bool(const sarek::Event&)> is_over);
  cl_int conclude(const Error* failure);
  bool leave_gate(cl_int status, Release& release);  // Returns false if it was not open.
  void call_when_due(const Callback& callback);

  std::atomic<cl_int> status_;
  const cl_ulong queued_at_ = 0;
  std::unique_ptr<Gate> gate_;  // Null unless it has been open.
};

}  // namespace sarek::opencl
