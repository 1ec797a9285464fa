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
    find(handle);
    remove(handle);
  }

  // If it is there. The result lets the object go after the lock.
  static std::shared_ptr<T> remove(Handle handle) {
    const std::lock_guard lock(table_mutex());
    auto entry = table().extract(handle);
    return entry ? std::move(entry.mapped()) : nullptr;
  }

 private:
  static std::unordered_map<Handle, std::shared_ptr<T>>& table() {
    static auto* const all = new std::unordered_map<Handle, std::shared_ptr<T>>;
    return *all;
  }
};

}  // namespace sarek::cuda
