// What the public handles refer to.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "backends/registry.h"
#include "jit/fuser.h"
#include "jit/transfer_kernels.h"
#include "runtime/errors.h"
#include "runtime/issuer.h"
#include "runtime/native_registry.h"
#include "sarek/submission.h"

namespace sarek::detail {

struct DeviceState {
  DeviceState(std::string name, std::shared_ptr<jit::Engine> started, const DeviceOptions& chosen,
              policy::Policy& governing, policy::Compilation compilation);

  std::vector<std::shared_ptr<QueueState>> live_queues();

  // The source of an upload loses its const here, but is only read.
  HostSide host_side(std::span<const std::byte> bytes) {
    return {{const_cast<std::byte*>(bytes.data()), bytes.size()}, pinned.find(bytes)};
  }

  const std::shared_ptr<jit::Engine> engine;
  const DeviceInfo info;
  const DeviceOptions options;
  policy::Policy& policy;
  const jit::TransferKernels transfers;
  jit::Fuser fuser;
  policy::Explainer explainer;
  // For the command, which sets it while no queue has work. Told whether the group is fused.
  std::function<void(const jit::Group&, bool)> on_group;
  NativeRegistry natives;
  PinnedRegistry pinned;
  std::mutex queues_mutex;  // Guards the next.
  std::vector<std::weak_ptr<QueueState>> queues;
  std::mutex upload_mutex;         // Guards what follows.
  std::optional<Issuer> uploader;  // For uploads that belong to no queue.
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
    if (!handle.state_) refuse_moved_handle();
    return handle.state_;
  }
  [[noreturn]] static void refuse_moved_handle();

  static AnyBuffer make_buffer(const jit::View& view, Element element);
  static Element element(const AnyBuffer& buffer) { return buffer.element_; }
  // Its storage is null if the buffer was never allocated.
  static jit::View view(const AnyBuffer& buffer);
  // Fails unless the buffer belongs to `engine`.
  static absl::StatusOr<jit::View> view(const AnyBuffer& buffer, const jit::Engine& engine);

  // Adds an argument to a launch, or says why it does not suit the next parameter.
  static absl::Status bind(const Argument& argument, jit::Launch& launch);
  // Fails unless it is a number that a parameter of this type takes.
  static absl::StatusOr<ir::Bits> number(const Argument& argument, ir::Type type);
  static bool is_negative(const Argument& argument) {
    return argument.kind_ == Argument::Kind::kSigned && static_cast<int64_t>(argument.integer_) < 0;
  }
  // Null if it is something else.
  static const AnyBuffer* buffer(const Argument& argument) { return argument.buffer_; }
  static const Kernel* entry(const Argument& argument) { return argument.entry_; }

  static std::pair<SlotId, const AnyBuffer*> parts(const Binding& binding) {
    return {binding.slot_, binding.buffer_};
  }
  static ExternalStep external_step(void* stream, const ExternalViews& views) {
    return {stream, views};
  }
};

// Throws if this build has none of that name.
const backends::Registration& find_backend(std::string_view name);

// These throw, too.
Device make_device(std::string name, std::unique_ptr<backends::Device> device,
                   const DeviceOptions& options, policy::Policy& policy);
uint64_t checked_bytes(Element element, size_t count);
jit::View view_for(const char* operation, const AnyBuffer& buffer, const DeviceState& device);
void check_copy(const DeviceState& device, const AnyBuffer& from, const AnyBuffer& to);
void check_external(const DeviceState& device, const ExternalUses& uses,
                    const std::function<void(const ExternalStep&)>& callback);

absl::StatusOr<ir::Geometry> check_geometry(const Geometry& geometry, const jit::Kernel& kernel);

// Throws unless the geometry and the arguments suit the kernel, and all belong to `device`.
jit::Launch check_launch(const DeviceState& device, const Kernel& kernel, const Geometry& geometry,
                         std::span<const Argument> arguments);

}  // namespace sarek::detail
