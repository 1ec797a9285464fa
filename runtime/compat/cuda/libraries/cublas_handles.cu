// cuBLAS's handles, and its copies.
#include <new>

#include "cublas_nvidia.cuh"

namespace {

template <typename Change>
cublasStatus_t with(cublasHandle_t handle, bool is_valid, const Change& change) {
  return run(handle, is_valid, false, [&] { return change(), cudaSuccess; });
}

cublasStatus_t copy_columns(int rows, int columns, int size, const void* from, int from_step,
                            void* to, int to_step) {
  if (rows < 0 || columns < 0 || size <= 0 || from_step <= 0 || to_step <= 0)
    return CUBLAS_STATUS_INVALID_VALUE;
  const size_t unit = size;
  return cudaMemcpy2D(to, to_step * unit, from, from_step * unit, rows * unit, columns,
                      cudaMemcpyDefault) == cudaSuccess
             ? CUBLAS_STATUS_SUCCESS
             : CUBLAS_STATUS_MAPPING_ERROR;
}

}  // namespace

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  if (handle == nullptr) return CUBLAS_STATUS_INVALID_VALUE;
  if (cudaFree(nullptr) != cudaSuccess) return CUBLAS_STATUS_NOT_INITIALIZED;
  *handle = new (std::nothrow) cublasContext;
  if (*handle == nullptr) return CUBLAS_STATUS_ALLOC_FAILED;
  (*handle)->nvidia = NvidiaHandle::create();
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  return with(handle, true, [&] { delete handle; });
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return with(handle, true, [&] { handle->stream = stream; });
}

cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t* stream) {
  return with(handle, stream != nullptr, [&] { *stream = handle->stream; });
}

cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
  return with(handle, true, [&] { handle->pointer_mode = mode; });
}

cublasStatus_t cublasGetPointerMode(cublasHandle_t handle, cublasPointerMode_t* mode) {
  return with(handle, mode != nullptr, [&] { *mode = handle->pointer_mode; });
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return with(handle, true, [&] { handle->math_mode = mode; });
}

cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t* mode) {
  return with(handle, mode != nullptr, [&] { *mode = handle->math_mode; });
}

const char* cublasGetStatusName(cublasStatus_t status) {
#define SAREK_CASE(name, number, text) \
  if (status == name) return #name;
  SAREK_CUBLAS_STATUSES(SAREK_CASE)
#undef SAREK_CASE
  return "unknown status";
}

const char* cublasGetStatusString(cublasStatus_t status) {
#define SAREK_CASE(name, number, text) \
  if (status == name) return text;
  SAREK_CUBLAS_STATUSES(SAREK_CASE)
#undef SAREK_CASE
  return "unknown status";
}

cublasStatus_t cublasSetVector(int count, int size, const void* from, int from_step, void* to,
                               int to_step) {
  return copy_columns(1, count, size, from, from_step, to, to_step);
}

cublasStatus_t cublasSetMatrix(int rows, int columns, int size, const void* from, int from_step,
                               void* to, int to_step) {
  return copy_columns(rows, columns, size, from, from_step, to, to_step);
}

cublasStatus_t cublasGetVector(int count, int size, const void* from, int from_step, void* to,
                               int to_step) {
  return copy_columns(1, count, size, from, from_step, to, to_step);
}

cublasStatus_t cublasGetMatrix(int rows, int columns, int size, const void* from, int from_step,
                               void* to, int to_step) {
  return copy_columns(rows, columns, size, from, from_step, to, to_step);
}
