// A loop that reuses a scratch buffer launches one kernel on it again and again, and discards
// nothing in between.
#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "ir/expr.h"

namespace sarek::jit {

struct Launch;

// For the launches of one kernel. Thread-safe.
class OverwriteCheck {
 public:
  // Whether `later` certainly stores every byte that `earlier` stores through that parameter.
  bool overwrites(const Launch& later, const Launch& earlier, ir::VarId parameter) const;

 private:
  mutable std::once_flag analysed_;
  // For each parameter, those that decide whether and where it is stored to. None if data or a
  // float does.
  mutable std::vector<std::optional<std::vector<ir::VarId>>> deciders_;
};

}  // namespace sarek::jit
