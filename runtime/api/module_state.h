// The kernels and variables of one source.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "ir/frontend/frontend.h"
#include "runtime/api/checks.h"

namespace sarek::detail {

// Thread-safe.
class ModuleState {
 public:
  struct KernelRecord {
    std::string name;
    absl::Status status;  // Why there is no kernel.
    std::unique_ptr<KernelState> kernel;
    std::string example_arguments;
    std::vector<std::string> aliases = {};
    bool is_supplied = false;
  };

  // `can_instantiate` says that the translation is of a source, and has its snapshot.
  ModuleState(std::shared_ptr<DeviceState> device, std::string source_name,
              ir::Translation translation, bool can_instantiate);

  // These three throw. An entry stays where it is.
  const KernelRecord& find(std::string_view name);
  // Ready to be launched.
  const KernelState& kernel(std::string_view name);
  Buffer<std::byte> variable(std::string_view name);

  std::vector<const KernelRecord*> entries();

  const std::string origin;
  const std::vector<std::string> launched_instances;

 private:
  struct Variable {
    ir::ModuleVariable declared;
    bool shows_address = false;  // Some kernel may see its address as a number.
    std::optional<Buffer<std::byte>> memory = std::nullopt;  // From its first use on.
  };

  // These need the lock.
  KernelRecord& add(ir::TranslatedKernel translated,
                    std::shared_ptr<const jit::Kernel>& first_native);
  KernelRecord& find_or_instantiate(std::string_view name);
  Buffer<std::byte> memory_of(Variable& variable);
  Buffer<std::byte> allocate(const Variable& variable);
  void relocate(const Buffer<std::byte>& owner, const Buffer<std::byte>& target,
                const std::vector<ir::Relocation>& relocations);

  const std::shared_ptr<DeviceState> device_;
  const std::optional<ir::Source> source_;
  const std::vector<std::string> native_variables_;
  std::mutex mutex_;  // Guards what follows.
  std::deque<KernelRecord> entries_;
  std::map<std::string, Variable, std::less<>> variables_;
  std::array<std::optional<Kernel>, 2> relocators_;  // For aligned addresses, and for others.
};

}  // namespace sarek::detail
