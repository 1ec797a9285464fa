// Level 1 of BLAS.
#include <algorithm>

#include "cublas.cuh"

namespace {

constexpr int kThreads = 256;

// Steps of 1 have an instance of their own, which can fuse with element-wise kernels.
template <bool kIsDense, typename X, typename Y, typename Update>
__global__ void blas_each(int count, X* x, long x_step, Y* y, long y_step, Update update) {
  const long i = blockIdx.x * kThreads + threadIdx.x;
  if (i < count) update(x[kIsDense ? i : i * x_step], y[kIsDense ? i : i * y_step]);
}

template <typename X, typename Y, typename Update>
cudaError_t for_each(cublasHandle_t handle, int count, X* x, int x_step, Y* y, int y_step,
                     Update update) {
  return launch_on(
      handle->stream,
      x_step == 1 && y_step == 1 ? blas_each<true, X, Y, Update> : blas_each<false, X, Y, Update>,
      blocks_for(count, kThreads), kThreads, count, first_of(x, count, x_step), x_step,
      first_of(y, count, y_step), y_step, update);
}

template <typename T>
struct Axpy {
  __device__ void operator()(const T& x, T& y) const { y += *alpha * x; }
  Scalar<T> alpha;
};
template <typename T>
struct Scal {
  __device__ void operator()(T& x, const T& /*none*/) const { x *= *alpha; }
  Scalar<T> alpha;
};
template <typename T>
struct Copy {
  __device__ void operator()(const T& x, T& y) const { y = x; }
};
template <typename T>
struct Swap {
  __device__ void operator()(T& x, T& y) const {
    const T was = x;
    x = y;
    y = was;
  }
};
template <typename T>
struct Rot {
  __device__ void operator()(T& x, T& y) const {
    const T was = x;
    x = *cosine * was + *sine * y;
    y = *cosine * y - *sine * was;
  }
  Scalar<T> cosine, sine;
};

// Each of these is what a reduction knows of some elements. All zeros stand for none.
template <typename T, bool kIsProduct>
struct Sum {
  __device__ static Sum of(T x, T y, int /*index*/) { return {kIsProduct ? x * y : fabs(x)}; }
  __device__ Sum operator+(Sum other) const { return {value + other.value}; }
  __device__ T result() const { return value; }
  T value;
};

// Squares in three ranges, each scaled so that it neither overflows nor vanishes.
template <typename T>
struct Norm {
  static constexpr bool kIsFloat = sizeof(T) == 4;
  static constexpr T kHuge = kIsFloat ? 0x1p44 : 0x1p480, kTiny = kIsFloat ? 0x1p-63 : 0x1p-511,
                     kScale = kIsFloat ? 0x1p88 : 0x1p560;

  __device__ static Norm of(T x, T /*y*/, int /*index*/) {
    const T down = x / kScale, up = x * kScale;
    return fabs(x) > kHuge   ? Norm{down * down, 0, 0}
           : fabs(x) < kTiny ? Norm{0, 0, up * up}
                             : Norm{0, x * x, 0};
  }
  __device__ Norm operator+(Norm other) const {
    return {huge + other.huge, usual + other.usual, tiny + other.tiny};
  }
  __device__ T result() const {
    return hypot(hypot(sqrt(huge) * kScale, sqrt(usual)), sqrt(tiny) / kScale);
  }
  T huge, usual, tiny;
};

// The first of the greatest or least magnitudes. Its place counts from 1.
template <typename T, bool kIsGreatest>
struct Extreme {
  __device__ static Extreme of(T x, T /*y*/, int index) { return {fabs(x), index + 1}; }
  __device__ Extreme operator+(Extreme other) const {
    const bool is_better = other.size == size ? other.place < place
                           : kIsGreatest      ? other.size > size
                                              : other.size < size;
    return place == 0 || (other.place != 0 && is_better) ? other : *this;
  }
  __device__ int result() const { return place; }
  T size;
  int place;
};

template <typename Part>
__device__ Part sum_of_block(Part own) {
  __shared__ Part parts[kThreads];
  parts[threadIdx.x] = own;
  for (int half = kThreads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) parts[threadIdx.x] = parts[threadIdx.x] + parts[threadIdx.x + half];
  }
  __syncthreads();
  return parts[0];
}

template <typename Part, typename T>
__global__ void blas_reduce(int count, const T* x, long x_step, const T* y, long y_step,
                            Part* parts) {
  Part own = {};
  for (long i = blockIdx.x * kThreads + threadIdx.x; i < count; i += gridDim.x * kThreads)
    own = own + Part::of(x[i * x_step], y[i * y_step], i);
  own = sum_of_block(own);
  if (threadIdx.x == 0) parts[blockIdx.x] = own;
}

template <typename Part, typename Result>
__global__ void blas_finish(int count, const Part* parts, Result* result) {
  const Part all = sum_of_block(threadIdx.x < count ? parts[threadIdx.x] : Part{});
  if (threadIdx.x == 0) *result = all.result();
}

template <typename Part, typename T, typename Result>
cublasStatus_t reduce(cublasHandle_t handle, int count, const T* x, int x_step, const T* y,
                      int y_step, Result* result) {
  return run(handle, result != nullptr, false, [&] {
    const cudaStream_t stream = handle->stream;
    const bool is_on_host = handle->pointer_mode == CUBLAS_POINTER_MODE_HOST;
    const int blocks = count > 0 ? std::min<int>(kThreads, blocks_for(count, 16 * kThreads)) : 0;
    Part* parts = nullptr;
    cudaError_t code = cudaMallocAsync(&parts, (blocks + 1) * sizeof(Part), stream);
    if (code != cudaSuccess) return code;
    Result* const kept = is_on_host ? reinterpret_cast<Result*>(parts + blocks) : result;
    if (blocks != 0)
      code =
          launch_on(stream, blas_reduce<Part, T>, blocks, kThreads, count,
                    first_of(x, count, x_step), x_step, first_of(y, count, y_step), y_step, parts);
    if (code == cudaSuccess)
      code = launch_on(stream, blas_finish<Part, Result>, 1, kThreads, blocks, parts, kept);
    // Pageable memory makes the copy wait.
    Result fetched = {};
    if (code == cudaSuccess && is_on_host)
      code = cudaMemcpyAsync(&fetched, kept, sizeof fetched, cudaMemcpyDeviceToHost, stream);
    if (is_on_host) *result = fetched;
    cudaFreeAsync(parts, stream);
    return code;
  });
}

template <typename Part, typename T, typename Result>
cublasStatus_t reduce_one(cublasHandle_t handle, int count, const T* x, int step, Result* result) {
  return reduce<Part>(handle, step > 0 ? count : 0, x, step, x, step, result);
}

}  // namespace

#define SAREK_LEVEL_1(S, Is, T)                                                                  \
  cublasStatus_t cublas##S##axpy(cublasHandle_t h, int n, const T* alpha, const T* x, int dx,    \
                                 T* y, int dy) {                                                 \
    return run(h, alpha != nullptr, n <= 0,                                                      \
               [&] { return for_each(h, n, x, dx, y, dy, Axpy<T>{{h, alpha}}); });               \
  }                                                                                              \
  cublasStatus_t cublas##S##scal(cublasHandle_t h, int n, const T* alpha, T* x, int dx) {        \
    return run(h, alpha != nullptr, n <= 0 || dx <= 0,                                           \
               [&] { return for_each(h, n, x, dx, x, dx, Scal<T>{{h, alpha}}); });               \
  }                                                                                              \
  cublasStatus_t cublas##S##copy(cublasHandle_t h, int n, const T* x, int dx, T* y, int dy) {    \
    return run(h, true, n <= 0, [&] { return for_each(h, n, x, dx, y, dy, Copy<T>{}); });        \
  }                                                                                              \
  cublasStatus_t cublas##S##swap(cublasHandle_t h, int n, T* x, int dx, T* y, int dy) {          \
    return run(h, true, n <= 0, [&] { return for_each(h, n, x, dx, y, dy, Swap<T>{}); });        \
  }                                                                                              \
  cublasStatus_t cublas##S##rot(cublasHandle_t h, int n, T* x, int dx, T* y, int dy, const T* c, \
                                const T* s) {                                                    \
    return run(h, c != nullptr && s != nullptr, n <= 0,                                          \
               [&] { return for_each(h, n, x, dx, y, dy, Rot<T>{{h, c}, {h, s}}); });            \
  }                                                                                              \
  cublasStatus_t cublas##S##dot(cublasHandle_t h, int n, const T* x, int dx, const T* y, int dy, \
                                T* result) {                                                     \
    return reduce<Sum<T, true>>(h, n, x, dx, y, dy, result);                                     \
  }                                                                                              \
  cublasStatus_t cublas##S##nrm2(cublasHandle_t h, int n, const T* x, int dx, T* result) {       \
    return reduce_one<Norm<T>>(h, n, x, dx, result);                                             \
  }                                                                                              \
  cublasStatus_t cublas##S##asum(cublasHandle_t h, int n, const T* x, int dx, T* result) {       \
    return reduce_one<Sum<T, false>>(h, n, x, dx, result);                                       \
  }                                                                                              \
  cublasStatus_t cublas##Is##amax(cublasHandle_t h, int n, const T* x, int dx, int* result) {    \
    return reduce_one<Extreme<T, true>>(h, n, x, dx, result);                                    \
  }                                                                                              \
  cublasStatus_t cublas##Is##amin(cublasHandle_t h, int n, const T* x, int dx, int* result) {    \
    return reduce_one<Extreme<T, false>>(h, n, x, dx, result);                                   \
  }
SAREK_LEVEL_1(S, Is, float)
SAREK_LEVEL_1(D, Id, double)
