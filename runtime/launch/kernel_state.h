// What a Kernel handle refers to.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "policy/policy.h"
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

  const std::shared_ptr<const jit::Kernel> kernel;
  policy::Policy* const policy;
  const ParameterTable table{*kernel};
  const std::vector<KernelParameter> parameters;  // As the source has them.
  const bool takes_plain_arguments;
  // Its module fills these.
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
};

}  // namespace sarek::detail
