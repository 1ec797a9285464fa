#include "runtime/compat/cuda/image.h"

#include <cstring>
#include <nlohmann/json.hpp>

namespace sarek::tooling {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(UnitSource, command, build_options, working_directory, files)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(UnitCode::Kernel, name, refusal, shared_bytes,
                                                private_bytes, max_threads, has_dynamic_shared,
                                                lacks_definition, synchronises_grid)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(UnitCode::ManagedVariable, bytes, contents)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(UnitCode, kernels, variables, textures,
                                                managed_variables, source)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceCode, ir_text, units)

}  // namespace sarek::tooling

namespace sarek::cuda {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Image, code, unit_ids)

constexpr std::string_view kImageMark = "SAREKCU1";

std::string write_image(const Image& image) {
  std::string map;
  nlohmann::json::to_cbor(image, map);
  const uint64_t length = map.size();
  return std::string(kImageMark).append(reinterpret_cast<const char*>(&length), sizeof length) +
         map;
}

std::optional<Image> read_image(const char* start, size_t room) {
  uint64_t length = 0;
  constexpr size_t kHeader = kImageMark.size() + sizeof length;
  if (room < kHeader || std::string_view(start, kImageMark.size()) != kImageMark)
    return std::nullopt;
  std::memcpy(&length, start + kImageMark.size(), sizeof length);
  if (length > room - kHeader) return std::nullopt;
  try {
    Image image = nlohmann::json::from_cbor(std::string_view(start + kHeader, length)).get<Image>();
    const size_t count = image.code.units.size();
    if (image.unit_ids.empty() ? count != 1 : count != image.unit_ids.size()) return std::nullopt;
    return image;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

std::vector<Image> find_images(std::string_view file) {
  std::vector<Image> images;
  for (size_t at = file.find(kImageMark); at != std::string_view::npos;
       at = file.find(kImageMark, at + 1)) {
    if (std::optional<Image> image = read_image(&file[at], file.size() - at))
      images.push_back(*std::move(image));
  }
  return images;
}

}  // namespace sarek::cuda
