#pragma once

#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"

namespace sarek::jit {

using CacheKey = absl::InlinedVector<uint64_t, 48>;

// A map of at most 2 * `generation_size` entries. What has not been used for a whole generation is
// dropped, which approximates least-recently-used at no cost per hit. Not thread-safe.
template <typename Value>
class BoundedCache {
 public:
  explicit BoundedCache(size_t generation_size) : generation_size_(generation_size) {}

  bool empty() const { return young_.empty() && old_.empty(); }

  // The result is valid until the next call.
  Value* find(const CacheKey& key) {
    if (const auto found = young_.find(key); found != young_.end()) return &found->second;
    auto node = old_.extract(key);
    return node ? &insert(key, std::move(node.mapped())) : nullptr;
  }

  Value& insert(const CacheKey& key, Value value) {
    if (young_.size() >= generation_size_) old_ = std::exchange(young_, {});
    return young_.insert_or_assign(key, std::move(value)).first->second;
  }

 private:
  size_t generation_size_;
  absl::flat_hash_map<CacheKey, Value> young_;
  absl::flat_hash_map<CacheKey, Value> old_;
};

}  // namespace sarek::jit
