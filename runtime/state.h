// What the public handles refer to.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/registry.h"
#include "jit/fuser.h"
#include "jit/transfer_kernels.h"
#include "runtime/allocation.h"
#include "runtime/errors.h"
#include "sarek/queue.h"

namespace sarek::detail {

struct DeviceState {
  DeviceState(std::string name, std::unique_ptr<backends::Device> device,
              const DeviceOptions& chosen, policy::Policy& governing);

  const std::shared_ptr<jit::Engine> engine;
  const DeviceInfo info;
  const DeviceOptions options;
  policy::Policy& policy;
  const jit::TransferKernels transfers;
  jit::Fuser fuser;
  policy::Explainer explainer;
};

struct KernelState {
  std::shared_ptr<const jit::Kernel> kernel;
  policy::Policy* policy;
};

struct ModuleState {
  struct Entry {
    std::string name;
    absl::StatusOr<KernelState> kernel;
  };

  std::string origin;
  std::vector<Entry> entries;
};

struct Access {
  template <typename Handle, typename State>
  static Handle make(std::shared_ptr<State> state) {
    Handle handle;
    handle.state_ = std::move(state);
    return handle;
  }

  template <typename Handle>
  static const auto& state(const Handle& handle) {
    if (!handle.state_)
      fail(ErrorCode::kInvalidArgument, "a handle was used after it was moved from");
    return handle.state_;
  }

  static AnyBuffer make_buffer(std::shared_ptr<Allocation> allocation, Element element,
                               size_t bytes);
  static Element element(const AnyBuffer& buffer) { return buffer.element_; }
  // Fails unless the buffer belongs to `engine`.
  static absl::StatusOr<jit::View> view(const AnyBuffer& buffer, const jit::Engine& engine);

  // Adds an argument to a launch, or says why it does not suit the next parameter.
  static absl::Status bind(const Argument& argument, jit::Launch& launch);
};

// Throws if this build has none of that name.
const backends::Registration& find_backend(std::string_view name);

// Throws unless the geometry and the arguments suit the kernel, and all belong to `device`.
jit::Launch check_launch(const DeviceState& device, const Kernel& kernel, const Geometry& geometry,
                         std::span<const Argument> arguments);

}  // namespace sarek::detail
