#include "backends/registry.h"

#include "backends/cpu/cpu_device.h"
#include "backends/interpreter/interpreter_device.h"

namespace sarek::backends {
namespace {

template <absl::StatusOr<std::unique_ptr<Device>> (*kOpen)()>
absl::StatusOr<std::unique_ptr<Device>> open_only_device(int index) {
  if (index != 0) return absl::NotFoundError("it has only the index 0");
  return kOpen();
}

constexpr Registration kBackends[] = {
    {"cpu", open_only_device<cpu::open_device>},
    {"interpreter", open_only_device<interpreter::open_device>},
};

}  // namespace

std::span<const Registration> registered_backends() { return kBackends; }

}  // namespace sarek::backends
