#pragma once

#include <mutex>
#include <vector>

#include "backends/backend.h"
#include "backends/opencl/api.h"
#include "backends/opencl/emit_opencl.h"

namespace sarek::backends::opencl {

class OpenClCode final : public Code {
 public:
  using Program = std::shared_ptr<std::remove_pointer_t<cl_program>>;

  static absl::StatusOr<std::unique_ptr<Code>> make(const Api& api, Program program,
                                                    const ir::Kernel& kernel, const Traits& traits);

  absl::StatusOr<std::unique_ptr<Code>> sibling(const ir::Kernel& kernel) const override {
    return make(api_, program_, kernel, traits_);
  }

  uint64_t native_handle() const override { return reinterpret_cast<uintptr_t>(function_.get()); }

  absl::Status enqueue(cl_command_queue queue, const Dispatch& dispatch) const;

 private:
  OpenClCode(const Api& api, Program program, Owned<cl_kernel> function, const ir::Kernel& kernel,
             const Traits& traits);

  size_t local_bytes(const Dispatch& dispatch, size_t id) const;
  absl::Status set_arguments(const Dispatch& dispatch, std::vector<Owned<cl_mem>>& parts) const;

  const Api& api_;
  const Program program_;
  const Owned<cl_kernel> function_;
  const ir::ParameterLayout layout_;
  std::vector<ir::Parameter> native_parameters_;
  std::vector<ir::Type> types_;  // By parameter.
  const Traits traits_;
  const uint64_t private_bytes_;
  const bool is_native_;
  const bool has_dynamic_memory_;
  mutable std::mutex mutex_;  // A kernel's arguments are state, from setting them until the launch.
};

// The queue runs in order.
std::unique_ptr<Stream> make_stream(const Api& api, Owned<cl_command_queue> queue);

}  // namespace sarek::backends::opencl
