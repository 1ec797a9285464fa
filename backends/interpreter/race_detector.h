// Finds two accesses to one byte, by different threads, that no barrier orders.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "ir/stmt.h"

namespace sarek::backends::interpreter {

// For one kind of memory, in a launch whose groups run one after another.
class RaceDetector {
 public:
  enum class Kind : uint8_t { kRead, kWrite, kAtomic };

  struct Access {
    uint64_t group = 0;
    uint32_t thread = 0;  // In its group.
    const ir::Stmt* stmt = nullptr;
    uint64_t warp_epoch = 0;  // When its thread last synchronised with lanes of its warp.
    uint64_t epoch = 0;
  };

  // What the running group has done so far comes before all that it does from now on.
  void pass_barrier() { ++epoch_; }
  void forget() { bytes_.clear(); }

  // Returns an earlier access that this one races with.
  std::optional<Access> record(const std::byte* at, int size, Kind kind, Access access) {
    access.epoch = epoch_;
    const auto races = [&](const Access& other) {
      const bool follows_in_warp = other.thread / ir::kWarpSize == access.thread / ir::kWarpSize &&
                                   other.warp_epoch < access.warp_epoch;
      return other.stmt != nullptr &&
             (other.group != access.group ||
              (other.epoch == epoch_ && other.thread != access.thread && !follows_in_warp));
    };
    for (const std::byte* byte = at; byte != at + size; ++byte) {
      History& history = bytes_[byte];
      for (const Kind other : {Kind::kRead, Kind::kWrite, Kind::kAtomic}) {
        if (other == kind && kind != Kind::kWrite) continue;
        for (const Access& earlier : history.of[static_cast<int>(other)]) {
          if (races(earlier)) return earlier;
        }
      }
      // Two witnesses are enough: whoever races with one of many races with the first of another
      // group, or with one of two threads of this epoch.
      auto& [first, second] = history.of[static_cast<int>(kind)];
      if (first.stmt == nullptr || (first.group == access.group && first.epoch != epoch_)) {
        first = access;
      } else if (races(first)) {
        second = access;
      }
    }
    return std::nullopt;
  }

 private:
  struct History {
    Access of[3][2];  // By kind.
  };

  absl::flat_hash_map<const std::byte*, History> bytes_;
  uint64_t epoch_ = 0;
};

}  // namespace sarek::backends::interpreter
