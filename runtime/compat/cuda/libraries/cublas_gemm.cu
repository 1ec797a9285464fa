// Matrix products. Every call is cublasGemmStridedBatchedEx, or its twin with tables of pointers.
#include <algorithm>

#include "cublas_nvidia.cuh"

namespace {

// A block of 16 x 16 threads computes 64 x 64 results.
constexpr int kSide = 16;
constexpr int kEach = 4;
constexpr int kTile = kSide * kEach;
constexpr int kDepth = 32;
constexpr int kMaxBlocks = 65535;  // Along y and z.

struct Matrices {
  const void* data;  // Or a table of pointers.
  cudaDataType type;
  int step;          // Between columns.
  long long stride;  // Between matrices.
};

struct Product {
  cublasOperation_t how_a, how_b;
  int m, n, k;
  const void *alpha, *beta;
  Matrices a, b, c;
  int count;
  cublasComputeType_t sums;
};

template <typename T, bool kIsTable>
struct Batch {
  using Data = std::conditional_t<kIsTable, T* const, T>;

  Batch(const Matrices& all, int first)
      : data(static_cast<Data*>(const_cast<void*>(all.data)) +
             (kIsTable ? first : first * all.stride)),
        step(all.step),
        stride(all.stride) {}
  __device__ T* own() const {
    if constexpr (kIsTable)
      return data[blockIdx.z];
    else
      return data + blockIdx.z * stride;
  }

  Data* data;
  long step;
  long long stride;
};

// tile[d][e] becomes the element at depth `start` + d and place `first` + e, or 0 beyond the
// matrix.
template <typename Sum, typename T>
__device__ void fetch(Sum (&tile)[kDepth][kTile], const T* from, long step,
                      bool is_depth_contiguous, int start, int depth, int first, int size) {
  if (is_depth_contiguous) {
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
#pragma unroll
      for (int j = 0; j < kDepth / kSide; ++j) {
        const int e = threadIdx.y + kSide * i, d = threadIdx.x + kSide * j;
        tile[d][e] =
            first + e < size && start + d < depth ? Sum(from[(first + e) * step + start + d]) : 0;
      }
    }
    return;
  }
#pragma unroll
  for (int j = 0; j < kDepth / kSide; ++j) {
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const int e = threadIdx.x + kSide * i, d = threadIdx.y + kSide * j;
      tile[d][e] =
          first + e < size && start + d < depth ? Sum(from[(start + d) * step + first + e]) : 0;
    }
  }
}

template <typename In, typename Out, typename Sum, typename Factor, bool kIsTable>
__global__ void blas_gemm(int m, int n, int k, int first_column, Scalar<Sum, Factor> alpha,
                          Batch<const In, kIsTable> a, bool transposes_a,
                          Batch<const In, kIsTable> b, bool transposes_b, Scalar<Sum, Factor> beta,
                          Batch<Out, kIsTable> c) {
  __shared__ Sum left[kDepth][kTile], right[kDepth][kTile];
  const int row = blockIdx.x * kTile, column = first_column + blockIdx.y * kTile;
  Sum sums[kEach][kEach] = {};
  for (int start = 0; start < k; start += kDepth) {
    fetch(left, a.own(), a.step, transposes_a, start, k, row, m);
    fetch(right, b.own(), b.step, !transposes_b, start, k, column, n);
    __syncthreads();
    for (int d = 0; d < kDepth; ++d) {
#pragma unroll
      for (int j = 0; j < kEach; ++j) {
#pragma unroll
        for (int i = 0; i < kEach; ++i)
          sums[j][i] += right[d][threadIdx.y * kEach + j] * left[d][threadIdx.x + kSide * i];
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int j = 0; j < kEach; ++j) {
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const int y = column + threadIdx.y * kEach + j, x = row + threadIdx.x + kSide * i;
      if (x < m && y < n) blend(c.own()[y * c.step + x], *alpha * sums[j][i], *beta);
    }
  }
}

template <typename Factor>
cudaError_t multiply_by_nvidia(cublasHandle_t handle, const Product& p, bool is_table) {
  const Scalar<Factor> alpha(handle, static_cast<const Factor*>(p.alpha)),
      beta(handle, static_cast<const Factor*>(p.beta));
  const auto& [a, b, c] = std::tie(p.a, p.b, p.c);
  if (is_table)
    return call_nvidia(handle, "cublasGemmBatchedEx", p.how_a, p.how_b, p.m, p.n, p.k, alpha,
                       Table{a.data}, a.type, a.step, Table{b.data}, b.type, b.step, beta,
                       Table{c.data}, c.type, c.step, p.count, p.sums, CUBLAS_GEMM_DEFAULT);
  if (p.count == 1)
    return call_nvidia(handle, "cublasGemmEx", p.how_a, p.how_b, p.m, p.n, p.k, alpha, Read{a.data},
                       a.type, a.step, Read{b.data}, b.type, b.step, beta, Written{c.data}, c.type,
                       c.step, p.sums, CUBLAS_GEMM_DEFAULT);
  return call_nvidia(handle, "cublasGemmStridedBatchedEx", p.how_a, p.how_b, p.m, p.n, p.k, alpha,
                     Read{a.data}, a.type, a.step, a.stride, Read{b.data}, b.type, b.step, b.stride,
                     beta, Written{c.data}, c.type, c.step, c.stride, p.count, p.sums,
                     CUBLAS_GEMM_DEFAULT);
}

template <bool kIsTable, typename In, typename Out, typename Sum, typename Factor = Sum>
cublasStatus_t multiply_as(cublasHandle_t handle, const Product& p) {
  const bool transposes_a = p.how_a != CUBLAS_OP_N, transposes_b = p.how_b != CUBLAS_OP_N;
  const bool is_valid = std::min({p.m, p.n, p.k, p.count}) >= 0 && p.alpha != nullptr &&
                        p.beta != nullptr && p.a.step >= std::max(1, transposes_a ? p.k : p.m) &&
                        p.b.step >= std::max(1, transposes_b ? p.n : p.k) &&
                        p.c.step >= std::max(1, p.m);
  return run(handle, is_valid, p.m == 0, [&] {
    if (handle->nvidia) return multiply_by_nvidia<Factor>(handle, p, kIsTable);
    cudaError_t code = cudaSuccess;
    for (long first = 0; first < p.count; first += kMaxBlocks) {
      for (long column = 0; column < p.n && code == cudaSuccess; column += kMaxBlocks * kTile) {
        const dim3 grid(blocks_for(p.m, kTile),
                        std::min<long>(kMaxBlocks, blocks_for(p.n - column, kTile)),
                        std::min<long>(kMaxBlocks, p.count - first));
        code = launch_on(handle->stream, blas_gemm<In, Out, Sum, Factor, kIsTable>, grid,
                         {kSide, kSide}, p.m, p.n, p.k, column,
                         {handle, static_cast<const Factor*>(p.alpha)}, {p.a, int(first)},
                         transposes_a, {p.b, int(first)}, transposes_b,
                         {handle, static_cast<const Factor*>(p.beta)}, {p.c, int(first)});
      }
    }
    return code;
  });
}

template <bool kIsTable>
cublasStatus_t multiply(cublasHandle_t handle, const Product& p) {
  // Each pedantic type follows its plain one, and the fast ones are floats.
  const int sums = p.sums >= CUBLAS_COMPUTE_32F_FAST_16F ? CUBLAS_COMPUTE_32F : p.sums & ~1;
  const auto is = [&](cudaDataType in, cudaDataType out, cublasComputeType_t kind) {
    return p.a.type == in && p.b.type == in && p.c.type == out && sums == kind;
  };
  using Bfloat = __nv_bfloat16;
  if (is(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F))
    return multiply_as<kIsTable, float, float, float>(handle, p);
  if (is(CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F))
    return multiply_as<kIsTable, double, double, double>(handle, p);
  if (is(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F))
    return multiply_as<kIsTable, half, half, float, half>(handle, p);
  if (is(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F))
    return multiply_as<kIsTable, half, half, float>(handle, p);
  if (is(CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F))
    return multiply_as<kIsTable, half, float, float>(handle, p);
  if (is(CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F))
    return multiply_as<kIsTable, Bfloat, Bfloat, float>(handle, p);
  if (is(CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F))
    return multiply_as<kIsTable, Bfloat, float, float>(handle, p);
  if (is(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I))
    return multiply_as<kIsTable, int8_t, int, int>(handle, p);
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

}  // namespace

#define SAREK_START \
  cublasHandle_t h, cublasOperation_t how_a, cublasOperation_t how_b, int m, int n, int k

cublasStatus_t cublasGemmStridedBatchedEx(SAREK_START, const void* alpha, const void* a,
                                          cudaDataType ta, int lda, long long sa, const void* b,
                                          cudaDataType tb, int ldb, long long sb, const void* beta,
                                          void* c, cudaDataType tc, int ldc, long long sc,
                                          int count, cublasComputeType_t sums,
                                          cublasGemmAlgo_t /*hint*/) {
  return multiply<false>(h, {how_a,
                             how_b,
                             m,
                             n,
                             k,
                             alpha,
                             beta,
                             {a, ta, lda, sa},
                             {b, tb, ldb, sb},
                             {c, tc, ldc, sc},
                             count,
                             sums});
}

cublasStatus_t cublasGemmBatchedEx(SAREK_START, const void* alpha, const void* const* a,
                                   cudaDataType ta, int lda, const void* const* b, cudaDataType tb,
                                   int ldb, const void* beta, void* const* c, cudaDataType tc,
                                   int ldc, int count, cublasComputeType_t sums,
                                   cublasGemmAlgo_t /*hint*/) {
  return multiply<true>(h, {how_a,
                            how_b,
                            m,
                            n,
                            k,
                            alpha,
                            beta,
                            {a, ta, lda, 0},
                            {b, tb, ldb, 0},
                            {c, tc, ldc, 0},
                            count,
                            sums});
}

cublasStatus_t cublasGemmEx(SAREK_START, const void* alpha, const void* a, cudaDataType ta, int lda,
                            const void* b, cudaDataType tb, int ldb, const void* beta, void* c,
                            cudaDataType tc, int ldc, cublasComputeType_t sums,
                            cublasGemmAlgo_t hint) {
  return cublasGemmStridedBatchedEx(h, how_a, how_b, m, n, k, alpha, a, ta, lda, 0, b, tb, ldb, 0,
                                    beta, c, tc, ldc, 0, 1, sums, hint);
}

cublasStatus_t cublasSgemmEx(SAREK_START, const float* alpha, const void* a, cudaDataType ta,
                             int lda, const void* b, cudaDataType tb, int ldb, const float* beta,
                             void* c, cudaDataType tc, int ldc) {
  return cublasGemmEx(h, how_a, how_b, m, n, k, alpha, a, ta, lda, b, tb, ldb, beta, c, tc, ldc,
                      CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

#define SAREK_TYPED_GEMMS(S, T, type, sums)                                                        \
  cublasStatus_t cublas##S##gemmStridedBatched(                                                    \
      SAREK_START, const T* alpha, const T* a, int lda, long long sa, const T* b, int ldb,         \
      long long sb, const T* beta, T* c, int ldc, long long sc, int count) {                       \
    return cublasGemmStridedBatchedEx(h, how_a, how_b, m, n, k, alpha, a, type, lda, sa, b, type,  \
                                      ldb, sb, beta, c, type, ldc, sc, count, sums,                \
                                      CUBLAS_GEMM_DEFAULT);                                        \
  }                                                                                                \
  cublasStatus_t cublas##S##gemm(SAREK_START, const T* alpha, const T* a, int lda, const T* b,     \
                                 int ldb, const T* beta, T* c, int ldc) {                          \
    return cublas##S##gemmStridedBatched(h, how_a, how_b, m, n, k, alpha, a, lda, 0, b, ldb, 0,    \
                                         beta, c, ldc, 0, 1);                                      \
  }                                                                                                \
  cublasStatus_t cublas##S##gemmBatched(SAREK_START, const T* alpha, const T* const* a, int lda,   \
                                        const T* const* b, int ldb, const T* beta, T* const* c,    \
                                        int ldc, int count) {                                      \
    return cublasGemmBatchedEx(h, how_a, how_b, m, n, k, alpha, (const void* const*)a, type, lda,  \
                               (const void* const*)b, type, ldb, beta, (void* const*)c, type, ldc, \
                               count, sums, CUBLAS_GEMM_DEFAULT);                                  \
  }
SAREK_TYPED_GEMMS(S, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)
SAREK_TYPED_GEMMS(D, double, CUDA_R_64F, CUBLAS_COMPUTE_64F)
SAREK_TYPED_GEMMS(H, half, CUDA_R_16F, CUBLAS_COMPUTE_16F)
