// Tells users what was decided, and why.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ir/support/bounded_cache.h"
#include "ir/support/mutex.h"

namespace sarek::policy {

struct Decision {
  std::vector<std::string> kernels;  // In launch order.
  bool fused = false;
  std::string rule;
  std::string reason;
  std::string remedy = {};
  std::string detail = {};

  // One line, without the detail.
  std::string to_string() const;
};

// Passes on each decision the first time that it is made. Thread-safe.
class Explainer {
 public:
  using Callback = std::function<void(const Decision&)>;

  explicit Explainer(bool prints, bool prints_detail = false)
      : prints_(prints), prints_detail_(prints_detail) {}

  // A new callback hears of decisions that an earlier one has heard of, too.
  void set_callback(Callback callback);

  // While this is false, decisions need not be put into words.
  bool has_audience() const { return prints_ || has_callback_.load(std::memory_order_relaxed); }

  // Changes with the callback.
  uint64_t generation() const { return generation_; }

  // Runs the callback, so the caller must hold no lock.
  void publish(const Decision& decision);

 private:
  using Seen = BoundedCache<bool, std::string>;
  static constexpr size_t kRemembered = 1 << 14;

  const bool prints_;
  const bool prints_detail_;
  std::atomic<bool> has_callback_ = false;
  std::atomic<uint64_t> generation_ = 0;
  Mutex mutex_;
  std::shared_ptr<const Callback> callback_ ABSL_GUARDED_BY(mutex_);
  Seen printed_ ABSL_GUARDED_BY(mutex_){kRemembered};
  Seen called_back_ ABSL_GUARDED_BY(mutex_){kRemembered};
};

}  // namespace sarek::policy
