#pragma once

#include <bit>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "ir/expr.h"

namespace sarek::ir {

class VariableSet {
 public:
  bool contains(VarId id) const {
    return id / 64 < words_.size() && (words_[id / 64] & bit(id)) != 0;
  }

  // Returns whether the set grew.
  bool insert(VarId id) {
    if (contains(id)) return false;
    if (id / 64 >= words_.size()) words_.resize(id / 64 + 1);
    words_[id / 64] |= bit(id);
    return true;
  }

  bool insert_all(const VariableSet& other) {
    if (other.words_.size() > words_.size()) words_.resize(other.words_.size());
    uint64_t added = 0;
    for (size_t i = 0; i < other.words_.size(); ++i) {
      added |= other.words_[i] & ~words_[i];
      words_[i] |= other.words_[i];
    }
    return added != 0;
  }

  void erase(VarId id) {
    if (contains(id)) words_[id / 64] &= ~bit(id);
  }

  // In ascending order.
  template <typename Function>
  void for_each(const Function& function) const {
    for (size_t i = 0; i < words_.size(); ++i) {
      for (uint64_t word = words_[i]; word != 0; word &= word - 1) {
        function(static_cast<VarId>(64 * i + std::countr_zero(word)));
      }
    }
  }

 private:
  static uint64_t bit(VarId id) { return uint64_t{1} << id % 64; }

  absl::InlinedVector<uint64_t, 2> words_;
};

}  // namespace sarek::ir
