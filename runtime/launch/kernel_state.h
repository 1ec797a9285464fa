// What a Kernel handle refers to.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/container/node_hash_map.h"
#include "policy/policy.h"
#include "runtime/launch/image_state.h"
#include "runtime/launch/message_channel.h"
#include "runtime/launch/parameter_table.h"

namespace sarek::detail {

// A parameter that each queue binds to its own records of a channel.
struct LogParameter {
  ir::VarId id;
  std::shared_ptr<MessageChannel> channel;
};

// Thread-safe, once its module has handed it out.
class KernelState {
 public:
  KernelState(std::shared_ptr<const jit::Kernel> loaded, policy::Policy& governing);

  // Forms of it with more parameters; see ir/passes/passes.h. The first is this one, if it has no
  // use for an offset.
  const KernelState& with_global_offset() const;
  const KernelState& with_pointer_offsets() const;
  const KernelState& with_fixed_formats(std::span<const uint32_t> values) const;

  const std::shared_ptr<const jit::Kernel> kernel;
  policy::Policy* const policy;
  const ParameterTable table{*kernel};
  const std::vector<KernelParameter> parameters;  // As the source has them.
  const bool takes_plain_arguments;
  const bool has_images;  // Or samplers.
  // Its module fills these.
  std::vector<std::shared_ptr<const TextureSlot>> textures;
  // The same kernel as native code, for the textures that a driver has made. It may give null.
  std::function<const KernelState*()> find_native_form;
  std::vector<AnyBuffer> variables;
  std::vector<LogParameter> logs;

 private:
  struct Form {
    std::once_flag made;
    std::unique_ptr<KernelState> state;
  };

  std::unique_ptr<KernelState> form_of(ir::Kernel changed) const;

  mutable Form global_offset_;
  mutable Form pointer_offsets_;
  mutable Mutex mutex_;
  // Commands point at these, so they live as long as the module does, like a template's instances.
  mutable absl::node_hash_map<absl::InlinedVector<uint32_t, 8>, Form> fixed_formats_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace sarek::detail
