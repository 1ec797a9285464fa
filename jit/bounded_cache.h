#pragma once

#include <utility>

#include "absl/container/flat_hash_map.h"

namespace sarek::jit {

// A map of at most 2 * `generation_size` entries. What has not been used for a whole generation is
// dropped, which approximates least-recently-used at no cost per hit. Not thread-safe.
template <typename Key, typename Value>
class BoundedCache {
 public:
  explicit BoundedCache(size_t generation_size) : generation_size_(generation_size) {}

  // The result is valid until the next call.
  Value* find(const Key& key) {
    if (const auto found = young_.find(key); found != young_.end()) return &found->second;
    auto node = old_.extract(key);
    return node ? &insert(key, std::move(node.mapped())) : nullptr;
  }

  Value& insert(const Key& key, Value value) {
    if (young_.size() >= generation_size_) old_ = std::exchange(young_, {});
    return young_.insert_or_assign(key, std::move(value)).first->second;
  }

 private:
  size_t generation_size_;
  absl::flat_hash_map<Key, Value> young_;
  absl::flat_hash_map<Key, Value> old_;
};

}  // namespace sarek::jit
