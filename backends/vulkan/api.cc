#include "backends/vulkan/api.h"

namespace sarek::backends::vulkan {
namespace {

constexpr driver::NamedError kErrors[] = {
    {SAREK_NAMED(VK_NOT_READY)},
    {SAREK_NAMED(VK_TIMEOUT)},
    {SAREK_NAMED(VK_INCOMPLETE)},
    {SAREK_NAMED(VK_ERROR_OUT_OF_HOST_MEMORY), absl::StatusCode::kResourceExhausted},
    {SAREK_NAMED(VK_ERROR_OUT_OF_DEVICE_MEMORY), absl::StatusCode::kResourceExhausted},
    {SAREK_NAMED(VK_ERROR_TOO_MANY_OBJECTS), absl::StatusCode::kResourceExhausted},
    {SAREK_NAMED(VK_ERROR_DEVICE_LOST), absl::StatusCode::kAborted},
    {SAREK_NAMED(VK_ERROR_INITIALIZATION_FAILED)},
    {SAREK_NAMED(VK_ERROR_MEMORY_MAP_FAILED)},
    {SAREK_NAMED(VK_ERROR_LAYER_NOT_PRESENT)},
    {SAREK_NAMED(VK_ERROR_FEATURE_NOT_PRESENT)},
    {SAREK_NAMED(VK_ERROR_INCOMPATIBLE_DRIVER)},
    {SAREK_NAMED(VK_ERROR_UNKNOWN)},
};
#undef SAREK_NAMED

}  // namespace

absl::StatusOr<const Api*> Api::load() {
  return driver::load_once<Api>([] { return std::vector<std::string>{"libvulkan.so.1"}; },
                                "Vulkan's loader");
}

absl::Status Api::explain(const std::string& call, int result) {
  return driver::explain_by(kErrors, call, result);
}

}  // namespace sarek::backends::vulkan
