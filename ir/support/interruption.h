// Lets a thread give up a long computation whose result nobody will use.
#pragma once

#include <stdexcept>
#include <utility>

namespace sarek {

// While one lives, `is_needless` is asked now and then on its thread.
class Interruption {
 public:
  explicit Interruption(bool (*is_needless)()) : outer_(std::exchange(current_, is_needless)) {}
  ~Interruption() { current_ = outer_; }
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  static void throw_if_due() {
    if (current_ != nullptr && current_()) throw std::runtime_error("it was interrupted");
  }

 private:
  static inline thread_local bool (*current_)() = nullptr;
  bool (*const outer_)();
};

}  // namespace sarek
