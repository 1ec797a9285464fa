#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace sarek::detail {

// What has gone wrong in a queue's work, until somebody waits for it. Not thread-safe.
class DeferredErrors {
 public:
  static constexpr uint64_t kNoStep = ~uint64_t{0};

  // `position` is the first step whose results may be wrong.
  void add(const absl::Status& error, uint64_t position) {
    if (error.ok()) return;
    later_ += first_.ok() ? 0 : 1;
    first_.Update(error);
    position_ = std::min(position_, position);
  }

  // The error that spoils what depends on this position, which stays to be taken.
  absl::Status through(uint64_t position) const {
    return position_ <= position ? first_ : absl::OkStatus();
  }

  absl::Status take() {
    const DeferredErrors taken = std::exchange(*this, {});
    if (taken.later_ == 0) return taken.first_;
    return {taken.first_.code(),
            absl::StrCat(taken.first_.message(), " (and ", taken.later_, " more after it)")};
  }

 private:
  absl::Status first_;
  int later_ = 0;
  uint64_t position_ = kNoStep;
};

}  // namespace sarek::detail
