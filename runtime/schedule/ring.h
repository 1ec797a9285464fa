#pragma once

#include <algorithm>
#include <utility>
#include <vector>

namespace sarek::detail {

// A queue in one block. Unlike a deque it allocates only to grow, and starts over at the block's
// front whenever it is empty, so that a program's passes find it in the cache.
template <typename T>
class Ring {
 public:
  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }
  T& operator[](size_t index) { return slots_[(first_ + index) & (slots_.size() - 1)]; }
  const T& operator[](size_t index) const { return slots_[(first_ + index) & (slots_.size() - 1)]; }

  // Gives the slot, for the caller to fill.
  T& push_back() {
    if (size_ == slots_.size()) grow();
    return (*this)[size_++];
  }

  // The item stays until its slot is used again, so the caller first empties it.
  void pop_front() { first_ = --size_ == 0 ? 0 : first_ + 1; }

 private:
  void grow() {
    std::vector<T> larger(std::max<size_t>(4, 2 * size_));
    for (size_t i = 0; i < size_; ++i) larger[i] = std::move((*this)[i]);
    slots_ = std::move(larger);
    first_ = 0;
  }

  std::vector<T> slots_;  // A power of two.
  size_t first_ = 0;
  size_t size_ = 0;
};

}  // namespace sarek::detail
