// The texts of a device's kernels, from which a profile quotes. A file that no module has brought,
// as with IR text, is read from the disk.
#pragma once

#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "jit/kernel/kernel.h"

namespace sarek::detail {

// Thread-safe.
class SourceLines {
 public:
  using Files = std::map<std::string, std::string>;  // Texts by path.

  void add(const jit::Kernel& kernel, std::shared_ptr<const Files> files);

  // Both give {"file", "first", "lines"}, with no lines if the text is unknown. The first is for a
  // place, "file:line", and the second for all from the kernel's first access to its last.
  nlohmann::json at(const jit::Kernel& kernel, const std::string& place);
  nlohmann::json around_accesses(const jit::Kernel& kernel);

 private:
  nlohmann::json quote(const jit::Kernel& kernel, const std::string& file, uint32_t first,
                       uint32_t last);

  Mutex mutex_;
  BoundedCache<std::shared_ptr<const Files>> files_ ABSL_GUARDED_BY(mutex_){1 << 16};
};

}  // namespace sarek::detail
