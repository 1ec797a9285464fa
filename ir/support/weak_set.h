#pragma once

#include <memory>
#include <utility>
#include <vector>

namespace sarek {

// Knows objects without keeping them alive. Adding one takes constant time on average. Not
// thread-safe.
template <typename T>
class WeakSet {
 public:
  void add(std::weak_ptr<T> object) {
    if (all_.size() >= prune_at_) {
      std::erase_if(all_, [](const std::weak_ptr<T>& known) { return known.expired(); });
      prune_at_ = 2 * all_.size() + 16;
    }
    all_.push_back(std::move(object));
  }

  std::vector<std::shared_ptr<T>> living() const {
    std::vector<std::shared_ptr<T>> result;
    for (const std::weak_ptr<T>& known : all_) {
      if (std::shared_ptr<T> object = known.lock()) result.push_back(std::move(object));
    }
    return result;
  }

 private:
  std::vector<std::weak_ptr<T>> all_;
  size_t prune_at_ = 0;
};

}  // namespace sarek
