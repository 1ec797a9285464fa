#include "runtime/launch/kernel_state.h"

#include <algorithm>
#include <utility>

#include "backends/host/host_device.h"
#include "ir/passes/passes.h"

namespace sarek::detail {
namespace {

std::vector<KernelParameter> describe_parameters(const jit::Kernel& kernel) {
  using Kind = KernelParameter::Kind;
  std::vector<KernelParameter> all;
  for (ir::VarId id = 0; id < kernel.ir.parameters.size(); ++id) {
    const ir::Parameter& parameter = kernel.ir.parameters[id];
    const auto& [name, type] = kernel.ir.variables[id];
    const auto* field = parameter.as<ir::Field>();
    if (parameter.is_supplied()) continue;
    if (field == nullptr || field->offset == 0) {
      const auto size = static_cast<size_t>(type.size());
      KernelParameter own{name,
                          type.is_pointer() ? Kind::kPointer
                          : type.is_float() ? Kind::kFloat
                                            : Kind::kInteger,
                          size, size};
      if (parameter.as<ir::SharedOffset>() != nullptr)
        own = {name, Kind::kLocal, sizeof(size_t), sizeof(size_t)};
      if (parameter.as<ir::ImageArgument>() != nullptr) own.kind = Kind::kImage;
      if (parameter.as<ir::SamplerArgument>() != nullptr) own.kind = Kind::kSampler;
      if (field != nullptr)
        own = {name.substr(0, name.rfind('+')), Kind::kStruct, field->whole_bytes,
               field->whole_alignment};
      const size_t end = all.empty() ? 0 : all.back().offset + all.back().size;
      own.offset = (end + own.alignment - 1) / own.alignment * own.alignment;
      all.push_back(std::move(own));
    }
    if (type.is_pointer())
      all.back().pointers.push_back(
          {field != nullptr ? field->offset : 0, kernel.uses[id].reads, kernel.uses[id].writes});
  }
  return all;
}

}  // namespace

KernelState::KernelState(std::shared_ptr<const jit::Kernel> loaded, policy::Policy& governing)
    : kernel(std::move(loaded)),
      policy(&governing),
      parameters(describe_parameters(*kernel)),
      takes_plain_arguments(std::ranges::all_of(kernel->ir.parameters, &ir::Parameter::is_plain)),
      has_images(std::ranges::any_of(kernel->ir.parameters, [](const ir::Parameter& one) {
        return one.as<ir::ImagePart>() != nullptr || one.as<ir::SamplerArgument>() != nullptr ||
               one.as<ir::ImageArgument>() != nullptr || one.as<ir::TextureReference>() != nullptr;
      })) {}

std::unique_ptr<KernelState> KernelState::form_of(ir::Kernel changed) const {
  auto form = std::make_unique<KernelState>(
      std::make_shared<jit::Kernel>(kernel->engine, std::move(changed), nullptr,
                                    jit::Kernel::Origin::kSource, kernel->policy_id),
      *policy);
  form->variables = variables;
  form->logs = logs;
  return form;
}

const KernelState& KernelState::with_global_offset() const {
  std::call_once(global_offset_.made, [&] {
    if (std::optional<ir::Kernel> shifted = ir::with_global_offset(kernel->ir))
      global_offset_.state = form_of(*std::move(shifted));
  });
  return global_offset_.state ? *global_offset_.state : *this;
}

const KernelState& KernelState::with_fixed_formats(std::span<const uint32_t> values) const {
  MutexLock lock(mutex_);
  Form& form = fixed_formats_[absl::InlinedVector<uint32_t, 8>(values.begin(), values.end())];
  lock.unlock();
  std::call_once(form.made, [&] {
    const backends::DefaultFloatMode mode;  // For folding constants.
    form.state = form_of(ir::with_fixed_formats(kernel->ir, values));
  });
  return *form.state;
}

const KernelState& KernelState::with_pointer_offsets() const {
  std::call_once(pointer_offsets_.made,
                 [&] { pointer_offsets_.state = form_of(ir::with_pointer_offsets(kernel->ir)); });
  return *pointer_offsets_.state;
}

}  // namespace sarek::detail
