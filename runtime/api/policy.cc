#include "sarek/policy.h"

#include <utility>

#include "runtime/api/checks.h"

namespace sarek {
namespace {

void grant_to(policy::Policy& policy, uint64_t scope, Deviation deviation,
              std::string_view reason) {
  switch (deviation) {
    case Deviation::kCrossKernelContraction:
      return detail::check(
          policy.grant(scope, policy::Deviation::kCrossKernelContraction, detail::as_absl(reason)));
  }
  detail::fail(ErrorCode::kInvalidArgument, "there is no such deviation");
}

}  // namespace

void grant(Deviation deviation, std::string_view reason) {
  grant_to(policy::Policy::of_process(), policy::Policy::kWholeProcess, deviation, reason);
}

void Kernel::grant(Deviation deviation, std::string_view reason) const {
  const detail::KernelState& state = *detail::Access::state(*this);
  grant_to(*state.policy, state.kernel->policy_id, deviation, reason);
}

void Kernel::keep_unfused() const {
  const detail::KernelState& state = *detail::Access::state(*this);
  state.policy->keep_unfused(state.kernel->policy_id);
}

void set_fusion_enabled(std::string_view backend, bool enabled) {
  detail::find_backend(backend);
  policy::Policy::of_process().set_backend_enabled(std::string(backend), enabled);
}

bool Device::fusion_available() const {
  const detail::DeviceState& device = *detail::Access::state(*this);
  return device.policy.available(device.fuser.backend);
}

void Device::wait_for_background() const {
  jit::Fuser& fuser = detail::Access::state(*this)->fuser;
  fuser.worker.wait();
  fuser.planning.refill();
}

void Device::on_decision(std::function<void(const Decision&)> callback) const {
  policy::Explainer& explainer = detail::Access::state(*this)->explainer;
  if (!callback) return explainer.set_callback(nullptr);
  explainer.set_callback([callback = std::move(callback)](const policy::Decision& made) {
    callback({made.kernels, made.fused, made.rule, made.reason, made.remedy, made.detail});
  });
}

std::string Decision::to_string() const {
  return policy::Decision{kernels, fused, rule, reason, remedy, detail}.to_string();
}

}  // namespace sarek
