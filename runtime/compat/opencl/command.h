// What every clEnqueue... does besides its own work: the wait list, the event, and blocking.
#pragma once

#include "absl/container/inlined_vector.h"
#include "runtime/compat/opencl/event.h"

namespace sarek::opencl {

// Gives a queue the work of one command. Unless it `may_defer`, the host's memory is free again on
// return. Otherwise it may return the event at which all its effects are done.
using WorkSignature = std::optional<sarek::Event>(Queue& queue, bool may_defer);
using Work = std::function<WorkSignature>;

// For one call.
class Command {
 public:
  // Checks the handles. The command keeps none of the pointers.
  Command(cl_command_queue handle, cl_command_type type, cl_uint count, const cl_event* wait_list,
          cl_event* event);

  // Unless this is so, its work is done within run(). Otherwise that may be later, or never.
  bool may_be_held() const { return may_be_held_; }

  // `work` owns all that it uses, since it may be done later, on another thread.
  template <typename Function>
  void run(const Function& work, bool blocks = false) {
    run(work, [&] { return Work(work); }, blocks);
  }
  // Here only what `keep` returns must own it.
  void run(absl::FunctionRef<WorkSignature> work, absl::FunctionRef<Work()> keep, bool blocks);
  void run_nothing(bool blocks = false) {
    run([](Queue& /*queue*/, bool /*may_defer*/) { return std::nullopt; }, blocks);
  }

  CommandQueue& queue;
  Context& context;

 private:
  using Events = absl::InlinedVector<Event*, 4>;

  bool follows_all() const {
    return waits_.empty() && (type_ == CL_COMMAND_MARKER || type_ == CL_COMMAND_BARRIER);
  }
  Events blockers() const;
  Ref<Event> hold_if_blocked(absl::FunctionRef<Work()> keep);

  const cl_command_type type_;
  bool may_be_held_ = false;
  Events waits_;
  cl_event* const event_;
};

}  // namespace sarek::opencl
