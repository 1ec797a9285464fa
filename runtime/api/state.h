// What the public handles refer to.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "backends/registry.h"
#include "jit/fusion/fuser.h"
#include "jit/kernel/transfer_kernels.h"
#include "runtime/api/errors.h"
#include "runtime/execute/executor.h"
#include "runtime/execute/message_log.h"
#include "runtime/launch/usual_launch.h"
#include "runtime/memory/address_map.h"
#include "sarek/submission.h"

namespace sarek::detail {

class Transcriber;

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
  ir::DeviceTraits traits;  // Only the command changes them, before it loads anything.
  policy::Policy& policy;
  const jit::TransferKernels transfers;
  jit::Fuser fuser;
  policy::Explainer explainer;
  const std::shared_ptr<Transcriber> transcriber;  // Null unless SAREK_CAPTURE is set.
  // For the command, which sets it while no queue has work. Told whether the group is fused.
  std::function<void(const jit::Group&, bool)> on_group;
  AddressMap natives;
  PinnedRegistry pinned;
  // Keeps a launch that writes to a log from coming between its reading and its clearing.
  std::recursive_mutex logs_mutex;
  std::mutex output_mutex;  // Guards the next.
  std::weak_ptr<MessageLog> output;
  std::mutex queues_mutex;  // Guards the next.
  std::vector<std::weak_ptr<QueueState>> queues;
  std::mutex upload_mutex;           // Guards what follows.
  std::optional<Executor> uploader;  // For uploads that belong to no queue.
};

struct KernelState {
  KernelState(std::shared_ptr<const jit::Kernel> loaded, policy::Policy& governing);

  // The twin that takes a global offset. Null if it has no use for one.
  const KernelState* with_offset() const;

  const std::shared_ptr<const jit::Kernel> kernel;
  policy::Policy* const policy;
  const bool takes_plain_arguments;
  const UsualLaunch usual{*kernel};
  // Its module fills these before it hands the kernel out.
  std::vector<AnyBuffer> supplied;  // For the last parameters.
  std::vector<std::shared_ptr<MessageLog>> logs;

 private:
  mutable std::once_flag twin_made_;
  mutable std::unique_ptr<KernelState> twin_;
};

// A launch with one argument for each parameter of the IR.
struct Call {
  // Throws if the arguments do not suit the source's parameters.
  Call(const Kernel& handle, const Geometry& asked, std::span<const Argument> given);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  const KernelState* kernel;
  Geometry geometry;
  std::span<const Argument> arguments;
  std::vector<Argument> expanded = {};  // Holds them, if they are not those that were given.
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
  static Buffer<std::byte> allocate(std::shared_ptr<DeviceState> device, size_t bytes,
                                    const void* contents) {
    const Device handle = make<Device>(std::move(device));
    return contents != nullptr
               ? handle.upload(std::span(static_cast<const std::byte*>(contents), bytes))
               : handle.alloc<std::byte>(bytes);
  }
  static Element element(const AnyBuffer& buffer) { return buffer.element_; }
  static ir::affine::Interval bytes(const AnyBuffer& buffer) {
    return {static_cast<int64_t>(buffer.offset_bytes_),
            static_cast<int64_t>(buffer.offset_bytes_ + buffer.size_bytes_)};
  }
  // Null if the buffer was never allocated, and so is its view's storage.
  static const std::shared_ptr<Allocation>* allocation(const AnyBuffer& buffer) {
    return buffer.owner_ ? &buffer.owner_->allocation : nullptr;
  }
  static jit::View view(const AnyBuffer& buffer);
  // Fails unless the buffer belongs to `engine`.
  static absl::StatusOr<jit::View> view(const AnyBuffer& buffer, const jit::Engine& engine);

  // Adds an argument to a launch, or says why it does not suit the next parameter.
  static absl::Status bind(const Argument& argument, jit::Launch& launch);
  // Each of these gives nothing for an argument of another kind.
  static std::optional<size_t> local_bytes(const Argument& argument) {
    return argument.kind_ == Argument::Kind::kLocal ? std::optional(argument.integer_)
                                                    : std::nullopt;
  }
  static std::optional<int64_t> small_integer(const Argument& argument) {
    const auto value = static_cast<int64_t>(argument.integer_);
    const bool fits = argument.kind_ == Argument::Kind::kSigned ||
                      (argument.kind_ == Argument::Kind::kUnsigned && value >= 0);
    return fits ? std::optional(value) : std::nullopt;
  }
  static std::optional<double> real(const Argument& argument) {
    return argument.kind_ == Argument::Kind::kReal ? std::optional(argument.real_) : std::nullopt;
  }
  static std::optional<std::span<const std::byte>> object(const Argument& argument) {
    if (argument.kind_ != Argument::Kind::kObject) return std::nullopt;
    return std::span(static_cast<const std::byte*>(argument.whole_), argument.integer_);
  }
  static const Fields* fields(const Argument& argument) {
    return argument.kind_ == Argument::Kind::kFields ? static_cast<const Fields*>(argument.whole_)
                                                     : nullptr;
  }
  // It suits a number of any type.
  static Argument from_bits(ir::Bits bits) {
    Argument argument(bits);
    argument.kind_ = Argument::Kind::kBits;
    return argument;
  }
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

// What OpenCL's get_work_dim() gives.
uint32_t dimensions_of(const Geometry& geometry);
absl::StatusOr<ir::Geometry> check_geometry(const Geometry& geometry, const jit::Kernel& kernel);

// Throws unless the geometry and the arguments suit the kernel, and all belong to `device`.
jit::Launch check_launch(const DeviceState& device, const Call& call);
[[noreturn]] void refuse_launch(const ir::Kernel& kernel, absl::string_view cause);

}  // namespace sarek::detail
