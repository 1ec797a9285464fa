#pragma once

#include <memory>
#include <span>

#include "absl/strings/str_cat.h"
#include "backends/backend.h"

namespace sarek::backends {

using Opened = absl::StatusOr<std::unique_ptr<Device>>;

struct Registration {
  const char* name;
  // Fails with kNotFound past the last device, and with kUnavailable if no device can be used.
  Opened (*open)(int index);
  // Null if the back end has no contexts to adopt.
  Opened (*adopt)(const NativeContext& context) = nullptr;
  // Whether the machine may have a GPU for it. Answers without loading a driver.
  bool (*sees_hardware)() = nullptr;
  // Its driver is known to crash beside others, so not even a listing loads it without hardware.
  bool is_fragile = false;
  // For its only device, if that runs on threads of the host.
  Opened (*open_with_threads)(uint32_t threads) = nullptr;
};

inline absl::Status check_index(int index, size_t count) {
  if (index >= 0 && static_cast<size_t>(index) < count) return absl::OkStatus();
  if (count == 0) return absl::NotFoundError("its driver finds no device");
  return absl::NotFoundError(absl::StrCat("its last index is ", count - 1));
}

// All back ends, those left out of this build too. Of two that have a GPU, the first is better.
std::span<const Registration> registered_backends();

}  // namespace sarek::backends
