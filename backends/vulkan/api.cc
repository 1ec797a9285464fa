#include "backends/vulkan/api.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace sarek::backends::vulkan {
namespace {

struct Error {
  int result;
  const char* name;
  absl::StatusCode code = absl::StatusCode::kInternal;
};

#define SAREK_NAMED(result) result, #result
constexpr Error kErrors[] = {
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
  const Error* error = std::ranges::find(kErrors, result, &Error::result);
  if (error == std::end(kErrors))
    return absl::InternalError(absl::StrCat(call, ": error ", result));
  return {error->code, absl::StrCat(call, ": ", error->name)};
}

}  // namespace sarek::backends::vulkan
