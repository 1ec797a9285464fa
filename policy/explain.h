// Tells users what was decided, and why.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"

namespace sarek::policy {

struct Decision {
  std::vector<std::string> kernels;  // In launch order.
  bool fused = false;
  std::string rule;
  std::string reason;

  std::string to_string() const;
};

// Passes on each decision the first time that it is made. Thread-safe.
class Explainer {
 public:
  using Callback = std::function<void(const Decision&)>;

  explicit Explainer(bool prints) : prints_(prints) {}

  // A new callback hears of decisions that an earlier one has heard of, too.
  void set_callback(Callback callback);

  // While this is false, decisions need not be put into words.
  bool has_audience() const { return prints_ || has_callback_.load(std::memory_order_relaxed); }

  // Changes with the callback.
  uint64_t generation() const { return generation_; }

  // Runs the callback, so the caller must hold no lock.
  void publish(const Decision& decision);

 private:
  const bool prints_;
  std::atomic<bool> has_callback_ = false;
  std::atomic<uint64_t> generation_ = 0;
  std::mutex mutex_;  // Guards what follows.
  std::shared_ptr<const Callback> callback_;
  absl::flat_hash_set<std::string> printed_;
  absl::flat_hash_set<std::string> called_back_;
};

}  // namespace sarek::policy
