// Level 2 of BLAS, and the sum of two matrices.
#include <algorithm>

#include "cublas_nvidia.cuh"

namespace {

constexpr int kRows = 128;  // Of a block.
constexpr int kWarps = 4;
constexpr int kMaxColumns = 65535;  // Of blocks.

enum class Stored { kWhole, kLower, kUpper };

// A thread for each row.
template <Stored kStored, typename T>
__global__ void blas_rows(int m, int n, Scalar<T> alpha, const T* a, long lda, const T* x, long dx,
                          Scalar<T> beta, T* y, long dy) {
  const int i = blockIdx.x * kRows + threadIdx.x;
  if (i >= m) return;
  T sum = 0;
  for (int j = 0; j < n; ++j) {
    const bool is_mirrored = kStored == Stored::kLower ? i < j : kStored == Stored::kUpper && i > j;
    sum += a[is_mirrored ? i * lda + j : j * lda + i] * x[j * dx];
  }
  blend(y[i * dy], *alpha * sum, *beta);
}

// A warp for each column.
template <typename T>
__global__ void blas_columns(int m, int n, Scalar<T> alpha, const T* a, long lda, const T* x,
                             long dx, Scalar<T> beta, T* y, long dy) {
  const int j = blockIdx.x * kWarps + threadIdx.y;
  T sum = 0;
  if (j < n) {
    for (int i = threadIdx.x; i < m; i += 32) sum += a[j * lda + i] * x[i * dx];
  }
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  if (j < n && threadIdx.x == 0) blend(y[j * dy], *alpha * sum, *beta);
}

template <typename T>
__global__ void blas_ger(int m, int n, Scalar<T> alpha, const T* x, long dx, const T* y, long dy,
                         T* a, long lda) {
  const int i = blockIdx.x * kRows + threadIdx.x;
  for (int j = blockIdx.y; i < m && j < n; j += gridDim.y)
    a[j * lda + i] += *alpha * x[i * dx] * y[j * dy];
}

// A term of blas_geam. With a factor of 0 it need not exist.
template <typename T>
struct Term {
  Term(cublasHandle_t handle, cublasOperation_t how, const T* its_factor, const T* its_elements,
       int step)
      : factor(handle, its_factor),
        elements(its_elements),
        down(how == CUBLAS_OP_N ? 1 : step),
        across(how == CUBLAS_OP_N ? step : 1) {}
  __device__ T at(int i, int j) const {
    return *factor == 0 ? 0 : *factor * elements[i * down + j * across];
  }

  Scalar<T> factor;
  const T* elements;
  long down, across;
};

template <typename T>
__global__ void blas_geam(int m, int n, Term<T> a, Term<T> b, T* c, long ldc) {
  const int i = blockIdx.x * kRows + threadIdx.x;
  for (int j = blockIdx.y; i < m && j < n; j += gridDim.y) c[j * ldc + i] = a.at(i, j) + b.at(i, j);
}

dim3 blocks_over(int m, int n) { return dim3(blocks_for(m, kRows), std::min(n, kMaxColumns)); }

template <typename T>
cublasStatus_t times_vector(cublasHandle_t h, Stored stored, bool is_transposed, int m, int n,
                            const T* alpha, const T* a, int lda, const T* x, int dx, const T* beta,
                            T* y, int dy) {
  const bool is_valid = m >= 0 && n >= 0 && lda >= std::max(1, m) && dx != 0 && dy != 0 &&
                        alpha != nullptr && beta != nullptr;
  return run(h, is_valid, m == 0 || n == 0, [&] {
    if (h->nvidia) {
      const auto call = [&](const char* name, auto... shape) {
        return call_nvidia(h, name, shape..., Scalar<T>(h, alpha), Read{a}, lda, Read{x}, dx,
                           Scalar<T>(h, beta), Written{y}, dy);
      };
      constexpr bool kIsFloat = sizeof(T) == sizeof(float);
      if (stored == Stored::kWhole)
        return call(kIsFloat ? "cublasSgemv_v2" : "cublasDgemv_v2",
                    is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N, m, n);
      return call(kIsFloat ? "cublasSsymv_v2" : "cublasDsymv_v2",
                  stored == Stored::kLower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER, n);
    }
    if (is_transposed)
      return launch_on(h->stream, blas_columns<T>, blocks_for(n, kWarps), {32, kWarps}, m, n,
                       {h, alpha}, a, lda, first_of(x, m, dx), dx, {h, beta}, first_of(y, n, dy),
                       dy);
    const auto kernel = stored == Stored::kWhole   ? blas_rows<Stored::kWhole, T>
                        : stored == Stored::kLower ? blas_rows<Stored::kLower, T>
                                                   : blas_rows<Stored::kUpper, T>;
    return launch_on(h->stream, kernel, blocks_for(m, kRows), kRows, m, n, {h, alpha}, a, lda,
                     first_of(x, n, dx), dx, {h, beta}, first_of(y, m, dy), dy);
  });
}

}  // namespace

#define SAREK_LEVEL_2(S, T)                                                                      \
  cublasStatus_t cublas##S##gemv(cublasHandle_t h, cublasOperation_t how, int m, int n,          \
                                 const T* alpha, const T* a, int lda, const T* x, int dx,        \
                                 const T* beta, T* y, int dy) {                                  \
    return times_vector(h, Stored::kWhole, how != CUBLAS_OP_N, m, n, alpha, a, lda, x, dx, beta, \
                        y, dy);                                                                  \
  }                                                                                              \
  cublasStatus_t cublas##S##symv(cublasHandle_t h, cublasFillMode_t half, int n, const T* alpha, \
                                 const T* a, int lda, const T* x, int dx, const T* beta, T* y,   \
                                 int dy) {                                                       \
    return times_vector(h, half == CUBLAS_FILL_MODE_LOWER ? Stored::kLower : Stored::kUpper,     \
                        false, n, n, alpha, a, lda, x, dx, beta, y, dy);                         \
  }                                                                                              \
  cublasStatus_t cublas##S##ger(cublasHandle_t h, int m, int n, const T* alpha, const T* x,      \
                                int dx, const T* y, int dy, T* a, int lda) {                     \
    return run(                                                                                  \
        h, m >= 0 && n >= 0 && lda >= std::max(1, m) && dx != 0 && dy != 0 && alpha != nullptr,  \
        m == 0 || n == 0, [&] {                                                                  \
          return launch_on(h->stream, blas_ger<T>, blocks_over(m, n), kRows, m, n, {h, alpha},   \
                           first_of(x, m, dx), dx, first_of(y, n, dy), dy, a, lda);              \
        });                                                                                      \
  }                                                                                              \
  cublasStatus_t cublas##S##geam(                                                                \
      cublasHandle_t h, cublasOperation_t how_a, cublasOperation_t how_b, int m, int n,          \
      const T* alpha, const T* a, int lda, const T* beta, const T* b, int ldb, T* c, int ldc) {  \
    return run(h,                                                                                \
               m >= 0 && n >= 0 && ldc >= std::max(1, m) && alpha != nullptr && beta != nullptr, \
               m == 0 || n == 0, [&] {                                                           \
                 return launch_on(h->stream, blas_geam<T>, blocks_over(m, n), kRows, m, n,       \
                                  {h, how_a, alpha, a, lda}, {h, how_b, beta, b, ldb}, c, ldc);  \
               });                                                                               \
  }
SAREK_LEVEL_2(S, float)
SAREK_LEVEL_2(D, double)
