// The one way from a call's geometry and arguments to a launch, for queues and submissions alike.
#pragma once

#include <span>
#include <vector>

#include "runtime/launch/kernel_state.h"
#include "runtime/memory/address_map.h"

namespace sarek::detail {

using Expanded = absl::InlinedVector<Argument, 16>;

// For one call. It refers to the arguments that it was given.
class ArgumentBinder {
 public:
  // The values of a launch that `is_recorded` may change later.
  ArgumentBinder(const jit::Engine& engine, AddressMap& addresses, bool is_recorded = false)
      : engine_(engine), addresses_(addresses), is_recorded_(is_recorded) {}
  ArgumentBinder(const ArgumentBinder&) = delete;
  ArgumentBinder& operator=(const ArgumentBinder&) = delete;

  // Takes structs apart, finds pointers by address, adds what the runtime supplies, and checks it
  // all. `launch` is empty. Its logs are left null. Errors do not name the kernel.
  absl::Status bind(const KernelState& given, const Geometry& asked,
                    std::span<const Argument> arguments, jit::Launch& launch);

  // Afterwards: the form of the kernel that is launched, and one argument for each of its
  // parameters.
  const KernelState& kernel() const { return *kernel_; }
  std::span<const Argument> arguments() const { return arguments_; }

 private:
  absl::Status expand(const Geometry& asked, Geometry& geometry);
  absl::Status add_argument(const Argument& argument, Geometry& geometry);
  absl::Status add_struct(const Argument& argument);
  absl::Status add_raw(const std::byte* bytes);
  void add_supplied(const Geometry& asked);
  absl::Status find_images();
  absl::Status find_image(ir::VarId id);
  bool reaches_backwards(const jit::Launch& launch) const;
  void start_at_allocations();

  const jit::Engine& engine_;
  AddressMap& addresses_;
  const bool is_recorded_;
  const KernelState* kernel_ = nullptr;
  std::span<const Argument> arguments_;
  Expanded expanded_;  // Holds them, if they are not those that were given.
  // By address. It has room for all from the start, since arguments point into it.
  absl::InlinedVector<Buffer<std::byte>, 8> found_;
  std::vector<std::shared_ptr<const ImageState>> images_;  // By parameter, if the kernel has any.
  std::vector<ir::VarId> inner_pointers_;  // Found ones that are not at their buffer's start.
};

}  // namespace sarek::detail
