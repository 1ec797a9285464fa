// A program's callbacks may take the program's locks and use the API, so none may run while its
// thread holds anything that another thread could be waiting for.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"

namespace sarek {

// Lives while its thread holds such a thing. They may be nested.
class CriticalSection {
 public:
  CriticalSection() {
    if (outermost_ == nullptr) outermost_ = this;
  }
  ~CriticalSection() {
    if (outermost_ != this) return;
    outermost_ = nullptr;
    for (const std::function<void()>& call : deferred_) call();
  }
  CriticalSection(const CriticalSection&) = delete;
  CriticalSection& operator=(const CriticalSection&) = delete;

  static bool is_entered() { return outermost_ != nullptr; }

  // These are for a thread that lets go of the thing for a while. The second makes the calls that
  // are due, and then its own.
  bool has_due_calls() const { return !deferred_.empty(); }
  void leave_for(const auto& function) {
    if (outermost_ != this) return function();
    outermost_ = nullptr;
    const absl::Cleanup entering = [this] { outermost_ = this; };
    for (const std::function<void()>& call : std::exchange(deferred_, {})) call();
    function();
  }

  // At once, or else as soon as this thread has left the last one. It must not throw.
  static void run_outside(std::function<void()> call) {
    is_entered() ? outermost_->deferred_.push_back(std::move(call)) : call();
  }

 private:
  static inline thread_local CriticalSection* outermost_ = nullptr;

  std::vector<std::function<void()>> deferred_;
};

}  // namespace sarek
