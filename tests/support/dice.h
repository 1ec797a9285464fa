#pragma once

#include <initializer_list>
#include <random>

namespace sarek::test {

// Seeded choices, the same with every standard library.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  // Both ends are included.
  int between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  bool one_in(int count) { return between(1, count) == 1; }

  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<int>(choices.size()) - 1)];
  }

 private:
  std::mt19937 engine_;
};

}  // namespace sarek::test
