// What the API's calls share. All of these throw.
#pragma once

#include "backends/registry.h"
#include "runtime/api/errors.h"
#include "runtime/execute/device_state.h"
#include "runtime/launch/access.h"
#include "runtime/launch/binder.h"

namespace sarek::detail {

const backends::Registration& find_backend(std::string_view name);
Device make_device(std::string name, std::unique_ptr<backends::Device> device,
                   const DeviceOptions& options, policy::Policy& policy);

uint64_t checked_bytes(Element element, size_t count);
jit::View view_for(const char* operation, const AnyBuffer& buffer, const DeviceState& device);
void check_copy(const DeviceState& device, const AnyBuffer& from, const AnyBuffer& to);
void check_external(const DeviceState& device, const ExternalUses& uses,
                    const std::function<void(const ExternalStep&)>& callback);
[[noreturn]] void refuse_launch(const Kernel& kernel, const absl::Status& cause);

}  // namespace sarek::detail
