// The disk cache of compiled kernels. docs/cache.md is its manual.
#pragma once

#include <cstdint>
#include <filesystem>

#include "sarek/error.h"

namespace sarek {

struct CacheInfo {
  std::filesystem::path folder;  // Empty if the environment names none.
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;
  std::uint64_t max_bytes = 0;
};

SAREK_API CacheInfo cache_info();

// Returns what was removed. Other processes may use the cache meanwhile.
SAREK_API CacheInfo clear_cache();

}  // namespace sarek
