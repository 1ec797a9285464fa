// Finds two accesses to one byte, by different threads, that neither a barrier nor device
// fences order.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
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
  // A fence releases what its warp has done, and its group before the last barrier. An atomic, on
  // any address, acquires all that has been released, likewise. That is more order than a memory
  // model gives, so it reports no race that is none.
  void pass_fence(Access by) { fences_[by.group].note(by, epoch_); }
  void pass_atomic(Access by) { atomics_[by.group].note(by, epoch_); }
  void forget() { *this = {}; }

  // Returns an earlier access that this one races with.
  std::optional<Access> record(const std::byte* at, int size, Kind kind, Access access) {
    access.epoch = epoch_;
    const auto races = [&](const Access& other) {
      const bool follows_in_warp = other.thread / ir::kWarpSize == access.thread / ir::kWarpSize &&
                                   other.warp_epoch < access.warp_epoch;
      return other.stmt != nullptr && !is_handed_over(other, access) &&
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
      if (first.stmt == nullptr || is_handed_over(first, access) ||
          (first.group == access.group && first.epoch != epoch_)) {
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

  // When a group has passed statements of one kind.
  struct Passages {
    uint64_t first = UINT64_MAX;
    uint64_t last = 0;
    absl::flat_hash_set<uint32_t> warps;  // That ever have.

    void note(const Access& by, uint64_t epoch) {
      first = std::min(first, epoch);
      last = epoch;
      warps.insert(by.thread / ir::kWarpSize);
    }
    bool has_warp_of(const Access& access) const {
      return warps.contains(access.thread / ir::kWarpSize);
    }
  };

  bool is_handed_over(const Access& earlier, const Access& later) const {
    if (fences_.empty()) return false;
    const auto fences = fences_.find(earlier.group);
    const auto atomics = atomics_.find(later.group);
    if (fences == fences_.end() || atomics == atomics_.end()) return false;
    const Passages& release = fences->second;
    const Passages& acquire = atomics->second;
    // An atomic is itself what the later one has seen.
    const bool is_released = release.last > earlier.epoch || earlier.stmt->is<ir::Atomic>() ||
                             (release.last == earlier.epoch && release.has_warp_of(earlier));
    return is_released && (acquire.first < later.epoch || acquire.has_warp_of(later));
  }

  absl::flat_hash_map<const std::byte*, History> bytes_;
  absl::flat_hash_map<uint64_t, Passages> fences_;  // By group.
  absl::flat_hash_map<uint64_t, Passages> atomics_;
  uint64_t epoch_ = 0;
};

}  // namespace sarek::backends::interpreter
