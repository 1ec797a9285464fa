// Compilers and drivers destroy their static objects when the process exits. The gate has pending
// work finished before that, and keeps the compilers from running afterwards. Thread-safe.
#pragma once

#include <memory>

namespace sarek::jit {

class Unfinished {
 public:
  virtual ~Unfinished() = default;
  virtual void finish_before_exit() = 0;
};

class ExitGate;

// It does not keep `work` alive.
void finish_at_exit(std::weak_ptr<Unfinished> work);

// From now on, exit waits only for the compilers.
void abandon_work_at_exit();

// While one lives, an exit on its thread finishes nothing, as within a CriticalSection. Finishing
// could call the same callback again.
class InCallback {
 public:
  InCallback() { ++count_; }
  ~InCallback() { --count_; }
  InCallback(const InCallback&) = delete;
  InCallback& operator=(const InCallback&) = delete;

  static bool is_any_on_this_thread() { return count_ != 0; }

 private:
  static inline thread_local int count_ = 0;
};

// While a valid one lives, exit waits. Once exit has begun, a new one is not valid.
class ExitPass {
 public:
  ExitPass();
  ~ExitPass();
  ExitPass(const ExitPass&) = delete;
  ExitPass& operator=(const ExitPass&) = delete;

  bool is_valid() const { return gate_ != nullptr; }

 private:
  ExitGate* gate_;
};

}  // namespace sarek::jit
