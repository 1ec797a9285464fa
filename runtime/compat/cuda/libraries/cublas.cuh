// What the calls of cuBLAS share.
#pragma once

#include <cublas_v2.h>

#include <memory>

#include "launch.cuh"

struct BlasModes {
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
  cublasMath_t math_mode = CUBLAS_DEFAULT_MATH;  // Each only allows less precision.
};

struct cublasContext : BlasModes {
  cudaStream_t stream = nullptr;
  std::shared_ptr<class NvidiaHandle> nvidia;
};

// alpha or beta, which the handle says to be on the host or on the device.
template <typename T, typename Stored = T>
struct Scalar {
  Scalar(cublasHandle_t handle, const Stored* given)
      : on_device(handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE ? given : nullptr),
        value(on_device != nullptr ? T(0) : T(*given)) {}

  __device__ T operator*() const { return on_device != nullptr ? T(*on_device) : value; }

  const Stored* on_device;
  T value;
};

// BLAS does not read what beta = 0 multiplies, so that may be a NaN.
template <typename T, typename Stored>
__device__ void blend(Stored& result, T fresh, T beta) {
  result = beta == 0 ? fresh : fresh + beta * T(result);
}

inline cublasStatus_t status_of(cudaError_t code) {
  return code == cudaSuccess                 ? CUBLAS_STATUS_SUCCESS
         : code == cudaErrorMemoryAllocation ? CUBLAS_STATUS_ALLOC_FAILED
         : code == cudaErrorNotSupported     ? CUBLAS_STATUS_ARCH_MISMATCH
                                             : CUBLAS_STATUS_EXECUTION_FAILED;
}

// Checks what every call does, and then has `work` launch, unless there is nothing to compute.
template <typename Work>
cublasStatus_t run(cublasHandle_t handle, bool is_valid, bool is_empty, const Work& work) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (!is_valid) return CUBLAS_STATUS_INVALID_VALUE;
  return is_empty ? CUBLAS_STATUS_SUCCESS : status_of(work());
}

// With a negative step, a vector starts at its far end.
template <typename T>
T* first_of(T* vector, int count, int step) {
  return step < 0 ? vector - (count - 1LL) * step : vector;
}
