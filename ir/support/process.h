// A forked child has none of its parent's threads, and must not touch its drivers. So it leaves
// alone whatever it has inherited, and the parent cleans up.
#pragma once

#include <unistd.h>

#include <memory>

namespace sarek {

class OwningProcess {
 public:
  bool is_this_one() const { return id_ == getpid(); }

 private:
  pid_t id_ = getpid();
};

// Takes over `object`, which only this process will destroy.
template <typename T>
std::shared_ptr<T> owned_by_this_process(T* object) {
  return {object, [owner = OwningProcess()](T* own) {
            if (owner.is_this_one()) delete own;
          }};
}

}  // namespace sarek
