// What a compiler found where it looked, so that its result can be kept until that changes.
#pragma once

#include <map>
#include <optional>
#include <string>

namespace sarek::ir {

// Tells a folder, a missing file and each file's contents apart. None for a pipe or a device.
std::optional<std::string> state_of_file(const std::string& path);

using FileStates = std::map<std::string, std::optional<std::string>>;  // By absolute path.

}  // namespace sarek::ir
