// cuBLAS and cuRAND. The inputs are small integers, so every order of a sum gives the same.
#include <cublas_v2.h>
#include <curand.h>

#include <vector>

#include "check.h"

cublasHandle_t handle;

template <typename T>
struct Array {
  explicit Array(std::vector<T> values) : host(std::move(values)) {
    OK(cudaMalloc(&device, host.size() * sizeof(T)));
    OK(cublasSetVector(host.size(), sizeof(T), host.data(), 1, device, 1));
  }
  explicit Array(size_t count) : Array(random(count)) {}
  ~Array() { OK(cudaFree(device)); }

  static std::vector<T> random(size_t count) {
    std::vector<T> values(count);
    for (T& value : values) value = T(float(rand() % 5 - 2));
    return values;
  }
  std::vector<T> fetched() const {
    std::vector<T> values(host.size());
    OK(cublasGetVector(host.size(), sizeof(T), device, 1, values.data(), 1));
    return values;
  }
  bool agrees() const { return fetched() == host; }

  std::vector<T> host;
  T* device = nullptr;
};

void vectors() {
  constexpr int kN = 9001;
  const float two = 2;
  Array<float> x(2 * kN), y(kN);
  OK(cublasSaxpy(handle, kN, &two, x.device, -2, y.device, 1));
  OK(cublasSscal(handle, kN, &two, y.device, 1));
  float dot = 0, size = 0, got = 0;
  for (int i = 0; i < kN; ++i) {
    y.host[i] = 2 * (y.host[i] + 2 * x.host[2 * (kN - 1 - i)]);
    dot += x.host[2 * i] * y.host[i], size += fabsf(y.host[i]);
  }
  CHECK(y.agrees());
  OK(cublasSdot(handle, kN, x.device, 2, y.device, 1, &got));
  CHECK(got == dot);
  OK(cublasSasum(handle, kN, y.device, 1, &got));
  CHECK(got == size);
  for (const float scale : {0x1p-100f, 1.0f, 0x1p100f}) {
    const Array<float> sides({0, -4 * scale, 3 * scale, 0});
    OK(cublasSnrm2(handle, 4, sides.device, 1, &got));
    CHECK(fabsf(got / scale - 5) < 1e-5f);
  }

  const Array<float> few({1, -7, 7, 0, 0});
  Array<int> places(2);
  OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
  OK(cublasIsamax(handle, 5, few.device, 1, places.device));
  OK(cublasIsamin(handle, 5, few.device, 1, places.device + 1));
  OK(cublasSrot(handle, kN, x.device, 1, y.device, 1, few.device + 3, few.device));
  OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
  OK(cublasSswap(handle, kN, x.device, 1, y.device, 1));
  for (int i = 0; i < kN; ++i) x.host[i] = -x.host[i];
  CHECK(places.fetched() == std::vector{2, 4} && x.agrees() && y.agrees());
}

void matrices_and_vectors() {
  constexpr int kM = 37, kN = 21, kStep = 40;
  const float two = 2, three = 3;
  Array<float> a(kStep * kN), x(kN), y(kM), z(kN), turned(kN * kM);
  OK(cublasSger(handle, kM, kN, &two, y.device, 1, x.device, 1, a.device, kStep));
  for (int i = 0; i < kM * kN; ++i)
    a.host[i / kM * kStep + i % kM] += 2 * y.host[i % kM] * x.host[i / kM];
  OK(cublasSgemv(handle, CUBLAS_OP_T, kM, kN, &two, a.device, kStep, y.device, 1, &three, z.device,
                 1));
  OK(cublasSsymv(handle, CUBLAS_FILL_MODE_UPPER, kN, &two, a.device, kStep, x.device, 1, &three,
                 z.device, 1));
  OK(cublasSgemv(handle, CUBLAS_OP_N, kM, kN, &two, a.device, kStep, x.device, 1, &three, y.device,
                 1));
  OK(cublasSgeam(handle, CUBLAS_OP_T, CUBLAS_OP_N, kN, kM, &two, a.device, kStep, &three,
                 turned.device, kN, turned.device, kN));
  for (int j = 0; j < kN; ++j) {
    z.host[j] *= 9;
    for (int i = 0; i < kM; ++i) z.host[j] += 6 * a.host[j * kStep + i] * y.host[i];
    for (int i = 0; i < kN; ++i) z.host[j] += 2 * a.host[max(i, j) * kStep + min(i, j)] * x.host[i];
  }
  for (int i = 0; i < kM; ++i) {
    y.host[i] *= 3;
    for (int j = 0; j < kN; ++j) {
      y.host[i] += 2 * a.host[j * kStep + i] * x.host[j];
      turned.host[i * kN + j] = 3 * turned.host[i * kN + j] + 2 * a.host[j * kStep + i];
    }
  }
  CHECK(a.agrees() && y.agrees() && z.agrees() && turned.agrees());
}

template <typename In, typename Out>
void products(cudaDataType in, cudaDataType out, cublasComputeType_t sums) {
  constexpr int kM = 70, kN = 9, kK = 35, kStep = 72, kSize = kStep * kStep;
  const Out two = 2, three = 3;
  for (const cublasOperation_t how_a : {CUBLAS_OP_N, CUBLAS_OP_T}) {
    for (const cublasOperation_t how_b : {CUBLAS_OP_N, CUBLAS_OP_T}) {
      Array<In> a(2 * kSize), b(kSize);
      Array<Out> c(2 * kSize);
      OK(cublasGemmStridedBatchedEx(handle, how_a, how_b, kM, kN, kK, &two, a.device, in, kStep,
                                    kSize, b.device, in, kStep, 0, &three, c.device, out, kStep,
                                    kSize, 2, sums, CUBLAS_GEMM_DEFAULT));
      for (int e = 0; e < 2 * kM * kN; ++e) {
        const int i = e % kM, j = e / kM % kN, first = e / kM / kN * kSize;
        float sum = 0;
        for (int k = 0; k < kK; ++k)
          sum += float(a.host[first + (how_a ? i * kStep + k : k * kStep + i)]) *
                 float(b.host[how_b ? k * kStep + j : j * kStep + k]);
        c.host[first + j * kStep + i] = 2 * sum + 3 * c.host[first + j * kStep + i];
      }
      CHECK(c.agrees());
    }
  }
}

void products_at_their_edges() {
  const float one = 1, zero = 0;
  const Array<float> a({2, 3}), c({NAN, NAN});
  OK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 1, 1, &one, a.device, 2, a.device, 1, &zero,
                 c.device, 2));
  CHECK(c.fetched() == std::vector{4.0f, 6.0f});
  CHECK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 1, 1, &one, a.device, 1, a.device, 1,
                    &zero, c.device, 2) == CUBLAS_STATUS_INVALID_VALUE);
  const Array<float*> from({a.device + 1, a.device}), to({c.device, c.device + 1});
  const cublasStatus_t status =
      cublasSgemmBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, from.device, 1,
                         from.device, 1, &zero, to.device, 1, 2);
  // On OpenCL and Vulkan, a pointer in memory leads nowhere.
  CHECK(status == CUBLAS_STATUS_SUCCESS ? c.fetched() == std::vector{9.0f, 4.0f}
                                        : cudaGetLastError() == cudaErrorNotSupported);
}

void random_numbers() {
  constexpr int kN = 20000;
  curandGenerator_t on_device, on_host;
  OK(curandCreateGenerator(&on_device, CURAND_RNG_PSEUDO_DEFAULT));
  OK(curandCreateGeneratorHost(&on_host, CURAND_RNG_PSEUDO_DEFAULT));
  Array<unsigned> bits(100);
  OK(curandGenerate(on_device, bits.device, 30));
  OK(curandGenerate(on_device, bits.device + 30, 70));
  OK(curandGenerate(on_host, bits.host.data(), 100));
  // Philox's published answer for a counter and a key of zeros.
  CHECK(bits.agrees() && bits.host[0] == 0x6627e8d5);
  Array<float> normal(kN);
  OK(curandGenerateNormal(on_device, normal.device, kN, 10, 2));
  double mean = 0, variance = 0;
  for (const float x : normal.fetched()) mean += x / kN, variance += (x - 10) * (x - 10) / kN;
  CHECK(fabs(mean - 10) < 0.05 && fabs(variance - 4) < 0.15);
}

int main() {
  OK(cublasCreate(&handle));
  vectors();
  matrices_and_vectors();
  products<float, float>(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32);
  products<double, double>(CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F);
  products<__nv_bfloat16, float>(CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F);
  products<int8_t, int>(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I);
  products_at_their_edges();
  random_numbers();
  OK(cublasDestroy(handle));
  puts("ok");
}
