// The two containers behind every cache in memory. Both drop what has gone unused the longest.
// Neither is thread-safe.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"

namespace sarek {

using CacheKey = absl::InlinedVector<uint64_t, 48>;

// For entries that are found by a key. It holds two generations, and drops what has not been used
// for a whole one, which costs a hit nothing. An entry weighs 1 unless it is given a weight.
template <typename Value, typename Key = CacheKey>
class BoundedCache {
 public:
  explicit BoundedCache(size_t generation_weight) : generation_weight_(generation_weight) {}

  bool empty() const { return young_.empty() && old_.empty(); }
  void clear() { *this = BoundedCache(generation_weight_); }

  // The results are valid until the next call.
  Value* find(const Key& key) {
    if (const auto found = young_.find(key); found != young_.end()) return &found->second.value;
    auto node = old_.extract(key);
    return node ? &insert(key, std::move(node.mapped().value), node.mapped().weight) : nullptr;
  }
  Value& insert(const Key& key, Value value, size_t weight = 1) {
    if (young_weight_ >= generation_weight_) {
      old_ = std::exchange(young_, {});
      young_weight_ = 0;
    }
    Weighted& entry = young_[key];
    young_weight_ += weight - entry.weight;
    entry = {std::move(value), weight};
    return entry.value;
  }
  Value& operator[](const Key& key) {
    Value* known = find(key);
    return known != nullptr ? *known : insert(key, {});
  }

 private:
  struct Weighted {
    Value value = {};
    size_t weight = 0;
  };

  size_t generation_weight_;
  size_t young_weight_ = 0;
  absl::flat_hash_map<Key, Weighted> young_;
  absl::flat_hash_map<Key, Weighted> old_;
};

// For a few entries that are found by trying each, such as by their guards.
template <typename Value, size_t kCapacity>
class RecentList {
 public:
  void clear() { values_.clear(); }
  void erase_if(const auto& predicate) { std::erase_if(values_, predicate); }

  // The results are valid until the next call. The first allocates nothing.
  template <typename Predicate>
  Value* find(const Predicate& suits) {
    const auto found = std::find_if(values_.begin(), values_.end(), suits);
    if (found == values_.end()) return nullptr;
    if (found != values_.begin()) std::rotate(values_.begin(), found, found + 1);
    return values_.data();
  }
  Value& insert(Value value) {
    if (values_.size() == kCapacity) values_.pop_back();
    return *values_.insert(values_.begin(), std::move(value));
  }

 private:
  std::vector<Value> values_;  // The last that served comes first.
};

}  // namespace sarek
