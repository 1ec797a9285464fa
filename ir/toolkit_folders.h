// Build files name the folder of NVIDIA's headers, but those do not go with Sarek's.
#pragma once

#include <filesystem>

namespace sarek::ir {

// Not if the C library's are there, too.
inline bool holds_nvidias_headers(const std::filesystem::path& folder) {
  std::error_code ignored;
  return exists(folder / "crt/host_config.h", ignored) && !exists(folder / "stdio.h", ignored);
}

}  // namespace sarek::ir
