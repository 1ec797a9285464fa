#include "runtime/compat/cuda/image.h"

#include <cstring>
#include <nlohmann/json.hpp>
#include <string_view>

namespace sarek::tooling {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceCode::Kernel, name, refusal, shared_bytes, private_bytes,
                                   max_threads, has_dynamic_shared)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceCode, ir_text, architecture, kernels, variables)

}  // namespace sarek::tooling

namespace sarek::cuda {
namespace {

constexpr std::string_view kMark = "SAREKCU1";

}  // namespace

std::string write_image(const tooling::DeviceCode& code) {
  std::string map;
  nlohmann::json::to_cbor(code, map);
  const uint64_t length = map.size();
  return std::string(kMark).append(reinterpret_cast<const char*>(&length), sizeof length) + map;
}

std::optional<tooling::DeviceCode> read_image(const char* image) {
  if (std::string_view(image, kMark.size()) != kMark) return std::nullopt;
  uint64_t length = 0;
  std::memcpy(&length, image + kMark.size(), sizeof length);
  try {
    return nlohmann::json::from_cbor(std::string_view(image + kMark.size() + sizeof length, length))
        .get<tooling::DeviceCode>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace sarek::cuda
