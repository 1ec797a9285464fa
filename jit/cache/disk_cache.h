// Entries that outlive the process. Any number of threads and processes may share a
// folder: an entry is written under a name of its own and then renamed, and is checked whenever it
// is read. Whatever goes wrong with the disk makes a miss, and never an error.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "ir/support/mutex.h"

namespace sarek::jit {

class DiskCache {
 public:
  struct Usage {
    uint64_t entries = 0;
    uint64_t bytes = 0;
  };

  // With an empty folder or no bytes, nothing is kept.
  DiskCache(std::filesystem::path folder, uint64_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  bool is_on() const { return !folder_.empty() && max_bytes_ != 0; }

  // A key is a digest.
  std::optional<std::string> find(const std::string& key) const;
  void store(const std::string& key, const std::string& contents);

  // These two see only the cache's own files, whatever else the folder holds.
  Usage usage() const;
  absl::StatusOr<Usage> clear() const;

 private:
  bool make_room(uint64_t bytes);

  const std::filesystem::path folder_;
  const uint64_t max_bytes_;
  Mutex mutex_;
  // What this process may write before it looks at the folder again.
  uint64_t room_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace sarek::jit
