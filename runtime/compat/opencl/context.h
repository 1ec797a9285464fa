// All contexts share the platform's one device. Thread-safe.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <vector>

#include "runtime/compat/opencl/object.h"
#include "runtime/compat/opencl/platform.h"

namespace sarek::opencl {

class CommandQueue;

// A copy of a list of properties, with the 0 that ends it. Empty if it is null.
template <typename T>
std::vector<T> copy_of_properties(const T* given) {
  const T* end = given;
  while (end != nullptr && *end != 0) end += 2;
  return {given, given != nullptr ? end + 1 : end};
}

class Context final : public ObjectOf<cl_context, CL_INVALID_CONTEXT> {
 public:
  using Notify = void (*)(const char*, const void*, size_t, void*);

  Context(const cl_context_properties* given, Notify notify, void* user_data);
  ~Context() override;

  // Tells the program's callback, if it has one. OpenCL's codes have no room for a cause.
  void report(const char* cause) const;
  void check_same(const Context& other) const {
    require(this == &other, CL_INVALID_CONTEXT, "the objects belong to different contexts");
  }

  const std::vector<cl_context_properties> properties;
  OpenDevice& device;

  // It guards what the context's objects say so of. No callback, build or wait of Sarek's runs
  // under it.
  std::mutex mutex;
  std::condition_variable event_resolved;
  // User events that have no status yet, and the commands behind them. It changes under the mutex.
  std::atomic<size_t> open_events = 0;
  std::vector<CommandQueue*> queues;                  // With the mutex.
  std::vector<std::function<void()>> on_destruction;  // The same.

 private:
  const Notify notify_;
  void* const user_data_;
};

}  // namespace sarek::opencl
