#include "ir/file_states.h"

#include <filesystem>
#include <fstream>
#include <sstream>

#include "ir/source.h"

namespace sarek::ir {

std::optional<std::string> state_of_file(const std::string& path) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path, error);
  if (!exists(status)) return "absent";
  if (is_directory(status)) return "folder";
  if (!is_regular_file(status) || std::filesystem::file_size(path, error) > kMaxSourceBytes)
    return std::nullopt;
  const std::ifstream file(path, std::ios::binary);
  if (!file) return "unreadable";
  std::ostringstream text;
  text << "file " << file.rdbuf();
  return std::move(text).str();
}

}  // namespace sarek::ir
