// Number i of a seed's sequence is made from Philox's block i alone, so any thread can make it.
#include <curand.h>

#include <new>

#include "launch.cuh"

struct curandGenerator_st {
  bool is_on_host;
  cudaStream_t stream = nullptr;
  unsigned long long seed = 0;
  unsigned long long offset = 0;
  unsigned long long made = 0;  // Since the seed or the offset was set.
};

namespace {

constexpr int kThreads = 256;

// Salmon and others, "Parallel random numbers: as easy as 1, 2, 3", 2011.
__host__ __device__ uint4 philox(uint64_t counter, uint64_t seed) {
  uint4 state = {unsigned(counter), unsigned(counter >> 32), 0, 0};
  unsigned key_low = seed, key_high = seed >> 32;
#pragma unroll
  for (int round = 0; round < 10; ++round, key_low += 0x9e3779b9, key_high += 0xbb67ae85) {
    const uint64_t first = uint64_t{0xd2511f53} * state.x, second = uint64_t{0xcd9e8d57} * state.z;
    state = {unsigned(second >> 32) ^ state.y ^ key_low, unsigned(second),
             unsigned(first >> 32) ^ state.w ^ key_high, unsigned(first)};
  }
  return state;
}

// Above 0, and up to 1.
template <typename T>
__host__ __device__ T unit_from(unsigned high, unsigned low) {
  if constexpr (sizeof(T) == 4)
    return ((high >> 8) + 1) * 0x1p-24f;
  else
    return ((uint64_t{high} << 21 | low >> 11) + 1) * 0x1p-53;
}

struct Bits {
  __host__ __device__ unsigned operator()(uint4 bits) const { return bits.x; }
};
template <typename T>
struct Uniform {
  __host__ __device__ T operator()(uint4 bits) const { return unit_from<T>(bits.x, bits.y); }
};
template <typename T, bool kIsLogarithm>
struct Normal {
  __host__ __device__ T operator()(uint4 bits) const {
    const T value = mean + deviation * sqrt(-2 * log(unit_from<T>(bits.x, bits.y))) *
                               cospi(2 * unit_from<T>(bits.z, bits.w));
    return kIsLogarithm ? exp(value) : value;
  }
  T mean, deviation;
};

template <typename T, typename Distribution>
__global__ void random_numbers(T* to, size_t count, uint64_t first, uint64_t seed,
                               Distribution draw) {
  const size_t i = size_t{blockIdx.x} * kThreads + threadIdx.x;
  if (i < count) to[i] = draw(philox(first + i, seed));
}

template <typename T, typename Distribution>
curandStatus_t generate(curandGenerator_t generator, T* to, size_t count, Distribution draw) {
  if (generator == nullptr) return CURAND_STATUS_NOT_INITIALIZED;
  const uint64_t first = generator->offset + generator->made;
  if (generator->is_on_host) {
    for (size_t i = 0; i < count; ++i) to[i] = draw(philox(first + i, generator->seed));
  } else if (count != 0 && launch_on(generator->stream, random_numbers<T, Distribution>,
                                     blocks_for(count, kThreads), kThreads, to, count, first,
                                     generator->seed, draw) != cudaSuccess) {
    return CURAND_STATUS_LAUNCH_FAILURE;
  }
  generator->made += count;
  return CURAND_STATUS_SUCCESS;
}

curandStatus_t create(curandGenerator_t* generator, curandRngType_t kind, bool is_on_host) {
  if (kind != CURAND_RNG_PSEUDO_DEFAULT && kind != CURAND_RNG_PSEUDO_PHILOX4_32_10)
    return CURAND_STATUS_TYPE_ERROR;
  if (generator == nullptr) return CURAND_STATUS_INITIALIZATION_FAILED;
  *generator = new (std::nothrow) curandGenerator_st{is_on_host};
  return *generator != nullptr ? CURAND_STATUS_SUCCESS : CURAND_STATUS_ALLOCATION_FAILED;
}

template <typename Change>
curandStatus_t with(curandGenerator_t generator, const Change& change) {
  if (generator == nullptr) return CURAND_STATUS_NOT_INITIALIZED;
  change();
  return CURAND_STATUS_SUCCESS;
}

}  // namespace

curandStatus_t curandCreateGenerator(curandGenerator_t* generator, curandRngType_t kind) {
  return create(generator, kind, false);
}
curandStatus_t curandCreateGeneratorHost(curandGenerator_t* generator, curandRngType_t kind) {
  return create(generator, kind, true);
}
curandStatus_t curandDestroyGenerator(curandGenerator_t generator) {
  return with(generator, [&] { delete generator; });
}
curandStatus_t curandSetStream(curandGenerator_t generator, cudaStream_t stream) {
  return with(generator, [&] { generator->stream = stream; });
}
curandStatus_t curandSetPseudoRandomGeneratorSeed(curandGenerator_t generator,
                                                  unsigned long long seed) {
  return with(generator, [&] { generator->seed = seed, generator->made = 0; });
}
curandStatus_t curandSetGeneratorOffset(curandGenerator_t generator, unsigned long long offset) {
  return with(generator, [&] { generator->offset = offset, generator->made = 0; });
}

curandStatus_t curandGenerate(curandGenerator_t generator, unsigned* to, size_t count) {
  return generate(generator, to, count, Bits{});
}

#define SAREK_DISTRIBUTIONS(suffix, T)                                                             \
  curandStatus_t curandGenerateUniform##suffix(curandGenerator_t generator, T* to, size_t count) { \
    return generate(generator, to, count, Uniform<T>{});                                           \
  }                                                                                                \
  curandStatus_t curandGenerateNormal##suffix(curandGenerator_t generator, T* to, size_t count,    \
                                              T mean, T deviation) {                               \
    return generate(generator, to, count, Normal<T, false>{mean, deviation});                      \
  }                                                                                                \
  curandStatus_t curandGenerateLogNormal##suffix(curandGenerator_t generator, T* to, size_t count, \
                                                 T mean, T deviation) {                            \
    return generate(generator, to, count, Normal<T, true>{mean, deviation});                       \
  }
SAREK_DISTRIBUTIONS(, float)
SAREK_DISTRIBUTIONS(Double, double)
