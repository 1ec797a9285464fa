// The objects of one kind that a program holds by pointer. A stale or wild handle is an error, and
// no crash. Thread-safe.
#pragma once

#include <memory>
#include <unordered_map>

#include "runtime/compat/cuda/runtime/context.h"

namespace sarek::cuda {

// T has a `kName` for messages.
template <typename T, typename Handle>
class Handles {
 public:
  static Handle add(std::shared_ptr<T> object) {
    const auto handle = reinterpret_cast<Handle>(object.get());
    const std::lock_guard lock(table_mutex());
    table().emplace(handle, std::move(object));
    return handle;
  }

  static std::shared_ptr<T> find(Handle handle) {
    const std::lock_guard lock(table_mutex());
    const auto found = table().find(handle);
    if (found == table().end())
      fail(cudaErrorInvalidResourceHandle, "that is no ", T::kName, ", or it was destroyed");
    return found->second;
  }

  static void destroy(Handle handle) {
    const std::shared_ptr<T> last = find(handle);  // It goes after the lock.
    const std::lock_guard lock(table_mutex());
    table().erase(handle);
  }

 private:
  static std::unordered_map<Handle, std::shared_ptr<T>>& table() {
    static auto* const all = new std::unordered_map<Handle, std::shared_ptr<T>>;
    return *all;
  }
};

}  // namespace sarek::cuda
