// Whether kernels may be fused, apart from whether that can be proved. Only code grants, and
// nothing withdraws a grant; switches and the environment only restrict.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "ir/support/bounded_cache.h"
#include "ir/support/mutex.h"
#include "policy/environment.h"

namespace sarek::policy {

// A way in which fused results may differ from unfused ones.
enum class Deviation : uint8_t { kCrossKernelContraction };

struct Backend {
  std::string name;
  bool contracts = false;  // Its compiler may contract across the members of a fused kernel.
  bool inexact = false;    // It does not obey its floating-point mode.
};

struct KernelRef {
  uint64_t id;  // Positive. Names can repeat, so they only label messages.
  absl::string_view name;
};

struct Permission {
  bool allowed = true;
  std::string reason = {};  // Why not, or which grants it rests on. Empty if it needs none.
  // Even if not allowed, they may take ranges of one launch's groups, which changes no rounding.
  bool may_lie_side_by_side = true;
};

// Thread-safe.
class Policy {
 public:
  static constexpr uint64_t kWholeProcess = 0;

  static Policy& of_process();
  explicit Policy(Environment environment) : environment_(std::move(environment)) {}

  const Environment& environment() const { return environment_; }

  // `scope` is a kernel's id or kWholeProcess. Refuses a blank reason.
  absl::Status grant(uint64_t scope, Deviation deviation, absl::string_view reason);

  // Switching on only undoes switching off.
  void set_backend_enabled(const std::string& backend, bool enabled);

  // For good.
  void keep_unfused(uint64_t kernel);

  // Whether `consumer` may run in `producer`'s threads. The pair holds what both kernels hold.
  Permission decide_pair(const Backend& backend, KernelRef producer, KernelRef consumer);

  // The same for any two kernels, which only the process's grants can allow.
  bool available(const Backend& backend) const;

  // Changes whenever an answer may.
  uint64_t generation() const { return generation_; }

  // How many pairs were decided and not found in the cache.
  uint64_t pairs_decided() const;

 private:
  using PairKey = std::tuple<std::string, bool, bool, uint64_t, uint64_t>;

  void forget_pairs() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Permission decide(const Backend& backend, KernelRef producer, KernelRef consumer) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Environment environment_;
  std::atomic<uint64_t> generation_ = 0;
  mutable Mutex mutex_;
  absl::flat_hash_map<std::pair<uint64_t, Deviation>, std::string> grants_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<std::string> switched_off_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<uint64_t> kept_unfused_ ABSL_GUARDED_BY(mutex_);
  BoundedCache<Permission, PairKey> pairs_ ABSL_GUARDED_BY(mutex_){1 << 13};
  uint64_t pairs_decided_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace sarek::policy
