// A double of NVIDIA's cuBLAS, for the driver's double: products of floats, as lazy as the stream.
// Each prints its name when it runs. Enumerations are the numbers that NVIDIA's header gives them.
#include <cuda.h>

#include <cstdio>
#include <functional>
#include <memory>

#include "tests/doubles/violation.h"

using sarek::doubles::require;

namespace {

constexpr int kFloat = 0, kFloatSums = 68, kDefaultAlgorithm = -1, kNotSupported = 15;

struct Handle {
  CUstream stream = nullptr;
  bool has_scalars_on_device = false;
};

// Of element (row, column), in a matrix that may be transposed.
struct Steps {
  Steps(int is_transposed, long step)
      : down(is_transposed != 0 ? step : 1), across(is_transposed != 0 ? 1 : step) {}
  long down, across;
};

struct Product {
  int m, n, k;
  Steps a, b, c;
  int count;
  std::function<const float*(int operand, int batch)> start;
};

int multiply(const Handle& handle, const char* name, const float* alpha, const float* beta,
             const Product& p) {
  const auto scalar = [&](const float* given) -> std::function<float()> {
    if (handle.has_scalars_on_device) return [given] { return *given; };
    return [value = *given] { return value; };
  };
  using Work = std::function<void()>;
  auto work = std::make_unique<Work>([p, name, fresh = scalar(alpha), old = scalar(beta)] {
    std::puts(name);
    for (int batch = 0; batch < p.count; ++batch) {
      const float *a = p.start(0, batch), *b = p.start(1, batch);
      for (int at = 0; at < p.m * p.n; ++at) {
        const int i = at % p.m, j = at / p.m;
        float sum = 0;
        for (int d = 0; d < p.k; ++d)
          sum += a[i * p.a.down + d * p.a.across] * b[d * p.b.down + j * p.b.across];
        float& result = const_cast<float*>(p.start(2, batch))[i * p.c.down + j * p.c.across];
        result = fresh() * sum + old() * result;
      }
    }
  });
  const CUhostFn run = [](void* data) { (*std::unique_ptr<Work>(static_cast<Work*>(data)))(); };
  return cuLaunchHostFunc(handle.stream, run, work.release());
}

bool has_floats(int a, int b, int c, int sums, int algorithm) {
  return a == kFloat && b == kFloat && c == kFloat && sums == kFloatSums &&
         algorithm == kDefaultAlgorithm;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cublasCreate_v2(void** handle) {
  CUdevice device = 0;
  require(cuCtxGetDevice(&device) == CUDA_SUCCESS, "a handle is made without a context");
  *handle = new Handle;
  return 0;
}
int cublasDestroy_v2(void* handle) { return delete static_cast<Handle*>(handle), 0; }
int cublasSetStream_v2(void* handle, CUstream stream) {
  return static_cast<Handle*>(handle)->stream = stream, 0;
}
int cublasSetPointerMode_v2(void* handle, int mode) {
  return static_cast<Handle*>(handle)->has_scalars_on_device = mode == 1, 0;
}
int cublasSetMathMode(void* /*handle*/, int mode) {
  return mode >= 0 && mode <= 3 ? 0 : kNotSupported;
}

int cublasGemmStridedBatchedEx(void* handle, int how_a, int how_b, int m, int n, int k,
                               const float* alpha, const float* a, int ta, int lda, long long sa,
                               const float* b, int tb, int ldb, long long sb, const float* beta,
                               const float* c, int tc, int ldc, long long sc, int count, int sums,
                               int algorithm) {
  if (!has_floats(ta, tb, tc, sums, algorithm)) return kNotSupported;
  return multiply(
      *static_cast<Handle*>(handle), count == 1 ? "gemm" : "strided", alpha, beta,
      {m, n, k, {how_a, lda}, {how_b, ldb}, {0, ldc}, count, [=](int operand, int batch) {
         return operand == 0 ? a + batch * sa : operand == 1 ? b + batch * sb : c + batch * sc;
       }});
}

int cublasGemmEx(void* handle, int how_a, int how_b, int m, int n, int k, const float* alpha,
                 const float* a, int ta, int lda, const float* b, int tb, int ldb,
                 const float* beta, const float* c, int tc, int ldc, int sums, int algorithm) {
  return cublasGemmStridedBatchedEx(handle, how_a, how_b, m, n, k, alpha, a, ta, lda, 0, b, tb, ldb,
                                    0, beta, c, tc, ldc, 0, 1, sums, algorithm);
}

int cublasGemmBatchedEx(void* handle, int how_a, int how_b, int m, int n, int k, const float* alpha,
                        const float* const* a, int ta, int lda, const float* const* b, int tb,
                        int ldb, const float* beta, const float* const* c, int tc, int ldc,
                        int count, int sums, int algorithm) {
  if (!has_floats(ta, tb, tc, sums, algorithm)) return kNotSupported;
  return multiply(
      *static_cast<Handle*>(handle), "tables", alpha, beta,
      {m, n, k, {how_a, lda}, {how_b, ldb}, {0, ldc}, count, [=](int operand, int batch) {
         return (operand == 0 ? a : operand == 1 ? b : c)[batch];
       }});
}

int cublasSgemv_v2(void* handle, int how, int m, int n, const float* alpha, const float* a, int lda,
                   const float* x, int dx, const float* beta, const float* y, int dy) {
  return multiply(*static_cast<Handle*>(handle), "gemv", alpha, beta,
                  {how != 0 ? n : m,
                   1,
                   how != 0 ? m : n,
                   {how, lda},
                   {1, dx},
                   {1, dy},
                   1,
                   [=](int operand, int /*batch*/) {
                     return operand == 0 ? a : operand == 1 ? x : y;
                   }});
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
