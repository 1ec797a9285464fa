// The calls of cuBLAS that Sarek has, for real numbers. On `cuda`, products go to NVIDIA's library.
// The rest are kernels of Sarek's own, which can fuse. The order of their sums is not NVIDIA's.
#pragma once
#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_runtime_api.h>
#include <library_types.h>

// Programs test for these.
#define CUBLAS_API_H_
#define CUBLAS_V2_H_
#define CUBLAS_VER_MAJOR 12
#define CUBLAS_VERSION 120000

#define SAREK_CUBLAS_STATUSES(X)                                      \
  X(CUBLAS_STATUS_SUCCESS, 0, "success")                              \
  X(CUBLAS_STATUS_NOT_INITIALIZED, 1, "there is no handle or device") \
  X(CUBLAS_STATUS_ALLOC_FAILED, 3, "out of memory")                   \
  X(CUBLAS_STATUS_INVALID_VALUE, 7, "an argument is invalid")         \
  X(CUBLAS_STATUS_ARCH_MISMATCH, 8, "the device lacks a feature")     \
  X(CUBLAS_STATUS_MAPPING_ERROR, 11, "a copy has failed")             \
  X(CUBLAS_STATUS_EXECUTION_FAILED, 13, "a launch has failed")        \
  X(CUBLAS_STATUS_INTERNAL_ERROR, 14, "an internal error")            \
  X(CUBLAS_STATUS_NOT_SUPPORTED, 15, "that is not supported")         \
  X(CUBLAS_STATUS_LICENSE_ERROR, 16, "a licence is missing")
typedef enum { SAREK_CUBLAS_STATUSES(SAREK_ENUMERATOR) } cublasStatus_t;

typedef struct cublasContext* cublasHandle_t;
typedef enum { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C } cublasOperation_t;
typedef enum { CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER } cublasFillMode_t;
typedef enum { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE } cublasPointerMode_t;
// These allow less precision, or choose among NVIDIA's kernels. Sums have at least 32 bits here.
typedef enum {
  CUBLAS_DEFAULT_MATH,
  CUBLAS_TENSOR_OP_MATH,
  CUBLAS_PEDANTIC_MATH,
  CUBLAS_TF32_TENSOR_OP_MATH
} cublasMath_t;
typedef enum {
  CUBLAS_GEMM_DEFAULT = -1,
  CUBLAS_GEMM_DFALT = -1,
  CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99,
  CUBLAS_GEMM_DFALT_TENSOR_OP = 99
} cublasGemmAlgo_t;
typedef enum {
  CUBLAS_COMPUTE_16F = 64,
  CUBLAS_COMPUTE_16F_PEDANTIC,
  CUBLAS_COMPUTE_32F = 68,
  CUBLAS_COMPUTE_32F_PEDANTIC,
  CUBLAS_COMPUTE_64F,
  CUBLAS_COMPUTE_64F_PEDANTIC,
  CUBLAS_COMPUTE_32I,
  CUBLAS_COMPUTE_32I_PEDANTIC,
  CUBLAS_COMPUTE_32F_FAST_16F,
  CUBLAS_COMPUTE_32F_FAST_16BF,
  CUBLAS_COMPUTE_32F_FAST_TF32 = 77
} cublasComputeType_t;

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

cublasStatus_t cublasCreate(cublasHandle_t*);
cublasStatus_t cublasDestroy(cublasHandle_t);
cublasStatus_t cublasSetStream(cublasHandle_t, cudaStream_t);
cublasStatus_t cublasGetStream(cublasHandle_t, cudaStream_t*);
cublasStatus_t cublasSetPointerMode(cublasHandle_t, cublasPointerMode_t);
cublasStatus_t cublasGetPointerMode(cublasHandle_t, cublasPointerMode_t*);
cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t);
cublasStatus_t cublasGetMathMode(cublasHandle_t, cublasMath_t*);
const char* cublasGetStatusName(cublasStatus_t);
const char* cublasGetStatusString(cublasStatus_t);
cublasStatus_t cublasSetVector(int, int, const void*, int, void*, int);
cublasStatus_t cublasGetVector(int, int, const void*, int, void*, int);
cublasStatus_t cublasSetMatrix(int, int, int, const void*, int, void*, int);
cublasStatus_t cublasGetMatrix(int, int, int, const void*, int, void*, int);

#define SAREK_GEMM_START cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int
#define SAREK_GEMMS(_S, _T)                                                                       \
  cublasStatus_t cublas##_S##gemm(SAREK_GEMM_START, const _T*, const _T*, int, const _T*, int,    \
                                  const _T*, _T*, int);                                           \
  cublasStatus_t cublas##_S##gemmBatched(SAREK_GEMM_START, const _T*, const _T* const*, int,      \
                                         const _T* const*, int, const _T*, _T* const*, int, int); \
  cublasStatus_t cublas##_S##gemmStridedBatched(SAREK_GEMM_START, const _T*, const _T*, int,      \
                                                long long, const _T*, int, long long, const _T*,  \
                                                _T*, int, long long, int);
#define SAREK_BLAS(_S, _Is, _T)                                                                    \
  cublasStatus_t cublas##_S##axpy(cublasHandle_t, int, const _T*, const _T*, int, _T*, int);       \
  cublasStatus_t cublas##_S##scal(cublasHandle_t, int, const _T*, _T*, int);                       \
  cublasStatus_t cublas##_S##copy(cublasHandle_t, int, const _T*, int, _T*, int);                  \
  cublasStatus_t cublas##_S##swap(cublasHandle_t, int, _T*, int, _T*, int);                        \
  cublasStatus_t cublas##_S##rot(cublasHandle_t, int, _T*, int, _T*, int, const _T*, const _T*);   \
  cublasStatus_t cublas##_S##dot(cublasHandle_t, int, const _T*, int, const _T*, int, _T*);        \
  cublasStatus_t cublas##_S##nrm2(cublasHandle_t, int, const _T*, int, _T*);                       \
  cublasStatus_t cublas##_S##asum(cublasHandle_t, int, const _T*, int, _T*);                       \
  cublasStatus_t cublas##_Is##amax(cublasHandle_t, int, const _T*, int, int*);                     \
  cublasStatus_t cublas##_Is##amin(cublasHandle_t, int, const _T*, int, int*);                     \
  cublasStatus_t cublas##_S##gemv(cublasHandle_t, cublasOperation_t, int, int, const _T*,          \
                                  const _T*, int, const _T*, int, const _T*, _T*, int);            \
  cublasStatus_t cublas##_S##symv(cublasHandle_t, cublasFillMode_t, int, const _T*, const _T*,     \
                                  int, const _T*, int, const _T*, _T*, int);                       \
  cublasStatus_t cublas##_S##ger(cublasHandle_t, int, int, const _T*, const _T*, int, const _T*,   \
                                 int, _T*, int);                                                   \
  cublasStatus_t cublas##_S##geam(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,  \
                                  const _T*, const _T*, int, const _T*, const _T*, int, _T*, int); \
  SAREK_GEMMS(_S, _T)
SAREK_BLAS(S, Is, float)
SAREK_BLAS(D, Id, double)
#ifdef __cplusplus
SAREK_GEMMS(H, __half)
#endif

cublasStatus_t cublasSgemmEx(SAREK_GEMM_START, const float*, const void*, cudaDataType, int,
                             const void*, cudaDataType, int, const float*, void*, cudaDataType,
                             int);
cublasStatus_t cublasGemmEx(SAREK_GEMM_START, const void*, const void*, cudaDataType, int,
                            const void*, cudaDataType, int, const void*, void*, cudaDataType, int,
                            cublasComputeType_t, cublasGemmAlgo_t);
cublasStatus_t cublasGemmBatchedEx(SAREK_GEMM_START, const void*, const void* const*, cudaDataType,
                                   int, const void* const*, cudaDataType, int, const void*,
                                   void* const*, cudaDataType, int, int, cublasComputeType_t,
                                   cublasGemmAlgo_t);
cublasStatus_t cublasGemmStridedBatchedEx(SAREK_GEMM_START, const void*, const void*, cudaDataType,
                                          int, long long, const void*, cudaDataType, int, long long,
                                          const void*, void*, cudaDataType, int, long long, int,
                                          cublasComputeType_t, cublasGemmAlgo_t);

#pragma GCC visibility pop
#ifdef __cplusplus
}

// Before version 11, an element type stood for the type of the sums.
extern "C++" {
struct __sarek_compute_type {
  __sarek_compute_type(cudaDataType __type)
      : __value(__type == CUDA_R_16F   ? CUBLAS_COMPUTE_16F
                : __type == CUDA_R_64F ? CUBLAS_COMPUTE_64F
                : __type == CUDA_R_32I ? CUBLAS_COMPUTE_32I
                                       : CUBLAS_COMPUTE_32F) {}
  cublasComputeType_t __value;
};
inline cublasStatus_t cublasGemmEx(cublasHandle_t __h, cublasOperation_t __p, cublasOperation_t __q,
                                   int __m, int __n, int __k, const void* __alpha, const void* __a,
                                   cudaDataType __ta, int __la, const void* __b, cudaDataType __tb,
                                   int __lb, const void* __beta, void* __c, cudaDataType __tc,
                                   int __lc, __sarek_compute_type __sums, cublasGemmAlgo_t __how) {
  return cublasGemmEx(__h, __p, __q, __m, __n, __k, __alpha, __a, __ta, __la, __b, __tb, __lb,
                      __beta, __c, __tc, __lc, __sums.__value, __how);
}
inline cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t __h, cublasOperation_t __p, cublasOperation_t __q, int __m, int __n, int __k,
    const void* __alpha, const void* __a, cudaDataType __ta, int __la, long long __sa,
    const void* __b, cudaDataType __tb, int __lb, long long __sb, const void* __beta, void* __c,
    cudaDataType __tc, int __lc, long long __sc, int __count, __sarek_compute_type __sums,
    cublasGemmAlgo_t __how) {
  return cublasGemmStridedBatchedEx(__h, __p, __q, __m, __n, __k, __alpha, __a, __ta, __la, __sa,
                                    __b, __tb, __lb, __sb, __beta, __c, __tc, __lc, __sc, __count,
                                    __sums.__value, __how);
}
}
#endif
