#include "runtime/compat/opencl/program_binary.h"

#include <zlib.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string_view>

#include "absl/strings/str_format.h"

namespace sarek::opencl {
namespace {

using Bytes = std::span<const unsigned char>;

std::string header_for(Bytes body) {
  return absl::StrFormat("Sarek OpenCL program 1 %08x\n", crc32_z(0, body.data(), body.size()));
}

}  // namespace

std::vector<unsigned char> ProgramBinary::encode() const {
  if (type == CL_PROGRAM_BINARY_TYPE_NONE) return {};
  nlohmann::json all = {{"type", type}, {"units", nlohmann::json::array()}};
  for (const auto& [text, options] : units) {
    all["units"].push_back({{"text", text},
                            {"options", options.build_options},
                            {"headers", options.headers},
                            {"directory", options.working_directory.string()}});
  }
  std::vector<unsigned char> bytes = nlohmann::json::to_cbor(all);
  const std::string header = header_for(bytes);
  bytes.insert(bytes.begin(), header.begin(), header.end());
  return bytes;
}

std::optional<ProgramBinary> ProgramBinary::decode(Bytes bytes) try {
  const Bytes body = bytes.subspan(std::min(bytes.size(), header_for({}).size()));
  if (!std::ranges::equal(header_for(body), bytes.first(bytes.size() - body.size())))
    return std::nullopt;
  const nlohmann::json all = nlohmann::json::from_cbor(body.begin(), body.end());
  ProgramBinary binary{all.at("type")};
  for (const nlohmann::json& unit : all.at("units")) {
    binary.units.push_back({unit.at("text"),
                            {.headers = unit.at("headers"),
                             .build_options = unit.at("options"),
                             .working_directory = unit.at("directory").get<std::string>()}});
  }
  const bool has_type = binary.type == CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT ||
                        binary.type == CL_PROGRAM_BINARY_TYPE_LIBRARY ||
                        binary.type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE;
  return has_type && !binary.units.empty() ? std::optional(std::move(binary)) : std::nullopt;
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

}  // namespace sarek::opencl
