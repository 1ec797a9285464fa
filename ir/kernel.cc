#include "ir/kernel.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace sarek::ir {

VarId Kernel::add_variable(std::string hint, Type type) {
  variables.push_back({std::move(hint), type});
  return static_cast<VarId>(variables.size() - 1);
}

VarId Kernel::add_parameter(std::string hint, Type type, Parameter parameter) {
  parameters.push_back(std::move(parameter));
  return add_variable(std::move(hint), type);
}

uint32_t Kernel::add_file(const std::string& path) {
  const auto index = static_cast<uint32_t>(std::ranges::find(files, path) - files.begin());
  if (index == files.size()) files.push_back(path);
  return index;
}

uint64_t Kernel::static_bytes(AddressSpace space) const {
  uint64_t total = 0;
  for (const Array& array : arrays) total += array.space == space ? array.bytes() : 0;
  return total;
}

std::string Kernel::place(Location location) const {
  if (location.line == 0 || location.file >= files.size()) return name;
  return absl::StrCat(files[location.file], ":", location.line);
}

ParameterLayout::ParameterLayout(const Kernel& kernel) {
  for (VarId id = 0; id < kernel.parameters.size(); ++id) {
    const Field* field = kernel.native ? kernel.parameters[id].as<Field>() : nullptr;
    if (field != nullptr && field->offset != 0) {
      offsets.push_back(size - field->whole_bytes + field->offset);
      continue;
    }
    const uint32_t width = kernel.variables[id].type.size();
    const uint32_t alignment = field != nullptr ? field->whole_alignment : width;
    offsets.push_back((size + alignment - 1) / alignment * alignment);
    size = offsets.back() + (field != nullptr ? field->whole_bytes : width);
  }
}

}  // namespace sarek::ir
