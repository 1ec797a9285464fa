// A built kernel, and the way from a dispatch to its launch.
#pragma once

#include <array>
#include <vector>

#include "backends/backend.h"
#include "backends/opencl/api.h"
#include "backends/opencl/emit_opencl.h"
#include "ir/support/mutex.h"

namespace sarek::backends::opencl {

inline cl_mem buffer_of(const Memory* memory) {
  return memory != nullptr ? static_cast<cl_mem>(memory->start.object) : nullptr;
}

class OpenClCode final : public Code {
 public:
  using Program = std::shared_ptr<std::remove_pointer_t<cl_program>>;

  static absl::StatusOr<std::unique_ptr<Code>> make(const Context& context, Program program,
                                                    const ir::Kernel& kernel, const Traits& traits);

  absl::StatusOr<std::unique_ptr<Code>> sibling(const ir::Kernel& kernel) const override {
    return make(context_, program_, kernel, traits_);
  }

  uint64_t native_handle() const override { return reinterpret_cast<uintptr_t>(function_.get()); }

  // Refuses a launch that this kernel cannot run, although it is within the device's limits.
  absl::Status make_ready(const ir::Geometry& geometry) const override;
  // `loop_report` is the buffer of one word that `emit` describes.
  absl::Status enqueue(cl_command_queue queue, const Dispatch& dispatch, cl_mem loop_report) const;

  const std::string name;
  const bool reports_cut_loops;  // Or else it needs no such buffer.

 private:
  OpenClCode(const Context& context, Program program, Owned<cl_kernel> function,
             const ir::Kernel& kernel, const Traits& traits);

  absl::Status check_group_size(const ir::Geometry& geometry) const;
  size_t local_bytes(const Dispatch& dispatch, size_t id) const;
  absl::Status set_arguments(const Dispatch& dispatch, cl_mem loop_report,
                             std::vector<Owned<cl_mem>>& parts) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Context& context_;
  const Api& api_;
  const Program program_;
  const Owned<cl_kernel> function_;
  const ir::ParameterLayout layout_;
  std::vector<ir::Parameter> native_parameters_;
  std::vector<ir::Type> types_;  // By parameter.
  const Traits traits_;
  const uint64_t private_bytes_;
  const size_t max_threads_;     // In a group. 0 if the driver does not say.
  std::string unordered_fence_;  // The place of one that the device cannot obey, if there is any.
  // The size of group that the code is for, if not zeros. On sub-groups it is not the launch's.
  std::array<size_t, 3> own_size_ = {};
  const bool is_native_;
  const bool has_dynamic_memory_;
  mutable Mutex mutex_;  // A kernel's arguments are state, from setting them until the launch.
};

}  // namespace sarek::backends::opencl
