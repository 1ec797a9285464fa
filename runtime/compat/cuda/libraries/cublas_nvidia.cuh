// On `cuda`, products are external steps in NVIDIA's own cuBLAS, if that is installed.
#pragma once

#include <mutex>

#include "../external.h"
#include "cublas.cuh"

// A handle of NVIDIA's. Graphs share it with the handle that recorded them. Thread-safe.
class NvidiaHandle {
 public:
  // Null if the current device is not NVIDIA's, or no library on the machine works with it.
  static std::shared_ptr<NvidiaHandle> create();
  ~NvidiaHandle();

  template <typename... Arguments>
  std::string call(const BlasModes& modes, void* stream, const char* name, Arguments... arguments) {
    const std::lock_guard lock(mutex_);
    return invoke("cublasSetStream_v2", stream) &&
                   invoke("cublasSetPointerMode_v2", modes.pointer_mode) &&
                   invoke("cublasSetMathMode", modes.math_mode) && invoke(name, arguments...)
               ? ""
               : refusal(name);
  }

 private:
  template <typename... Arguments>
  bool invoke(const char* name, Arguments... arguments) {
    const auto entry = reinterpret_cast<cublasStatus_t (*)(void*, Arguments...)>(find(name));
    status_ = entry != nullptr ? entry(handle_, arguments...) : CUBLAS_STATUS_NOT_SUPPORTED;
    return status_ == CUBLAS_STATUS_SUCCESS;
  }
  void open();
  void* find(const char* name) const;
  std::string refusal(const char* name) const;

  std::mutex mutex_;
  void* library_ = nullptr;
  void* handle_ = nullptr;
  cublasStatus_t status_ = CUBLAS_STATUS_SUCCESS;  // Of the latest call.
};

// Arguments that point to the device's memory.
struct Read {
  const void* start;
};
struct Written {
  const void* start;
};
struct Table {
  const void* start;
};

template <typename T>
void declare(sarek::cuda::ExternalWork& /*work*/, T /*plain*/) {}
inline void declare(sarek::cuda::ExternalWork& work, Read read) {
  work.reads.push_back(read.start);
}
inline void declare(sarek::cuda::ExternalWork& work, Written written) {
  work.writes.push_back(written.start);
}
inline void declare(sarek::cuda::ExternalWork& work, Table /*table*/) {
  work.follows_pointers = true;
}
template <typename T>
void declare(sarek::cuda::ExternalWork& work, Scalar<T> scalar) {
  work.reads.push_back(scalar.on_device);
}

template <typename T>
auto as_passed(const T& argument) {
  if constexpr (requires { argument.start; })
    return argument.start;
  else if constexpr (requires { argument.on_device; })
    return argument.on_device != nullptr ? argument.on_device : &argument.value;
  else
    return argument;
}

// For a handle that has one of NVIDIA's. The arguments have the types that the call declares.
template <typename... Arguments>
cudaError_t call_nvidia(cublasHandle_t handle, const char* name, Arguments... arguments) {
  sarek::cuda::ExternalWork work;
  (declare(work, arguments), ...);
  work.run = [theirs = handle->nvidia, modes = BlasModes(*handle), name,
              arguments...](void* stream) {
    return theirs->call(modes, stream, name, as_passed(arguments)...);
  };
  return sarek::cuda::__cudaSarekRunExternal(handle->stream, work);
}
