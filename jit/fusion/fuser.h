// Groups launches, and gets each group's fused kernel ready, in the background if it may.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "jit/fusion/fusion.h"

namespace sarek::jit {

// Collects decisions for the caller to publish. Null when nobody listens.
using Log = std::vector<policy::Decision>*;

// One per device. Thread-safe.
class Fuser {
 public:
  // Whether a caller would rather wait for proofs and code than run launches unfused.
  enum class Patience : uint8_t { kAsConfigured, kWaits };

  struct Offer {
    std::shared_ptr<const Fusion> fusion = nullptr;  // With code for the launch. Otherwise null.
    const Launch* launch = nullptr;  // It replaces the members, and borrows their storage.
    bool is_pending = false;         // Asking again may give one, after progress.
    bool has_just_failed = false;
  };

  Fuser(std::shared_ptr<Engine> engine, policy::Policy& policy, policy::Backend backend,
        policy::Compilation compilation);

  const policy::Backend& backend() const { return grouper_.backend(); }
  bool verifies() const { return verifies_; }
  bool waits(Patience patience) const { return patience == Patience::kWaits || !is_in_background_; }

  // `launches` is not empty.
  Group next_group(Members launches, bool explains, Patience patience = Patience::kAsConfigured) {
    return grouper_.next_group(launches, explains, waits(patience) ? nullptr : &worker_);
  }

  // Faster, for a group that is issued at once and that nobody asks about.
  Group recall_group(Members launches, GroupMemo& memo) {
    return grouper_.recall_group(launches, memo, is_in_background_ ? &worker_ : nullptr);
  }

  // For a group that can fuse. The offer's launch is `launch`, or else in the group's memo.
  Offer fuse(const Group& group, IsDead is_dead, Launch& launch, Log log,
             Patience patience = Patience::kAsConfigured);

  // The group's fused launch could not be built, or was not accepted. It is not tried again.
  // Returns false if it only is not in a frozen cache, which may hold it for other launches.
  bool record_failure(const Group& group, const absl::Status& cause, Log log);

  uint64_t progress() const { return worker_.progress(); }
  void wait_for_background() { worker_.wait(); }

  // Has `observer` called with each fused kernel that is made from now on, under a lock.
  void observe(std::function<void(const Kernel&)> observer);

 private:
  struct Failure {
    std::string cause;
    bool is_known;  // To some caller of fuse(), or found by one.
  };

  std::optional<Offer> earlier_failure(const Group& group, Log log);
  std::shared_ptr<const Fusion> find(const CacheKey& key);
  std::shared_ptr<const Fusion> make(const CacheKey& key, const Verdict& verdict, Members members);
  void keep(const CacheKey& key, const std::shared_ptr<const Fusion>& fusion);
  void compile_in_background(const CacheKey& key, const Group& group);

  const bool is_frozen_;
  const bool is_in_background_;
  const bool keeps_stores_;
  const bool verifies_;
  LazyKernels lazy_kernels_;
  Grouper grouper_;
  std::atomic<uint64_t> failure_count_ = 0;
  std::mutex mutex_;  // Guards the next three.
  BoundedCache<std::shared_ptr<const Fusion>> fusions_{1024};
  BoundedCache<Failure> failures_{4096};
  std::function<void(const Kernel&)> observer_;
  Worker worker_;  // Its jobs use all the rest.
};

}  // namespace sarek::jit
