#include "backends/driver/constant_banks.h"

#include <algorithm>
#include <atomic>

namespace sarek::backends::driver {

uint64_t next_version() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

void ConstantBanks::add(ir::VarId parameter, uint64_t address, uint64_t bytes) {
  banks_.push_back({parameter, address, bytes});
  const MutexLock lock(mutex_);
  contents_.emplace_back();
}

absl::Status ConstantBanks::renew(const Dispatch& dispatch, uint64_t stream, Copy copy) const {
  constexpr size_t kMaxStreams = 32;
  const MutexLock lock(mutex_);
  for (size_t i = 0; i < banks_.size(); ++i) {
    const Binding& variable = dispatch.bindings[banks_[i].parameter];
    if (variable.memory == nullptr) continue;
    Memory& memory = *variable.memory;
    if (uint64_t none = 0; memory.version == 0)
      memory.version.compare_exchange_strong(none, next_version());
    const uint64_t version = memory.version;
    const uint64_t source = memory.start.offset + variable.offset;
    Contents& held = contents_[i];
    if (memory.is_exported || held.version != version || held.source != source ||
        held.streams.size() > kMaxStreams)
      held = {version, source};
    if (std::ranges::count(held.streams, stream) != 0) continue;
    if (absl::Status status =
            copy(banks_[i].address, source, std::min(banks_[i].bytes, variable.size));
        !status.ok())
      return status;
    held.streams.push_back(stream);
  }
  return absl::OkStatus();
}

bool ConstantBanks::copies(const Dispatch& dispatch, const Memory* memory) const {
  return std::ranges::any_of(
      banks_, [&](const Bank& bank) { return dispatch.bindings[bank.parameter].memory == memory; });
}

}  // namespace sarek::backends::driver
