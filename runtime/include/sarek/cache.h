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

// Describes the folder that the environment names now. Thread-safe.
SAREK_API CacheInfo cache_info();

// Removes the entries and no other file, and returns what was removed. Other threads and processes
// may use the cache meanwhile.
SAREK_API CacheInfo clear_cache();

}  // namespace sarek
