// The kernels and variables of one source.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/frontend/frontend.h"
#include "ir/support/mutex.h"
#include "runtime/api/checks.h"

namespace sarek::detail {

// Thread-safe.
class ModuleState {
 public:
  struct KernelRecord {
    std::string name;
    absl::Status status;  // Why there is no kernel.
    std::unique_ptr<KernelState> kernel;
    bool is_template;
    ir::Declaration declaration;
    std::vector<std::string> aliases = {};
    bool is_supplied = false;
  };

  // `can_instantiate` says that the translation is of a source, and has its snapshot.
  // `quotable` is for a profile, and may be null.
  ModuleState(std::shared_ptr<DeviceState> device, std::string source_name,
              ir::Translation translation, bool can_instantiate,
              std::shared_ptr<const SourceLines::Files> quotable);

  // These four throw. An entry stays where it is.
  const KernelRecord& find(std::string_view name);
  // Ready to be launched.
  const KernelState& kernel(std::string_view name);
  Buffer<std::byte> variable(std::string_view name);
  void bind_variable(std::string_view name, const Buffer<std::byte>& memory);

  void bind_texture(std::string_view name, const std::optional<Image>& image);

  std::vector<const KernelRecord*> entries();
  uint64_t variables_bytes();

  const std::string origin;
  const ModuleProblems problems;
  const std::map<std::string, std::string> headers;

 private:
  struct Variable {
    ir::ModuleVariable declared;
    bool shows_address = false;  // Some kernel may see its address as a number.
    std::optional<Buffer<std::byte>> memory = std::nullopt;  // From its first use on.
  };

  KernelRecord& add(ir::TranslatedKernel translated,
                    std::shared_ptr<const jit::Kernel>& first_native)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  KernelRecord* find_known(std::string_view name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  KernelRecord& find_or_instantiate(std::string_view name) ABSL_LOCKS_EXCLUDED(mutex_);
  const KernelState* native_form_of(const std::string& name) ABSL_LOCKS_EXCLUDED(mutex_);
  Variable& find_variable(std::string_view name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Buffer<std::byte> memory_of(Variable& variable) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Buffer<std::byte> allocate(const Variable& variable) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void relocate(const Buffer<std::byte>& owner, const Buffer<std::byte>& target,
                const std::vector<ir::Relocation>& relocations)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::shared_ptr<DeviceState> device_;
  const std::optional<ir::Source> source_;
  const std::vector<std::string> native_variables_;
  const std::shared_ptr<const SourceLines::Files> quotable_;
  // It is held while a variable gets its first contents, so that nobody sees it without them.
  Mutex mutex_;
  std::deque<KernelRecord> entries_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Variable, std::less<>> variables_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::shared_ptr<TextureSlot>, std::less<>> textures_
      ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::unique_ptr<KernelState>> native_forms_ ABSL_GUARDED_BY(mutex_);
  // For aligned addresses, and for others.
  std::array<std::optional<Kernel>, 2> relocators_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sarek::detail
