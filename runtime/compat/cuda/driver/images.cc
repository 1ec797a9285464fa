#include "runtime/compat/cuda/driver/images.h"

#include <algorithm>
#include <fstream>
#include <functional>
#include <iostream>
#include <sstream>

namespace sarek::cuda {
namespace {

constexpr auto kLacksDefinition = &tooling::UnitCode::Kernel::lacks_definition;

bool has_kernel_that(const tooling::UnitCode& unit, const auto& test) {
  return std::ranges::any_of(unit.kernels,
                             [&](const auto& entry) { return std::invoke(test, entry.second); });
}

void warn_of(const Request& request, const tooling::UnitCode::Kernel& kernel) {
  if (kernel.refusal.empty() || request.hides_warnings) return;
  if (request.refuses_warnings) refuse(kernel.refusal);
  std::cerr << "sarek-nvcc: warning: " << kernel.refusal
            << "; its launch fails, unless a GPU's own compiler can take it\n";
}

// The first that the linker would find in the folders that were named.
Words static_libraries_of(const Request& request) {
  Words found;
  for (const std::string& library : request.linker_options) {
    for (const std::string& folder : request.linker_options) {
      if (!library.starts_with("-l") || !folder.starts_with("-L")) continue;
      const std::string path = absl::StrCat(folder.substr(2), "/lib", library.substr(2), ".a");
      if (!std::filesystem::exists(path)) continue;
      found.push_back(path);
      break;
    }
  }
  return found;
}

}  // namespace

bool is_shared_library(std::filesystem::path path) {
  while (path.has_extension() &&
         path.extension().string().find_first_not_of(".0123456789") == std::string::npos)
    path.replace_extension();
  return path.extension() == ".so";
}

Image lower_unit(const Request& request, const Words& clang_command) {
  Image image{tooling::lower_device_code(
                  {{clang_command, request.device_options, std::filesystem::current_path()}},
                  kNominalCapability),
              {}};
  const tooling::UnitCode& unit = image.code.units.front();
  for (const auto& [symbol, kernel] : unit.kernels) {
    if (!request.is_relocatable || !kernel.lacks_definition) warn_of(request, kernel);
  }
  if (request.is_relocatable && (unit.exports_functions || !unit.exported_variables.empty() ||
                                 has_kernel_that(unit, kLacksDefinition)))
    image.unit_ids = {
        absl::StrCat(clang_command.back(), " ", std::hash<std::string>()(write_image(image)))};
  return image;
}

Image to_embed(Image image) {
  tooling::UnitCode& unit = image.code.units.front();
  if (image.unit_ids.empty() &&
      !has_kernel_that(unit, [](const auto& kernel) { return !kernel.refusal.empty(); }))
    unit.source = {};
  return image;
}

std::optional<Image> link_units(const Request& request, const Words& objects) {
  Image linked;
  std::vector<tooling::UnitCode> alone;
  std::vector<tooling::UnitSource> sources;
  for (const Words& paths : {objects, static_libraries_of(request)}) {
    for (const std::string& path : paths) {
      // A shared library has had its own link.
      if (is_shared_library(path)) continue;
      std::ifstream file(path, std::ios::binary);
      for (const Image& image : find_images((std::ostringstream() << file.rdbuf()).str())) {
        // That is the result of -dlink.
        if (image.unit_ids.size() > 1) return std::nullopt;
        if (image.unit_ids.empty() ||
            std::ranges::count(linked.unit_ids, image.unit_ids.front()) != 0)
          continue;
        linked.unit_ids.push_back(image.unit_ids.front());
        sources.push_back(alone.emplace_back(image.code.units.front()).source);
      }
    }
  }
  if (std::ranges::none_of(
          alone, [](const auto& unit) { return has_kernel_that(unit, kLacksDefinition); }))
    return std::nullopt;
  linked.code = tooling::lower_device_code(sources, kNominalCapability);
  for (size_t index = 0; index < alone.size(); ++index) {
    tooling::UnitCode& unit = linked.code.units[index];
    unit.source = {};
    for (const auto& [symbol, kernel] : unit.kernels) {
      if (kernel.lacks_definition) refuse(kernel.refusal, "; no object that is linked has one");
      if (alone[index].kernels[symbol].lacks_definition) warn_of(request, kernel);
    }
  }
  return alone.size() > 1 ? std::optional(std::move(linked)) : std::nullopt;
}

}  // namespace sarek::cuda
