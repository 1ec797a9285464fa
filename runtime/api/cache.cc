#include "sarek/cache.h"

#include "jit/cache/disk_cache.h"
#include "policy/environment.h"
#include "runtime/api/errors.h"

namespace sarek {

CacheInfo cache_info() {
  const auto [folder, max_bytes] = policy::CacheSettings::from_environment();
  const auto [entries, bytes] = jit::DiskCache(folder, max_bytes).usage();
  return {folder, entries, bytes, max_bytes};
}

CacheInfo clear_cache() {
  const auto [folder, max_bytes] = policy::CacheSettings::from_environment();
  const auto [entries, bytes] = detail::value_or_throw(jit::DiskCache(folder, max_bytes).clear());
  return {folder, entries, bytes, max_bytes};
}

}  // namespace sarek
